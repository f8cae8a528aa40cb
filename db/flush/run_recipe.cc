#include "shale/db/flush/run_recipe.h"

#include <typeinfo>

#include "rocksdb/filter_policy.h"
#include "shale/db/compaction/matrix.h"
#include "shale/table/sketch.h"
#include "table/block_based/block_based_table_factory.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr double kRunFilterBits = 10;

class BorrowedCollectors : public InternalTblPropCollFactory {
 public:
  explicit BorrowedCollectors(InternalTblPropCollFactory* users)
      : users_(users) {}

  const char* Name() const override { return users_->Name(); }
  InternalTblPropColl* CreateInternalTblPropColl(
      uint32_t family, int level, int levels,
      SequenceNumber threshold) override {
    return users_->CreateInternalTblPropColl(family, level, levels, threshold);
  }

 private:
  InternalTblPropCollFactory* const users_;
};

}  // namespace

InternalTblPropCollFactories BorrowCollectors(
    const TableBuilderOptions& stock) {
  InternalTblPropCollFactories collectors;
  for (const auto& users : *stock.internal_tbl_prop_coll_factories) {
    collectors.push_back(std::make_unique<BorrowedCollectors>(users.get()));
  }
  return collectors;
}

RunRecipe::RunRecipe(const TableBuilderOptions& stock)
    : stock_(stock),
      options_(stock.moptions),
      collectors_(BorrowCollectors(stock)) {
  collectors_.push_back(
      NewSketchCollectors(stock.ioptions.user_comparator->timestamp_size()));
  if (auto filtered =
          stock.is_bottommost ? nullptr : Filtered(stock.ioptions, options_)) {
    options_.table_factory = std::move(filtered);
    // A filter of prefixes would change what a seek finds past its prefix.
    options_.prefix_extractor = nullptr;
  }
}

TableBuilderOptions RunRecipe::BuilderOptions() const {
  return Amended(stock_, options_, &collectors_, /*compressed=*/true,
                 stock_.cur_file_num);
}

std::shared_ptr<TableFactory> RunRecipe::Filtered(
    const ImmutableOptions& ioptions, const MutableCFOptions& options) {
  const TableFactory& users = *options.table_factory;
  const auto* table = users.GetOptions<BlockBasedTableOptions>();
  // A hash index needs the prefix extractor.
  if (typeid(users) != typeid(BlockBasedTableFactory) ||
      table->filter_policy != nullptr ||
      table->index_type == BlockBasedTableOptions::kHashSearch ||
      !ioptions.shale_matrix->order().hashable()) {
    return nullptr;
  }
  std::shared_ptr<TableFactory> own = users.Clone();
  auto& filtered = *own->GetOptions<BlockBasedTableOptions>();
  filtered.filter_policy.reset(NewBloomFilterPolicy(kRunFilterBits));
  filtered.whole_key_filtering = true;
  return own;
}

TableBuilderOptions Amended(const TableBuilderOptions& stock,
                            const MutableCFOptions& options,
                            const InternalTblPropCollFactories* collectors,
                            bool compressed, uint64_t file_number) {
  static const CompressionOptions kUncompressed;
  return {stock.ioptions,
          options,
          stock.read_options,
          stock.write_options,
          stock.internal_comparator,
          collectors,
          compressed ? stock.compression_type : kNoCompression,
          compressed ? stock.compression_opts : kUncompressed,
          stock.column_family_id,
          stock.column_family_name,
          stock.level_at_creation,
          stock.newest_key_time,
          stock.is_bottommost,
          stock.reason,
          stock.oldest_key_time,
          stock.file_creation_time,
          stock.db_id,
          stock.db_session_id,
          stock.target_file_size,
          file_number,
          stock.last_level_inclusive_max_seqno_threshold};
}

}  // namespace ROCKSDB_NAMESPACE::shale
