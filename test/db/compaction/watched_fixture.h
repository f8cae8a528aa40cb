// A DB whose compactions and stalls are watched.

#pragma once

#include <atomic>
#include <future>
#include <mutex>
#include <set>

#include "rocksdb/listener.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {

// Watches every compaction, and can hold the first one back.
class JobWatcher : public EventListener {
 public:
  void OnSubcompactionBegin(const SubcompactionJobInfo& job) override {
    later_parts += job.subcompaction_job_id > 0 ? 1 : 0;
    if (hold.exchange(false)) {
      release.get_future().wait();
    }
  }

  void OnCompactionCompleted(DB*, const CompactionJobInfo& job) override {
    const std::lock_guard lock(mutex);
    reasons.insert(job.compaction_reason);
    into_l0 += job.output_level == 0 ? 1 : 0;
    moves_from_l0 +=
        job.base_input_level == 0 && job.input_files == job.output_files ? 1
                                                                         : 0;
  }

  void OnStallConditionsChanged(const WriteStallInfo& stall) override {
    delays += stall.condition.cur == WriteStallCondition::kDelayed ? 1 : 0;
  }

  bool Saw(CompactionReason reason) {
    const std::lock_guard lock(mutex);
    return reasons.count(reason) > 0;
  }

  std::atomic<bool> hold{false};
  std::promise<void> release;
  std::mutex mutex;
  std::set<CompactionReason> reasons;
  std::atomic<int> into_l0{0};
  std::atomic<int> moves_from_l0{0};
  std::atomic<int> delays{0};
  std::atomic<int> later_parts{0};
};

class WatchedDbTest : public DbTest {
 protected:
  WatchedDbTest() { options_.listeners.push_back(watcher_); }

  uint64_t Property(const std::string& name) {
    uint64_t value = 0;
    EXPECT_TRUE(db_->GetIntProperty(name, &value));
    return value;
  }

  uint64_t L0Stalls() {
    std::map<std::string, std::string> stalls;
    EXPECT_TRUE(db_->GetMapProperty("rocksdb.cf-write-stall-stats", &stalls));
    return std::stoull(stalls["l0-file-count-limit-stops"]) +
           std::stoull(stalls["l0-file-count-limit-delays"]);
  }

  const std::shared_ptr<JobWatcher> watcher_ = std::make_shared<JobWatcher>();
};

}  // namespace ROCKSDB_NAMESPACE::shale
