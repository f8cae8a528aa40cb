#include "shale/db/compaction/fold.h"

#include "db/compaction/compaction.h"
#include "file/filename.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/epochs.h"
#include "shale/db/instance.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

const std::vector<FileMetaData*>& RowsOf(const Compaction& compaction) {
  return *compaction.inputs(0);
}

uint64_t CountEntries(const Compaction& compaction) {
  uint64_t entries = 0;
  for (const FileMetaData* file : RowsOf(compaction)) {
    entries += file->num_entries;
  }
  return entries;
}

uint64_t FirstEpoch(const Compaction& compaction) {
  uint64_t epoch = compaction.MinInputFileEpochNumber();
  for (const FileMetaData* file : RowsOf(compaction)) {
    epoch = IsInRow(file->epoch_number) ? RowOf(file->epoch_number) : epoch;
  }
  return epoch;
}

}  // namespace

Fold::Fold(const Compaction& compaction, const VersionStorageInfo& version,
           size_t position, std::shared_ptr<const Boundaries> columns,
           size_t cells)
    : compaction_(compaction),
      db_(*compaction.immutable_options()->shale_db),
      columns_(std::move(columns)),
      cell_bytes_(TotalFileSize(RowsOf(compaction)) / cells),
      next_epoch_(FirstEpoch(compaction)),
      recipe_(*compaction.immutable_options(), *compaction.mutable_cf_options(),
              version, position + RowsOf(compaction).size(),
              CountEntries(compaction), cells),
      sync_(&db_.row_synced_cells) {
  recipe_.format.length_to_fill = &length_to_fill_;
  for (const FileMetaData* file : RowsOf(compaction)) {
    recipe_.format.marked |= file->marked_for_compaction;
  }
}

Fold* Fold::Of(const Compaction& compaction) {
  Matrix* matrix = compaction.immutable_options()->shale_matrix.get();
  return matrix != nullptr && compaction.output_level() == 0
             ? matrix->FoldOf(compaction)
             : nullptr;
}

void Fold::BeginCell(uint64_t number, FileOptions* options) {
  if (sync_.full() && sync_status_.ok()) {
    sync_status_ = sync_.Finish();
  }
  *options = CellRecipe::FileOptionsFor(db_, *options);
  request_.emplace(db_.tiers.get(), MakeTableFileName(number), &sync_,
                   cell_bytes_);
}

TableBuilderOptions Fold::EndCreation(const TableBuilderOptions& stock) {
  length_to_fill_ = request_->length_to_fill;
  link_dir_ = request_->dir;
  request_.reset();
  return recipe_.BuilderOptionsFor(stock, stock.cur_file_num);
}

IOStatus Fold::Sync() {
  IOStatus s = sync_status_.ok() ? sync_.Finish() : sync_status_;
  return s.ok() && !link_dir_.empty() && db_.medium == Medium::kMemory
             ? db_.tiers->SyncCells(link_dir_)
             : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
