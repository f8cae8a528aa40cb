// What a DB does unprompted, in its turns of upkeep.

#include "db/column_family.h"
#include "db/version_set.h"
#include "monitoring/instrumented_mutex.h"
#include "shale/db/compaction/column_picker.h"
#include "shale/db/instance.h"
#include "shale/db/scale.h"
#include "shale/db/write/spare_blocks.h"
#include "shale/hooks/lifecycle.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

void TakeTurn(const Instance& db, InstrumentedMutex* db_mutex,
              ColumnFamilySet* families,
              const std::function<void(ColumnFamilyData*)>& schedule) {
  bool idle = false;
  db.scheduler->LookAround();
  TrimSpareBlocks();
  {
    const InstrumentedMutexLock lock(db_mutex);
    idle = db.scheduler->PassTime();
    // No flush or compaction may come to end a limit that outlasts the writes.
    db.scheduler->Pace(families);
    for (ColumnFamilyData* cfd : db.scheduler->CompactingFamilies()) {
      if (static_cast<const ColumnPicker*>(cfd->compaction_picker())
              ->HasMoves(*cfd->current()->storage_info())) {
        schedule(cfd);
      }
    }
  }
  if (db.tiers != nullptr) {
    db.tiers->TrimFreeList();
    if (idle) {
      db.tiers->DropFreeCells();
    }
  }
}

}  // namespace

Status StartUpkeep(const ImmutableDBOptions& options,
                   InstrumentedMutex* db_mutex, ColumnFamilySet* families,
                   std::function<void(ColumnFamilyData*)> schedule) {
  const Instance* db = options.shale_db.get();
  if (db == nullptr || !db->schedules() || !Scale::OfProcess().upkeep) {
    return Status::OK();
  }
  return db->scheduler->upkeep().Start([=, schedule = std::move(schedule)] {
    TakeTurn(*db, db_mutex, families, schedule);
  });
}

void StopUpkeep(const ImmutableDBOptions& options) {
  if (options.shale_db != nullptr && options.shale_db->scheduler != nullptr) {
    options.shale_db->scheduler->upkeep().Stop();
    options.shale_db->scheduler->pacer().Lift();
    DropSpareBlocks();
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
