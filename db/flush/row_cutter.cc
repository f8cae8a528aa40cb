#include "shale/db/flush/row_cutter.h"

#include "db/memtable.h"
#include "db/version_set.h"
#include "file/filename.h"
#include "shale/db/compaction/fold.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/flush/cell_recipe.h"
#include "shale/db/flush/column_entries.h"
#include "shale/db/flush/crew.h"
#include "shale/db/flush/run_recipe.h"
#include "shale/db/instance.h"
#include "shale/db/read/l0_index.h"
#include "shale/db/scale.h"
#include "shale/env/requests.h"
#include "shale/env/row_sync.h"
#include "shale/hooks/direct_io.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A cell's properties, footer and block headers.
constexpr uint64_t kCellFixedBytes = 1200;

// A helper should get two cells.
constexpr size_t kCellsPerThread = 2;
constexpr size_t kMaxHelpers = 3;

}  // namespace

class RowCutter::Builder {
 public:
  Builder(RowCutter* row, InternalIterator* entries)
      : row_(*row),
        flush_(row->flush_),
        db_(*flush_.options.ioptions.shale_db),
        buffers_(CompactionBuffers(flush_.options.ioptions)),
        recipe_(flush_.options.ioptions, flush_.options.moptions,
                flush_.version, /*older=*/0, row->survey_.cell_entries,
                row->columns_->size()),
        sync_(&db_.row_synced_cells),
        part_(row->matrix_.order(), entries, row->survey_) {
    recipe_.format.row_collectors =
        row->collectors_ ? &*row->collectors_ : nullptr;
  }

  // Returns false once there is none before `end` to take.
  bool TakeColumn(size_t end) {
    size_t column = row_.next_column_;
    do {
      if (column >= end || row_.failed_) {
        return false;
      }
    } while (!row_.next_column_.compare_exchange_weak(column, column + 1));
    Check(Build(column));
    Check(part_.status());
    if (sync_.full()) {
      Sync();
    }
    return true;
  }

  void Sync() { Check(row_.failed_ ? IOStatus::OK() : sync_.Finish()); }

 private:
  void Check(const Status& s) {
    if (!s.ok() && !row_.failed_.exchange(true)) {
      row_.failure_ = s;
    }
  }

  Status Build(size_t column) {
    const KeyOrder& order = row_.matrix_.order();
    part_.StartColumn(*row_.columns_, column);
    const size_t num_tombstones = row_.clipped_[column].size();
    if (!part_.Valid() && num_tombstones == 0) {
      return Status::OK();
    }
    FlushedTombstones tombstones;
    if (num_tombstones > 0) {
      tombstones.push_back(std::make_unique<FragmentedRangeTombstoneIterator>(
          std::shared_ptr(
              std::move(row_.clipped_[column]).Fragment(order.icmp())),
          order.icmp(), kMaxSequenceNumber));
    }

    const Forecast& forecast = row_.forecasts_[column];
    recipe_.format.predecessor = nullptr;
    if (part_.Valid()) {
      // A first key often lies just before the older cells of its column.
      recipe_.format.predecessor = flush_.version.shale_l0->NewestTable(
          forecast.keys.empty() ? order.Bare(part_.key())
                                : *forecast.keys[forecast.keys.size() / 2]);
    }

    FlushedTable& cell = row_.cells_[column];
    cell.meta = flush_.blank;
    cell.meta.epoch_number += column;
    const uint64_t number = row_.first_number_taken_.exchange(true)
                                ? flush_.versions->NewFileNumber()
                                : flush_.blank.fd.GetNumber();
    cell.meta.fd = FileDescriptor(number, 0, 0);
    TableRequest request(db_.tiers.get(), MakeTableFileName(number), &sync_,
                         forecast.bytes + kCellFixedBytes);
    recipe_.format.length_to_fill = &request.length_to_fill;
    const TableBuilderOptions& stock = flush_.options;
    Status s = flush_.build(
        row_.plain_ ? Amended(stock, stock.moptions,
                              stock.internal_tbl_prop_coll_factories,
                              /*compressed=*/true, number)
                    : recipe_.BuilderOptionsFor(stock, number),
        &part_, std::move(tombstones), &cell);
    cell.link_dir = request.dir;
    // Stock checks the count against the memtables, which know no cut pieces.
    cell.input_entries -=
        std::min<uint64_t>(num_tombstones, cell.input_entries);
    if (row_.collectors_) {
      row_.collectors_->EndCell(cell.meta.fd.GetFileSize());
    }
    return s;
  }

  RowCutter& row_;
  const Flush& flush_;
  Instance& db_;
  const DirectBuffers buffers_;
  CellRecipe recipe_;
  RowSync sync_;
  ColumnEntries part_;
};

RowCutter::RowCutter(const Flush& flush)
    : flush_(flush), matrix_(*flush.options.ioptions.shale_matrix) {}

Status RowCutter::Cut() {
  const TableBuilderOptions& options = flush_.options;
  const size_t samples = matrix_.SamplesPerRow();
  std::optional<RowSurvey> sampled =
      flush_.memtables == nullptr
          ? std::nullopt
          : SampleRow(matrix_.order(), *flush_.memtables, samples);
  matrix_.scheduler().flush_counts().one_pass_rows += sampled ? 1 : 0;
  survey_ = sampled ? std::move(*sampled)
                    : SurveyRow(matrix_.order(), flush_.entries, samples);
  if (!flush_.entries->status().ok()) {
    return flush_.entries->status();
  }
  survey_.Shrink(matrix_.stored_part());
  columns_ = matrix_.PlanRow(survey_, flush_.version, options.moptions);
  plain_ = ShouldBePlain();
  if (!ShouldCut()) {
    columns_ = std::make_shared<Boundaries>(matrix_.order().ucmp());
  }
  forecasts_ = ForecastCells();
  clipped_ = ClipTombstones(*columns_, flush_.tombstones);
  cells_.resize(columns_->size());
  if (columns_->size() > 1 &&
      !options.internal_tbl_prop_coll_factories->empty()) {
    collectors_.emplace(options);
  }

  Scheduler::RowTicket ticket(&matrix_.scheduler(), survey_.written_bytes,
                              survey_.cell_bytes);
  Builder own(this, flush_.entries);
  const auto build_to = [&](size_t end) {
    while (own.TakeColumn(end)) {
    }
  };
  const size_t shared = SharedColumns();
  const size_t threads = std::max<size_t>(shared / kCellsPerThread, 1);
  // A flush that writers wait for spends most of its time waiting for the disk.
  Env* const env = options.ioptions.env;
  const Env::Priority pool = matrix_.scheduler().LendsCompactionThreads() &&
                                     env->GetBackgroundThreads(Env::HIGH) == 1
                                 ? Env::LOW
                                 : Env::HIGH;
  WithIdleThreads(
      env, pool,
      static_cast<int>(
          std::min(threads - 1, pool == Env::LOW ? 1 : kMaxHelpers)),
      [&] { build_to(shared); }, [&] { Help(shared, pool); });
  build_to(columns_->size());
  own.Sync();
  if (failed_) {
    return failure_;
  }
  uint64_t bytes = 0;
  for (const FlushedTable& cell : cells_) {
    bytes += cell.meta.fd.GetFileSize();
  }
  ticket.Settle(bytes);
  matrix_.RowStored(survey_.cell_bytes, bytes);
  if (collectors_) {
    marked_ = collectors_->Finish();
  }
  return Status::OK();
}

// How many of the first columns other threads may build. Listeners take a
// flush's file for the last one that they saw created, so that one is left out.
// A row's collectors must see it in order, and so must its blob files.
size_t RowCutter::SharedColumns() const {
  if (!survey_.sampled || flush_.memtables->size() != 1 || collectors_ ||
      CellRecipe::SeparatesBlobs(flush_.options.ioptions,
                                 flush_.options.moptions)) {
    return 0;
  }
  size_t last = forecasts_.size() - 1;
  while (last > 0 && forecasts_[last].keys.empty()) {
    --last;
  }
  return last;
}

// It gives way to a job that is waiting for a thread.
void RowCutter::Help(size_t shared, Env::Priority pool) {
  Env* const env = flush_.options.ioptions.env;
  Arena arena;
  const ScopedArenaPtr<InternalIterator> entries(
      NewFlushIterator(flush_.memtables->front(), &arena));
  Builder builder(this, entries.get());
  while (builder.TakeColumn(shared)) {
    ++matrix_.scheduler().flush_counts().helped_cells;
    if (env->GetThreadPoolQueueLen(pool) > 0) {
      break;
    }
  }
  builder.Sync();
}

std::vector<RowCutter::Forecast> RowCutter::ForecastCells() const {
  std::vector<Forecast> cells(columns_->size());
  size_t column = 0;
  for (const Sample& sample : survey_.samples) {
    while (column + 1 < columns_->size() &&
           !columns_->Less(sample.key, columns_->starts()[column])) {
      ++column;
    }
    cells[column].bytes += sample.bytes;
    cells[column].keys.push_back(&sample.key);
  }
  return cells;
}

// A small row is left whole, for a fold to cut with others. With compaction off
// nothing drains, and cells would only pile up.
bool RowCutter::ShouldCut() const {
  const TableBuilderOptions& options = flush_.options;
  // Only the builders of cells can show the collectors a whole row.
  if (options.moptions.disable_auto_compactions ||
      (!options.internal_tbl_prop_coll_factories->empty() &&
       (plain_ ||
        !CellRecipe::MakesCells(options.ioptions, options.moptions)))) {
    return false;
  }
  if (!flush_.tombstones.empty() || !Fold::IsPossible(options.ioptions)) {
    return true;
  }
  const std::vector<Forecast> cells = ForecastCells();
  const uint64_t count = std::count_if(
      cells.begin(), cells.end(), [](const auto& c) { return c.bytes > 0; });
  return survey_.cell_bytes >=
         std::max<uint64_t>(count, 2) * matrix_.sizes().MinCell();
}

// Whether the row gets the tables that stock would flush. That is for when
// guides have outgrown their memory, and no fixed budget has asked for them.
// And with compaction off, nothing would ever compress mapped cells.
bool RowCutter::ShouldBePlain() const {
  constexpr uint64_t kMaxWastedCells = 16;
  if (const Medium medium = matrix_.sizes().medium();
      medium != Medium::kMemory) {
    return GuidedCell::MemoryOfAll() > Room::guides() + Room::guides() / 8 &&
           (medium == Medium::kOpenDisk ||
            flush_.options.moptions.disable_auto_compactions);
  }
  const Census& census = flush_.version.shale_l0->census();
  const uint64_t wasted = census.mapped_bytes - census.packed_bytes;
  return flush_.options.moptions.disable_auto_compactions &&
         flush_.options.compression_type != kNoCompression &&
         wasted > census.mapped_bytes / 4 &&
         wasted > kMaxWastedCells * Scale::OfProcess().min_cell_bytes;
}

}  // namespace ROCKSDB_NAMESPACE::shale
