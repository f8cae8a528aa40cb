#include "shale/db/flush/cell_recipe.h"

#include "db/compaction/compaction_picker.h"
#include "rocksdb/filter_policy.h"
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
  format.packing = GetCompressionType(&version, options_, base, base);
  format.packing_options = GetCompressionOptions(options_, &version, base);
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
  static const CompressionOptions kUncompressed;
  return {stock.ioptions,
          options_,
          stock.read_options,
          stock.write_options,
          stock.internal_comparator,
          stock.internal_tbl_prop_coll_factories,
          kNoCompression,
          kUncompressed,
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
