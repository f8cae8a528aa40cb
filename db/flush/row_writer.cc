#include <cinttypes>

#include "db/blob/blob_file_addition.h"
#include "db/column_family.h"
#include "db/version_set.h"
#include "file/file_util.h"
#include "file/filename.h"
#include "file/sst_file_manager_impl.h"
#include "shale/db/epochs.h"
#include "shale/db/flush/cell_recipe.h"
#include "shale/db/flush/row_cutter.h"
#include "shale/db/instance.h"
#include "shale/hooks/flush.h"
#include "shale/hooks/placement.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

uint64_t BytesOf(const std::vector<FileMetaData>& cells) {
  uint64_t bytes = 0;
  for (const FileMetaData& cell : cells) {
    bytes += cell.fd.GetFileSize();
  }
  return bytes;
}

void Accumulate(uint64_t* sum, uint64_t part) {
  if (sum != nullptr) {
    *sum += part;
  }
}

}  // namespace

uint64_t ReserveEpochs(ColumnFamilyData* cfd) {
  if (cfd->ioptions()->shale_matrix == nullptr) {
    return cfd->NewEpochNumber();
  }
  const uint64_t first = NextRowEpoch(cfd->GetNextEpochNumber());
  cfd->SetNextEpochNumber(first + kEpochsPerRow);
  return first;
}

Status RowWriter::BuildTable(
    const std::string& dbname, VersionSet* versions,
    const ImmutableDBOptions& db_options, const TableBuilderOptions& tboptions,
    const FileOptions& file_options, TableCache* table_cache,
    InternalIterator* iter,
    std::vector<std::unique_ptr<FragmentedRangeTombstoneIterator>>
        range_del_iters,
    FileMetaData* meta, std::vector<BlobFileAddition>* blob_file_additions,
    const std::vector<SequenceNumber>& snapshots,
    SequenceNumber earliest_snapshot,
    SequenceNumber earliest_write_conflict_snapshot,
    SequenceNumber job_snapshot, SnapshotChecker* snapshot_checker,
    bool paranoid_file_checks, InternalStats* internal_stats,
    IOStatus* io_status, const std::shared_ptr<IOTracer>& io_tracer,
    BlobFileCreationReason blob_creation_reason,
    UnownedPtr<const SeqnoToTimeMapping> seqno_to_time_mapping,
    EventLogger* event_logger, int job_id, TableProperties* table_properties,
    Env::WriteLifeTimeHint write_hint, const std::string* full_history_ts_low,
    BlobFileCompletionCallback* blob_callback, Version* version,
    uint64_t* num_input_entries, uint64_t* memtable_payload_bytes,
    uint64_t* memtable_garbage_bytes) {
  const auto build = [&](const TableBuilderOptions& options,
                         const FileOptions& file, InternalIterator* entries,
                         FlushedTombstones tombstones, EventLogger* events,
                         FlushedTable* table) {
    return ROCKSDB_NAMESPACE::BuildTable(
        dbname, versions, db_options, options, file, table_cache, entries,
        std::move(tombstones), &table->meta, &table->blob_files, snapshots,
        earliest_snapshot, earliest_write_conflict_snapshot, job_snapshot,
        snapshot_checker, paranoid_file_checks, internal_stats,
        &table->io_status, io_tracer, blob_creation_reason,
        seqno_to_time_mapping, events, job_id, &table->properties, write_hint,
        full_history_ts_low, blob_callback, version, &table->input_entries,
        &table->payload_bytes, &table->garbage_bytes);
  };
  FlushedTable whole;
  whole.meta = *meta;
  Status s;
  if (tboptions.ioptions.shale_matrix == nullptr) {
    const TablePlacement placement(tboptions.ioptions, tboptions.moptions, 0,
                                   meta->fd.GetNumber());
    s = build(tboptions, file_options, iter, std::move(range_del_iters),
              event_logger, &whole);
  } else {
    // Without an event logger: a row gets one LOG line, not one for each cell.
    const FileOptions cell_file =
        CellRecipe::FileOptionsFor(*db_options.shale_db, file_options);
    const BuildTableOfFlush build_cell =
        [&](const TableBuilderOptions& options, InternalIterator* entries,
            FlushedTombstones tombstones, FlushedTable* cell) {
          return build(options, cell_file, entries, std::move(tombstones),
                       nullptr, cell);
        };
    RowCutter cutter({tboptions, versions, *version->storage_info(), iter,
                      memtables_, range_del_iters, build_cell, *meta});
    s = cutter.Cut();
    for (const auto& fragments : range_del_iters) {
      whole.input_entries += fragments->num_unfragmented_tombstones();
    }
    for (FlushedTable& cell : cutter.cells()) {
      cell.meta.marked_for_compaction =
          cutter.marked().value_or(cell.meta.marked_for_compaction);
      AddCell(std::move(cell), &whole);
    }
    // The statistics count what a failed flush wrote.
    const uint64_t bytes = BytesOf(cells_);
    s = Commit(s, tboptions, db_options, table_cache, job_id);
    whole.meta.fd.file_size = s.ok() ? whole.meta.fd.file_size : bytes;
  }
  *io_status = whole.io_status;
  *meta = std::move(whole.meta);
  *blob_file_additions = std::move(whole.blob_files);
  if (table_properties != nullptr) {
    *table_properties = std::move(whole.properties);
  }
  Accumulate(num_input_entries, whole.input_entries);
  Accumulate(memtable_payload_bytes, whole.payload_bytes);
  Accumulate(memtable_garbage_bytes, whole.garbage_bytes);
  return s;
}

void RowWriter::AddCell(FlushedTable cell, FlushedTable* row) {
  if (row->io_status.ok()) {
    row->io_status = cell.io_status;
  }
  link_dir_ = cell.link_dir.empty() ? link_dir_ : cell.link_dir;
  row->input_entries += cell.input_entries;
  row->payload_bytes += cell.payload_bytes;
  row->garbage_bytes += cell.garbage_bytes;
  if (cell.meta.fd.GetFileSize() == 0) {
    return;
  }
  // Listeners take a flush's file for the last one that they saw created.
  row->meta = cell.meta;
  cell.properties.Add(row->properties);
  row->properties = std::move(cell.properties);
  row->blob_files.insert(row->blob_files.end(), cell.blob_files.begin(),
                         cell.blob_files.end());
  cells_.push_back(std::move(cell.meta));
}

Status RowWriter::Commit(Status s, const TableBuilderOptions& row_options,
                         const ImmutableDBOptions& db_options,
                         TableCache* table_cache, int job_id) {
  // After a flush, RocksDB's own sync of the directory will do for plain files.
  const bool synced_by_stock =
      db_options.shale_db->medium != Medium::kMemory &&
      row_options.reason == TableFileCreationReason::kFlush;
  if (s.ok() && !link_dir_.empty() && !synced_by_stock) {
    s = db_options.shale_db->tiers->SyncCells(link_dir_);
  }
  auto* manager =
      static_cast<SstFileManagerImpl*>(db_options.sst_file_manager.get());
  const std::string& dir = row_options.ioptions.cf_paths[0].path;
  for (const FileMetaData& cell : cells_) {
    const std::string path = MakeTableFileName(dir, cell.fd.GetNumber());
    if (!s.ok()) {
      TableCache::Evict(table_cache->get_cache().get(), cell.fd.GetNumber());
      db_options.fs->DeleteFile(path, IOOptions(), nullptr)
          .PermitUncheckedError();
    } else if (manager != nullptr &&
               row_options.reason == TableFileCreationReason::kFlush) {
      // Open registers the files of recovery by itself.
      manager->OnAddFile(path, cell.fd.GetFileSize()).PermitUncheckedError();
    }
  }
  if (!s.ok()) {
    cells_.clear();
  } else if (!cells_.empty()) {
    Info(db_options.info_log,
         "[%s] [JOB %d] Shale row: %zu cells from #%" PRIu64 " to #%" PRIu64
         ", %" PRIu64 " bytes",
         cfd_->GetName().c_str(), job_id, cells_.size(),
         cells_.front().fd.GetNumber(), cells_.back().fd.GetNumber(),
         BytesOf(cells_));
  }
  return s;
}

void RowWriter::AddOtherCells(VersionEdit* edit, FileMetaData* meta) const {
  FileDescriptor& row = meta->fd;
  for (size_t i = 0; i + 1 < cells_.size(); ++i) {
    const FileDescriptor& cell = cells_[i].fd;
    edit->AddFile(0, cells_[i]);
    row.file_size += cell.file_size;
    row.smallest_seqno = std::min(row.smallest_seqno, cell.smallest_seqno);
    row.largest_seqno = std::max(row.largest_seqno, cell.largest_seqno);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
