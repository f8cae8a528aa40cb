#include <cinttypes>

#include "db/blob/blob_file_addition.h"
#include "db/column_family.h"
#include "db/version_set.h"
#include "file/file_util.h"
#include "file/filename.h"
#include "file/sst_file_manager_impl.h"
#include "shale/db/compaction/fold.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/epochs.h"
#include "shale/db/flush/cell_recipe.h"
#include "shale/db/flush/column_entries.h"
#include "shale/db/flush/row_survey.h"
#include "shale/db/instance.h"
#include "shale/db/read/l0_index.h"
#include "shale/db/scale.h"
#include "shale/env/requests.h"
#include "shale/env/row_sync.h"
#include "shale/hooks/direct_io.h"
#include "shale/hooks/flush.h"
#include "shale/hooks/placement.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A cell's properties, footer and block headers.
constexpr uint64_t kCellFixedBytes = 1200;

// What the survey says of one column.
struct Forecast {
  uint64_t bytes = 0;
  std::vector<const std::string*> keys;
};

std::vector<Forecast> ForecastCells(const Boundaries& columns,
                                    const RowSurvey& row) {
  std::vector<Forecast> cells(columns.size());
  size_t column = 0;
  for (const Sample& sample : row.samples) {
    while (column + 1 < columns.size() &&
           !columns.Less(sample.key, columns.starts()[column])) {
      ++column;
    }
    cells[column].bytes += sample.bytes;
    cells[column].keys.push_back(&sample.key);
  }
  return cells;
}

// Whether to cut a row at `columns`. A small one is left whole, for a fold to
// cut with others. With compaction off nothing drains, and cells would only
// pile up.
bool ShouldCut(const TableBuilderOptions& options, const Boundaries& columns,
               const RowSurvey& row, bool has_range_tombstones) {
  const ImmutableOptions& ioptions = options.ioptions;
  // Only the builder of cells can show the collectors a whole row.
  if (options.moptions.disable_auto_compactions ||
      (!options.internal_tbl_prop_coll_factories->empty() &&
       !CellRecipe::MakesCells(ioptions, options.moptions))) {
    return false;
  }
  if (has_range_tombstones || !Fold::IsPossible(ioptions)) {
    return true;
  }
  const std::vector<Forecast> cells = ForecastCells(columns, row);
  const uint64_t count = std::count_if(
      cells.begin(), cells.end(), [](const auto& c) { return c.bytes > 0; });
  return row.cell_bytes >= std::max<uint64_t>(count, 2) *
                               ioptions.shale_matrix->sizes().MinCell();
}

// With compaction off nothing will ever compress the cells. So once they waste
// much, rows are the tables that stock would flush.
bool ShouldCompress(const TableBuilderOptions& options, const Census& census) {
  constexpr uint64_t kMaxWastedCells = 16;
  const uint64_t wasted = census.mapped_bytes - census.packed_bytes;
  return options.moptions.disable_auto_compactions &&
         options.compression_type != kNoCompression &&
         wasted > census.mapped_bytes / 4 &&
         wasted > kMaxWastedCells * Scale::OfProcess().min_cell_bytes;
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
                         Tombstones tombstones, EventLogger* events,
                         Table* table) {
    return ROCKSDB_NAMESPACE::BuildTable(
        dbname, versions, db_options, options, file, table_cache, entries,
        std::move(tombstones), &table->meta, &table->blob_files, snapshots,
        earliest_snapshot, earliest_write_conflict_snapshot, job_snapshot,
        snapshot_checker, paranoid_file_checks, internal_stats, io_status,
        io_tracer, blob_creation_reason, seqno_to_time_mapping, events, job_id,
        &table->properties, write_hint, full_history_ts_low, blob_callback,
        version, &table->input_entries, &table->payload_bytes,
        &table->garbage_bytes);
  };
  Table whole;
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
    s = WriteCells(
        tboptions, versions, *version->storage_info(), iter, range_del_iters,
        [&](const TableBuilderOptions& options, InternalIterator* entries,
            Tombstones tombstones, Table* cell) {
          return build(options, cell_file, entries, std::move(tombstones),
                       nullptr, cell);
        },
        &whole);
    s = Commit(s, tboptions, db_options, table_cache, job_id);
  }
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

Status RowWriter::WriteCells(const TableBuilderOptions& row_options,
                             VersionSet* versions,
                             const VersionStorageInfo& version,
                             InternalIterator* entries,
                             const Tombstones& tombstones,
                             const BuildCell& build, Table* row) {
  Matrix& matrix = *row_options.ioptions.shale_matrix;
  const KeyOrder& order = matrix.order();
  RowSurvey survey = SurveyRow(order, entries, matrix.SamplesPerRow());
  survey.Shrink(matrix.stored_part());
  if (!entries->status().ok()) {
    return entries->status();
  }
  auto columns = matrix.PlanRow(survey, version, row_options.moptions);
  if (!ShouldCut(row_options, *columns, survey, !tombstones.empty())) {
    columns = std::make_shared<Boundaries>(order.ucmp());
  }
  const std::vector<Forecast> forecasts = ForecastCells(*columns, survey);
  std::vector<TombstoneList> clipped = ClipTombstones(*columns, tombstones);
  for (const auto& fragments : tombstones) {
    row->input_entries += fragments->num_unfragmented_tombstones();
  }
  Scheduler::RowTicket ticket(&matrix.scheduler(), survey.written_bytes,
                              survey.cell_bytes);

  const FileMetaData blank = row->meta;
  CellRecipe recipe(row_options.ioptions, row_options.moptions, version,
                    /*older=*/0, survey.cell_entries, columns->size());
  CellOptions& format = recipe.format;
  const bool compress = ShouldCompress(row_options, version.shale_l0->census());
  std::optional<RowCollectors> collectors;
  if (columns->size() > 1 &&
      !row_options.internal_tbl_prop_coll_factories->empty()) {
    format.row_collectors = &collectors.emplace(row_options);
  }
  uint64_t row_bytes = 0;
  bool first = true;
  Instance& db = *row_options.ioptions.shale_db;
  const DirectBuffers buffers = CompactionBuffers(row_options.ioptions);
  RowSync sync(&db.row_synced_cells);
  ColumnEntries part(order, entries, survey);
  for (size_t column = 0; column < columns->size(); ++column) {
    const bool last = column + 1 == columns->size();
    part.StartColumn(last ? nullptr : &columns->starts()[column]);
    const size_t num_tombstones = clipped[column].size();
    if (!part.Valid() && num_tombstones == 0) {
      continue;
    }
    Tombstones cell_tombstones;
    if (num_tombstones > 0) {
      cell_tombstones.push_back(
          std::make_unique<FragmentedRangeTombstoneIterator>(
              std::shared_ptr(
                  std::move(clipped[column]).Fragment(order.icmp())),
              order.icmp(), kMaxSequenceNumber));
    }

    const Forecast& forecast = forecasts[column];
    format.predecessor = nullptr;
    if (part.Valid()) {
      // A first key often lies just before the older cells of its column.
      format.predecessor = version.shale_l0->NewestTable(
          forecast.keys.empty() ? order.Bare(part.key())
                                : *forecast.keys[forecast.keys.size() / 2]);
    }

    Table cell;
    cell.meta = blank;
    cell.meta.epoch_number += cells_.size();
    const uint64_t number = std::exchange(first, false)
                                ? blank.fd.GetNumber()
                                : versions->NewFileNumber();
    cell.meta.fd = FileDescriptor(number, 0, 0);
    TableRequest request(db.tiers.get(), MakeTableFileName(number), &sync,
                         forecast.bytes + kCellFixedBytes);
    format.length_to_fill = &request.length_to_fill;
    Status s = build(
        compress ? row_options : recipe.BuilderOptionsFor(row_options, number),
        &part, std::move(cell_tombstones), &cell);
    if (!s.ok()) {
      // The statistics count what a failed flush wrote.
      row->meta.fd.file_size = row_bytes + cell.meta.fd.GetFileSize();
      return s;
    }
    link_dir_ = request.dir;
    // Stock checks the count against the memtables, which know no cut pieces.
    row->input_entries += cell.input_entries - num_tombstones;
    row_bytes += cell.meta.fd.GetFileSize();
    if (collectors) {
      collectors->EndCell(cell.meta.fd.GetFileSize());
    }
    AddCell(std::move(cell), row);
    if (sync.full()) {
      s = sync.Finish();
    }
    if (!s.ok()) {
      return s;
    }
  }
  ticket.Settle(row_bytes);
  matrix.RowStored(survey.cell_bytes, row_bytes);
  if (collectors) {
    row->meta.marked_for_compaction = collectors->Finish();
    for (FileMetaData& cell : cells_) {
      cell.marked_for_compaction = row->meta.marked_for_compaction;
    }
  }
  return entries->status().ok() ? sync.Finish() : entries->status();
}

void RowWriter::AddCell(Table cell, Table* row) {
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
  if (s.ok() && !link_dir_.empty()) {
    s = db_options.shale_db->tiers->SyncCells(link_dir_);
  }
  auto* manager =
      static_cast<SstFileManagerImpl*>(db_options.sst_file_manager.get());
  const std::string& dir = row_options.ioptions.cf_paths[0].path;
  uint64_t bytes = 0;
  for (const FileMetaData& cell : cells_) {
    const std::string path = MakeTableFileName(dir, cell.fd.GetNumber());
    bytes += cell.fd.GetFileSize();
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
         cells_.front().fd.GetNumber(), cells_.back().fd.GetNumber(), bytes);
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
