// The hooks by which stock's jobs and a matrix keep track of each other.

#include "db/column_family.h"
#include "db/version_set.h"
#include "monitoring/instrumented_mutex.h"
#include "shale/db/compaction/column_picker.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/instance.h"
#include "shale/env/unmapped_file.h"
#include "shale/hooks/compaction.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kDropWaitMicros = 200'000;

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

}  // namespace

void AdoptFamily(ColumnFamilyData* cfd,
                 std::unique_ptr<CompactionPicker>* picker) {
  const ImmutableOptions& ioptions = *cfd->ioptions();
  if (ioptions.shale_db == nullptr || ioptions.shale_db->scheduler == nullptr) {
    return;
  }
  if (const char* reason = WhyNoMatrix(*cfd)) {
    Warn(ioptions.logger, "[%s] Shale leaves L0 as stock has it: %s",
         cfd->GetName().c_str(), reason);
    return;
  }
  if (Instance& db = *ioptions.shale_db; db.descriptors == nullptr) {
    db.descriptors = DescriptorCacheFor(
        cfd->table_cache()->get_cache().get()->GetCapacity(), db.read_only);
  }
  ioptions.shale_matrix =
      std::make_shared<Matrix>(*ioptions.shale_db, cfd->user_comparator());
  if (const char* reason = ioptions.shale_matrix->WhyNoStacks(
          ioptions, *cfd->GetLatestMutableCFOptions())) {
    Header(ioptions.logger,
           "[%s] Shale keeps a leveled tree, and no stacks: %s",
           cfd->GetName().c_str(), reason);
  }
  *picker = std::make_unique<ColumnPicker>(cfd);
}

bool IsInMatrix(const VersionStorageInfo& version, const FileMetaData& file) {
  return version.shale_matrix != nullptr &&
         version.GetFileLocation(file.fd.GetNumber()).GetLevel() == 0;
}

void OnCompactionReleased(const ImmutableOptions& ioptions,
                          Compaction* compaction, const Status& status) {
  if (ioptions.shale_matrix != nullptr) {
    assert(!status.ok() || compaction->edit()->GetDeletedFiles().empty() ||
           compaction->column_family_data()->IsDropped() ||
           KeptTheOrder(
               compaction,
               *compaction->column_family_data()->current()->storage_info()));
    ioptions.shale_matrix->scheduler().CompactionEnded(compaction, status.ok());
  }
}

bool OnManualCompactionEnd(const ImmutableOptions& ioptions) {
  if (ioptions.shale_matrix == nullptr) {
    return false;
  }
  ioptions.shale_matrix->manual_waiting = false;
  return true;
}

CompactionWait::CompactionWait(
    const ImmutableDBOptions& options,
    const std::function<void(ColumnFamilyData*)>& schedule)
    : scheduler_(options.shale_db && options.shale_db->schedules()
                     ? options.shale_db->scheduler.get()
                     : nullptr) {
  if (scheduler_ != nullptr) {
    scheduler_->CountWaiter(+1);
    for (ColumnFamilyData* cfd : scheduler_->CompactingFamilies()) {
      schedule(cfd);
    }
  }
}

CompactionWait::~CompactionWait() {
  if (scheduler_ != nullptr) {
    scheduler_->CountWaiter(-1);
  }
}

void OnFamilyDropped(ColumnFamilyData* cfd,
                     std::deque<ColumnFamilyData*>* queue,
                     InstrumentedCondVar* jobs_ended) {
  const ImmutableOptions& ioptions = *cfd->ioptions();
  if (ioptions.shale_matrix == nullptr || !cfd->IsDropped()) {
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
  while (ioptions.shale_matrix->scheduler().RunsFor(cfd) &&
         !jobs_ended->TimedWait(deadline)) {
  }
  if (const auto& tiers = ioptions.shale_db->tiers) {
    tiers->DropFreeCells();
  }
}

std::vector<ColumnFamilyData*> FamiliesToDrain(
    const ImmutableDBOptions& options) {
  if (options.shale_db == nullptr || options.shale_db->scheduler == nullptr) {
    return {};
  }
  return options.shale_db->scheduler->FamiliesToDrain();
}

}  // namespace ROCKSDB_NAMESPACE::shale
