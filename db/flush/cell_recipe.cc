#include "shale/db/flush/cell_recipe.h"

#include "db/compaction/compaction_picker.h"
#include "rocksdb/filter_policy.h"
#include "shale/db/flush/run_recipe.h"
#include "shale/db/instance.h"
#include "shale/db/read/l0_index.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A sample probes the filter of each older cell in its column.
constexpr uint64_t kSamplesPerCell = 4;
constexpr uint64_t kMinSamples = 32;

}  // namespace

CellRecipe::CellRecipe(const ImmutableOptions& ioptions,
                       MutableCFOptions options,
                       const VersionStorageInfo& version, size_t older,
                       uint64_t entries, size_t cells)
    : options_(std::move(options)), users_(options_.table_factory) {
  // A blob file for each cell would cost more than values in L0 do.
  options_.enable_blob_files &= options_.disable_auto_compactions;
  const auto* table = users_->GetOptions<BlockBasedTableOptions>();
  if (table == nullptr) {
    return;
  }
  format.format_version = table->format_version;
  format.row_index = ioptions.shale_db->settings.ablate.count("row_index") == 0;
  format.expected_entries = entries / std::max<size_t>(cells, 1);
  if (table->filter_policy != nullptr) {
    format.filter_keys = table->whole_key_filtering;
    format.filter_prefixes = true;
  }
  format.shadows = [index = version.shale_l0.get(), older](const Slice& key) {
    return index->CellHolds(key, older);
  };
  format.sample_every = std::max<uint64_t>(
      entries / std::max<uint64_t>(kSamplesPerCell * cells, kMinSamples), 1);
  const int base = version.base_level();
  const int level =
      version.shale_l0->census().stacks ? version.num_levels() - 1 : base;
  format.packing = GetCompressionType(&version, options_, level, base);
  format.packing_options = GetCompressionOptions(options_, &version, level);
}

bool CellRecipe::InPlace(const ImmutableOptions& ioptions,
                         const MutableCFOptions& options) {
  const bool strips_timestamps =
      ioptions.user_comparator->timestamp_size() > 0 &&
      !ioptions.persist_user_defined_timestamps;
  return options.table_factory->GetOptions<BlockBasedTableOptions>() !=
             nullptr &&
         !strips_timestamps && ioptions.shale_db->reads_in_place;
}

FileOptions CellRecipe::FileOptionsFor(const Instance& db, FileOptions stock) {
  if (!db.db_dir) {
    return stock;
  }
  stock.use_direct_writes = false;
  stock.use_mmap_writes = false;
  stock.writable_file_max_buffer_size =
      std::min<size_t>(stock.writable_file_max_buffer_size, 64 << 10);
  return stock;
}

TableBuilderOptions CellRecipe::BuilderOptionsFor(
    const TableBuilderOptions& stock, uint64_t file_number) {
  options_.table_factory = InPlace(stock.ioptions, stock.moptions)
                               ? NewCellFactory(users_, format)
                               : users_;
  return Amended(stock, options_, stock.internal_tbl_prop_coll_factories,
                 /*compressed=*/false, file_number);
}

}  // namespace ROCKSDB_NAMESPACE::shale
