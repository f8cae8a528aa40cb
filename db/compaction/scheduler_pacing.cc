// The scheduler's limit on writers: the speed of drains, or that of flushes.

#include <algorithm>
#include <cmath>

#include "db/column_family.h"
#include "db/write_controller.h"
#include "shale/db/compaction/scheduler.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Writers get a little more than flushes take, so that the disk never rests.
constexpr double kOverFlushes = 1.05;
constexpr std::chrono::milliseconds kFlushBoundFor{2000};

// Whether its writers stop once so many more memtables are full.
bool IsOutOfMemtables(ColumnFamilyData* cfd, int more) {
  const MutableCFOptions& options = *cfd->GetLatestMutableCFOptions();
  return cfd->imm()->NumNotFlushed() + more >= options.max_write_buffer_number;
}

}  // namespace

void Scheduler::WritesStopped(ColumnFamilyData* cfd) {
  if (medium_ != Medium::kMemory && IsOutOfMemtables(cfd, 0)) {
    flush_bound_until_ = std::chrono::steady_clock::now() + kFlushBoundFor;
  }
}

// A burst that the memtables can take is not slowed.
std::vector<uint32_t> Scheduler::FamiliesBehindFlushes() {
  const auto now = std::chrono::steady_clock::now();
  if (paced_by_flushes_ && pacer_.Pressed()) {
    flush_bound_until_ = now + kFlushBoundFor;
  }
  std::vector<uint32_t> ids;
  if (now >= flush_bound_until_.load() || flushes_.BytesPerSecond() == 0) {
    return ids;
  }
  for (const auto& [cfd, idle] : idle_bytes_) {
    if (IsLive(cfd) && IsOutOfMemtables(cfd, 1) &&
        cfd->imm()->IsFlushPendingOrRunning()) {
      ids.push_back(cfd->GetID());
    }
  }
  return ids;
}

bool Scheduler::Pace(ColumnFamilySet* all) {
  Refresh();
  // Writers that press against the limit would fill any room in one burst.
  paced_by_drains_ =
      must_pace_ || (paced_by_drains_ && past_half_ && pacer_.Pressed());
  std::optional<std::vector<uint32_t>> ids = FamiliesBehindFlushes();
  paced_by_flushes_ = !ids->empty();
  counts_.flush_pacings += paced_by_flushes_ ? 1 : 0;
  double rate =
      paced_by_flushes_ ? kOverFlushes * flushes_.BytesPerSecond() : INFINITY;
  if (paced_by_drains_) {
    rate = std::min(rate, throttle_ * drain_.BytesPerSecond() / yield_);
    ids->clear();
    for (const ColumnFamilyData* cfd : CompactingFamilies()) {
      ids->push_back(cfd->GetID());
    }
  }
  if (paced_by_drains_ || paced_by_flushes_) {
    std::sort(ids->begin(), ids->end());
    if (ids->size() == all->NumberOfColumnFamilies()) {
      ids.reset();
    }
    pacer_.Limit(static_cast<uint64_t>(rate), std::move(ids));
  } else {
    pacer_.Lift();
  }
  // Without pressure, stock runs one compaction at a time.
  if (urgency_ < 1 && !hurry_ && !paced_by_drains_) {
    pressure_.reset();
  } else if (pressure_ == nullptr) {
    pressure_ = all->write_controller()->GetCompactionPressureToken();
  }
  return must_pace_ && throttle_ < 1;
}

void Scheduler::JobFailed(const Status& error) {
  if (must_pace_ && throttle_ <= Budget::kMinThrottle) {
    pacer_.Fail(error);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
