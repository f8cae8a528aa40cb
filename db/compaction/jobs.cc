// The hooks of db/hooks.h for the shape of the tree and its compactions.

#include "db/column_family.h"
#include "db/internal_stats.h"
#include "db/version_set.h"
#include "monitoring/instrumented_mutex.h"
#include "monitoring/perf_context_imp.h"
#include "shale/db/column_picker.h"
#include "shale/db/family.h"
#include "shale/db/fold.h"
#include "shale/db/hooks.h"
#include "shale/db/instance.h"
#include "shale/db/l0_index.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Writes stop only if L0 gets this far past its capacity, in percent.
constexpr uint64_t kStopWritesAt = 200;

constexpr uint64_t kDropWaitMicros = 200'000;

class ColumnPartitioner : public SstPartitioner {
 public:
  // A file of under `min_bytes` goes on into the next column.
  ColumnPartitioner(std::shared_ptr<const Columns> columns, uint64_t min_bytes,
                    std::unique_ptr<SstPartitioner> users)
      : columns_(std::move(columns)),
        min_bytes_(min_bytes),
        users_(std::move(users)) {}

  const char* Name() const override { return "ShaleColumns"; }

  PartitionerResult ShouldPartition(const PartitionerRequest& at) override {
    // The user's partitioner may count on seeing every key.
    const bool users_cut = users_ && users_->ShouldPartition(at) == kRequired;
    if (!column_) {
      column_ = columns_->Find(Bare(*at.prev_user_key));
    }
    const Slice key = Bare(*at.current_user_key);
    if (*column_ + 1 == columns_->size() ||
        columns_->Less(key, columns_->starts()[*column_])) {
      return users_cut ? kRequired : kNotRequired;
    }
    column_ = columns_->Find(key);
    return users_cut || at.current_output_file_size >= min_bytes_
               ? kRequired
               : kNotRequired;
  }

  bool CanDoTrivialMove(const Slice& first, const Slice& last) override {
    return !users_ || users_->CanDoTrivialMove(first, last);
  }

 private:
  Slice Bare(const Slice& user_key) const {
    return StripTimestampFromUserKey(user_key,
                                     columns_->comparator()->timestamp_size());
  }

  const std::shared_ptr<const Columns> columns_;
  const uint64_t min_bytes_;
  const std::unique_ptr<SstPartitioner> users_;
  std::optional<size_t> column_;  // That of the previous key.
};

const char* WhyNoMatrix(const ColumnFamilyData& cfd) {
  if (cfd.ioptions()->compaction_style != kCompactionStyleLevel) {
    return "its compaction style is not leveled";
  }
  if (!cfd.GetLatestMutableCFOptions()->table_factory->IsInstanceOf(
          TableFactory::kBlockBasedTableName())) {
    return "its tables are not block-based";
  }
  return nullptr;
}

// Stock compares this with its level0_*_trigger options. Pacing normally keeps
// it at 0. Past the capacity, a manual Flush waits, since tiny flushes add
// cells however slowly bytes are written.
int StallTriggerCount(const Family& family, const MutableCFOptions& options,
                      const Census& census) {
  // It stands until the next Version, so it goes by what does not change.
  const Budget budget(family.matrix().l0_size(), options.write_buffer_size, 1);
  const uint64_t weight =
      family.sizes().Weight(census.held.l0_bytes, census.files.size());
  if (weight >= budget.Capacity() / 100 * kStopWritesAt) {
    return options.level0_stop_writes_trigger;
  }
  return weight > budget.Capacity()
             ? std::max(options.level0_slowdown_writes_trigger - 1, 0)
             : 0;
}

}  // namespace

void AdoptFamily(ColumnFamilyData* cfd,
                 std::unique_ptr<CompactionPicker>* picker) {
  const ImmutableOptions& ioptions = *cfd->ioptions();
  if (ioptions.shale_db == nullptr || ioptions.shale_db->matrix == nullptr) {
    return;
  }
  if (const char* reason = WhyNoMatrix(*cfd)) {
    Warn(ioptions.logger, "[%s] Shale leaves L0 as stock has it: %s",
         cfd->GetName().c_str(), reason);
    return;
  }
  ioptions.shale_family =
      std::make_shared<Family>(*ioptions.shale_db, cfd->user_comparator());
  *picker = std::make_unique<ColumnPicker>(cfd);
}

MutableCFOptions WidenLevels(const ImmutableOptions& ioptions,
                             const MutableCFOptions& options) {
  MutableCFOptions widened = options;
  if (ioptions.shale_family != nullptr) {
    widened.max_bytes_for_level_base =
        ioptions.shale_family->BaseLevelBytes(options);
  }
  return widened;
}

void PinCells(ColumnFamilyData* cfd, const VersionStorageInfo& version,
              const MutableCFOptions& options,
              const ReadOptions& read_options) {
  if (cfd->ioptions()->shale_family == nullptr ||
      !cfd->ioptions()->shale_db->reads_in_place) {
    return;
  }
  TableCache& tables = *cfd->table_cache();
  for (FileMetaData* file : version.LevelFiles(0)) {
    // A file has no compensated size until a Version has shown it to readers.
    // One that does not open now is opened, and fails, when it is read.
    TableCache::TypedHandle* handle = nullptr;
    if (file->compensated_file_size != 0 || file->fd.table_reader != nullptr ||
        !tables
             .FindTable(read_options, *cfd->soptions(),
                        cfd->internal_comparator(), *file, &handle, options,
                        /*no_io=*/false,
                        cfd->internal_stats()->GetFileReadHist(0),
                        /*skip_filters=*/false, /*level=*/0)
             .ok()) {
      continue;
    }
    TableReader* reader = tables.get_cache().Value(handle);
    if (CellReader::From(reader) == nullptr) {
      tables.get_cache().Release(handle);
    } else {
      file->table_reader_handle = handle;
      file->fd.table_reader = reader;
    }
  }
}

void FinishVersion(const ImmutableOptions& ioptions,
                   const MutableCFOptions& options,
                   VersionStorageInfo* version) {
  Family* family = ioptions.shale_family.get();
  if (family == nullptr) {
    return;
  }
  version->shale_family = family;
  version->shale_l0 =
      std::make_shared<L0Index>(family, *version, ioptions, options);
  version->set_l0_delay_trigger_count(
      StallTriggerCount(*family, options, version->shale_l0->census()));
}

double L0Score(const Family& family, uint64_t l0_bytes) {
  return std::min(static_cast<double>(l0_bytes) /
                      static_cast<double>(family.matrix().l0_size()),
                  0.99);
}

uint64_t L0Debt(const Family& family, uint64_t l0_bytes) {
  return l0_bytes - std::min(l0_bytes, family.matrix().l0_size());
}

bool TakeColumn(CompactionPicker* picker,
                std::vector<CompactionInputFiles>* inputs,
                std::vector<FileMetaData*>* grandparents, int* output_level,
                CompactionReason* reason, double* score) {
  auto* ours = dynamic_cast<ColumnPicker*>(picker);
  std::optional<ColumnJob> job = ours ? ours->TakeJob() : std::nullopt;
  if (!job) {
    return false;
  }
  *inputs = std::move(job->inputs);
  *grandparents = std::move(job->grandparents);
  *output_level = job->output_level;
  *reason = job->reason;
  *score = job->score;
  return true;
}

std::unique_ptr<SstPartitioner> CutAtColumns(
    const Compaction& compaction, std::unique_ptr<SstPartitioner> users) {
  const Family* family = compaction.immutable_options()->shale_family.get();
  if (family == nullptr || compaction.start_level() > 0 ||
      compaction.is_manual_compaction()) {
    return users;
  }
  std::shared_ptr<const Columns> columns;
  uint64_t min_bytes = 0;
  if (compaction.output_level() > 0) {
    columns = family->columns();
    min_bytes = family->sizes().MinCell() / 4;
  } else if (const Fold* fold = Fold::Of(compaction)) {
    columns = fold->columns();
  }
  if (columns == nullptr || columns->size() == 1) {
    return users;
  }
  return std::make_unique<ColumnPartitioner>(std::move(columns), min_bytes,
                                             std::move(users));
}

void OnCompactionReleased(const ImmutableOptions& ioptions,
                          Compaction* compaction, const Status& status) {
  if (ioptions.shale_family != nullptr) {
    ioptions.shale_family->matrix().CompactionEnded(compaction, status.ok());
  }
}

bool OnManualCompactionEnd(const ImmutableOptions& ioptions) {
  if (ioptions.shale_family == nullptr) {
    return false;
  }
  ioptions.shale_family->manual_waiting = false;
  return true;
}

void OnFamilyDropped(ColumnFamilyData* cfd,
                     std::deque<ColumnFamilyData*>* queue,
                     InstrumentedCondVar* jobs_ended) {
  const ImmutableOptions& ioptions = *cfd->ioptions();
  if (ioptions.shale_family == nullptr || !cfd->IsDropped()) {
    return;
  }
  if (const auto it = std::find(queue->begin(), queue->end(), cfd);
      it != queue->end()) {
    queue->erase(it);
    cfd->set_queued_for_compaction(false);
    cfd->UnrefAndTryDelete();  // The caller's handle holds it too.
  }
  // A job ends at its next key, unless the caller is its own listener.
  const uint64_t deadline = ioptions.clock->NowMicros() + kDropWaitMicros;
  while (ioptions.shale_family->matrix().RunsInL0(cfd) &&
         !jobs_ended->TimedWait(deadline)) {
  }
  if (const auto& tiers = ioptions.shale_db->tiers) {
    tiers->DropFreeCells();
  }
}

std::vector<ColumnFamilyData*> FamiliesToDrain(
    const ImmutableDBOptions& options) {
  if (options.shale_db == nullptr || options.shale_db->matrix == nullptr) {
    return {};
  }
  return options.shale_db->matrix->FamiliesToDrain();
}

WriteStallCondition Pace(ColumnFamilyData* cfd, WriteStallCondition condition) {
  const Instance* db = cfd->ioptions()->shale_db.get();
  if (db == nullptr || db->matrix == nullptr || db->read_only ||
      cfd->current() == nullptr) {
    return condition;
  }
  const bool slowed =
      db->matrix->Pace(cfd->current()->version_set()->GetColumnFamilySet());
  // Only a family that is draining installs the Version that ends the delay.
  return slowed && condition == WriteStallCondition::kNormal &&
                 db->matrix->MustDrain(cfd)
             ? WriteStallCondition::kDelayed
             : condition;
}

Status AwaitTurn(const Instance& db, const WriteOptions& options,
                 const WriteBatch& batch, Statistics* statistics,
                 InternalStats* internal_stats) {
  if (db.matrix == nullptr || db.matrix->pacer().rate() == 0) {
    return Status::OK();
  }
  PERF_TIMER_FOR_WAIT_GUARD(write_delay_time);
  uint64_t micros = 0;
  Status s = db.matrix->pacer().Admit(batch, !options.no_slowdown, &micros);
  if (micros > 0) {
    internal_stats->AddDBStats(InternalStats::kIntStatsWriteStallMicros, micros,
                               /*concurrent=*/true);
    RecordTick(statistics, STALL_MICROS, micros);
    RecordInHistogram(statistics, WRITE_STALL, micros);
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
