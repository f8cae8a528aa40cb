#include "shale/db/flush/cell_recipe.h"

#include <typeinfo>

#include "db/compaction/compaction_picker.h"
#include "rocksdb/filter_policy.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/flush/run_recipe.h"
#include "shale/db/instance.h"
#include "shale/db/read/l0_index.h"
#include "shale/table/cell_builder.h"
#include "shale/table/guide_collector.h"
#include "table/block_based/block_based_table_factory.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A sample probes the filter of each older cell in its column.
constexpr uint64_t kSamplesPerCell = 4;
constexpr uint64_t kMinSamples = 32;

// So many of a row's keys are looked for in the sketches of the runs.
constexpr uint64_t kRunSamples = 512;

// L0 holds versions that stock would have dropped, so its indexes are kept
// small.
constexpr int kIndexRestartInterval = 16;

// Stands in for the family's factory while cells are built. It is never part of
// any options that RocksDB keeps.
class CellFactory : public TableFactory {
 public:
  using NewBuilder = std::function<TableBuilder*(const TableBuilderOptions&,
                                                 WritableFileWriter*)>;

  CellFactory(std::shared_ptr<TableFactory> users, NewBuilder new_builder)
      : users_(std::move(users)), new_builder_(std::move(new_builder)) {}

  const char* Name() const override { return "ShaleCell"; }

  TableBuilder* NewTableBuilder(const TableBuilderOptions& options,
                                WritableFileWriter* file) const override {
    return new_builder_(options, file);
  }

  using TableFactory::NewTableReader;
  Status NewTableReader(const ReadOptions& read_options,
                        const TableReaderOptions& options,
                        std::unique_ptr<RandomAccessFileReader>&& file,
                        uint64_t size, std::unique_ptr<TableReader>* reader,
                        bool prefetch) const override {
    return users_->NewTableReader(read_options, options, std::move(file), size,
                                  reader, prefetch);
  }

  std::unique_ptr<TableFactory> Clone() const override {
    return std::make_unique<CellFactory>(users_, new_builder_);
  }

 private:
  const std::shared_ptr<TableFactory> users_;
  const NewBuilder new_builder_;
};

// The user's filter is left out where the guide's takes its place.
std::shared_ptr<TableFactory> ForGuidedCells(
    const std::shared_ptr<TableFactory>& users, bool guide_filters_keys) {
  if (const TableFactory& factory = *users;
      typeid(factory) != typeid(BlockBasedTableFactory)) {
    return users;
  }
  std::shared_ptr<TableFactory> own = users->Clone();
  auto& table = *own->GetOptions<BlockBasedTableOptions>();
  if (guide_filters_keys) {
    table.filter_policy = nullptr;
  }
  if (table.index_type != BlockBasedTableOptions::kHashSearch) {
    table.index_block_restart_interval =
        std::max(table.index_block_restart_interval, kIndexRestartInterval);
  }
  return own;
}

}  // namespace

CellRecipe::CellRecipe(const ImmutableOptions& ioptions,
                       MutableCFOptions options,
                       const VersionStorageInfo& version, size_t older,
                       uint64_t entries, size_t cells)
    : options_(std::move(options)), users_(options_.table_factory) {
  options_.enable_blob_files = SeparatesBlobs(ioptions, options_);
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
  const bool stacks = version.shale_l0->census().stacks != nullptr;
  const int level = stacks ? version.num_levels() - 1 : base;
  format.packing = GetCompressionType(&version, options_, level, base);
  format.packing_options = GetCompressionOptions(options_, &version, level);

  Matrix& matrix = *ioptions.shale_matrix;
  if (ioptions.shale_db->medium == Medium::kMemory) {
    return;
  }
  guided_ =
      ForGuidedCells(users_, matrix.order().hashable() || format.filter_keys);
  if (stacks && matrix.order().hashable()) {
    const auto limit = static_cast<uint32_t>(UINT32_MAX * kRunSamples /
                                             std::max(entries, kRunSamples));
    format.runs = {
        limit, [&matrix, &version, limit](const Slice& key, uint32_t hash) {
          return matrix.sketches().KeysLike(version, key, hash, limit);
        }};
  }
}

bool CellRecipe::MakesCells(const ImmutableOptions& ioptions,
                            const MutableCFOptions& options) {
  const bool strips_timestamps =
      ioptions.user_comparator->timestamp_size() > 0 &&
      !ioptions.persist_user_defined_timestamps;
  return options.table_factory->GetOptions<BlockBasedTableOptions>() !=
             nullptr &&
         !strips_timestamps && ioptions.shale_db->opens_cells;
}

// A blob file for each of many cells would cost more than values in L0 do. But
// with no fixed budget rows are cut by what they store, which then is little.
bool CellRecipe::SeparatesBlobs(const ImmutableOptions& ioptions,
                                const MutableCFOptions& options) {
  return options.enable_blob_files &&
         (options.disable_auto_compactions ||
          ioptions.shale_matrix->sizes().medium() == Medium::kOpenDisk);
}

FileOptions CellRecipe::FileOptionsFor(const Instance& db, FileOptions stock) {
  if (db.medium != Medium::kMemory || !db.db_dir) {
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
  const bool on_disk = stock.ioptions.shale_db->medium != Medium::kMemory;
  collectors_ = BorrowCollectors(stock);
  if (!MakesCells(stock.ioptions, stock.moptions)) {
    options_.table_factory = users_;
  } else if (on_disk) {
    collectors_.push_back(NewGuideCollectors(stock, format));
    options_.table_factory = std::make_shared<CellFactory>(
        users_, [factory = guided_](const auto& table, auto* file) {
          return factory->NewTableBuilder(table, file);
        });
  } else {
    options_.table_factory = std::make_shared<CellFactory>(
        users_, [cell = format](const auto& table, auto* file) {
          return NewCellBuilder(table, cell, file);
        });
  }
  return Amended(stock, options_, &collectors_, /*compressed=*/on_disk,
                 file_number);
}

}  // namespace ROCKSDB_NAMESPACE::shale
