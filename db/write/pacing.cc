#include "db/column_family.h"
#include "db/internal_stats.h"
#include "db/version_set.h"
#include "monitoring/perf_context_imp.h"
#include "shale/db/instance.h"
#include "shale/hooks/write.h"

namespace ROCKSDB_NAMESPACE::shale {

WriteStallCondition Pace(ColumnFamilyData* cfd, WriteStallCondition condition) {
  const Instance* db = cfd->ioptions()->shale_db.get();
  if (db == nullptr || !db->schedules() || cfd->current() == nullptr) {
    return condition;
  }
  if (condition == WriteStallCondition::kStopped) {
    db->scheduler->WritesStopped(cfd);
  }
  const bool slowed =
      db->scheduler->Pace(cfd->current()->version_set()->GetColumnFamilySet());
  // Only a family that is draining installs the Version that ends the delay.
  return slowed && condition == WriteStallCondition::kNormal &&
                 db->scheduler->MustDrain(cfd)
             ? WriteStallCondition::kDelayed
             : condition;
}

Status AwaitTurn(const Instance& db, const WriteOptions& options,
                 const WriteBatch& batch, Statistics* statistics,
                 InternalStats* internal_stats) {
  if (db.scheduler == nullptr || db.scheduler->pacer().rate() == 0) {
    return Status::OK();
  }
  PERF_TIMER_FOR_WAIT_GUARD(write_delay_time);
  uint64_t micros = 0;
  Status s = db.scheduler->pacer().Admit(batch, !options.no_slowdown, &micros);
  if (micros > 0) {
    internal_stats->AddDBStats(InternalStats::kIntStatsWriteStallMicros, micros,
                               /*concurrent=*/true);
    RecordTick(statistics, STALL_MICROS, micros);
    RecordInHistogram(statistics, WRITE_STALL, micros);
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
