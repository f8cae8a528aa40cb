// The L0 budget that a DB's column families share: who must compact, and how
// fast the DB may be written.
//
// Methods need the DB mutex unless they say otherwise. Whatever changes L0 or
// starts a compaction calls Refresh, so the rest only read its results. None
// takes longer for more cells.

#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shale/db/compaction/allowance.h"
#include "shale/db/compaction/budget.h"
#include "shale/db/compaction/rent.h"
#include "shale/db/sizing.h"
#include "shale/db/write/flush_meter.h"
#include "shale/db/write/pacer.h"

namespace ROCKSDB_NAMESPACE {

class ColumnFamilyData;
class ColumnFamilySet;
class Compaction;
class WriteControllerToken;

namespace shale {

struct Census;

class Scheduler {
 public:
  Scheduler(Limits limits, const Sizing& sizing, SystemClock* clock);
  ~Scheduler();

  void Add(ColumnFamilyData* cfd) { idle_bytes_[cfd] = 0; }
  void Remove(ColumnFamilyData* cfd) { idle_bytes_.erase(cfd); }
  void Refresh();

  // An L0 that is now too large drains while writers go on at a lower rate.
  void Resize(const Sizing& sizing);

  // Those that are not dropped, and have compaction on.
  std::vector<ColumnFamilyData*> CompactingFamilies() const;

  // As Budget::Urgency, over the cells that no compaction has taken.
  double urgency() const { return urgency_; }
  bool MustDrain(ColumnFamilyData* cfd) const;
  std::vector<ColumnFamilyData*> FamiliesToDrain() const;

  // Those of running compactions, with each part of a column that was split.
  int BusyThreads() const;
  // Whether the disk has room for its outputs beside those of the running jobs.
  bool HasRoomFor(uint64_t input_bytes) const;
  bool RunsSplitColumn(const ColumnFamilyData* cfd) const;
  bool RunsInL0(const ColumnFamilyData* cfd) const;
  bool RunsFor(
      const ColumnFamilyData* cfd) const;  // Any job of Shale's choice.

  // Whether somebody waits for all compactions to end.
  void CountWaiter(int change) { waiters_ += change; }
  bool awaited() const { return waiters_ > 0; }

  // `compaction` may be null, and `move` is nothing for one of stock's.
  void CompactionStarted(ColumnFamilyData* cfd, Compaction* compaction,
                         std::optional<Move> move = {}, int threads = 1);
  void CompactionEnded(Compaction* compaction, bool ok);

  // Returns whether writers are held below the drain rate.
  bool Pace(ColumnFamilySet* all);

  // If that is for want of memtables, writers get the speed of flushes from now
  // on, for as long as they press against it.
  void WritesStopped(ColumnFamilyData* cfd);

  // Writers that crawl because L0 is full get the error of a tier that failed a
  // job: nothing else would end their wait.
  void JobFailed(const Status& error);

  // What follows from time alone. Returns whether all families are idle.
  bool PassTime();

  // Must be called while the write controller lives.
  void Close();

  // All are 0 for a null `matrix`.
  static void AddStats(const Scheduler* scheduler,
                       std::map<std::string, uint64_t>* stats);

  // These need no lock.
  uint64_t l0_size() const { return l0_size_; }
  uint64_t max_runs() const { return max_runs_; }
  // What L0 weighs, while that is too much for a limit that has fallen; else 0.
  uint64_t retiring() const { return retiring_; }
  uint64_t budget() const { return budget_; }  // In force; at most l0_size.
  uint64_t steady_budget() const { return steady_budget_; }
  // What a job under stacks may read, before the size of the family counts.
  uint64_t JobBytes() const;
  // The most that it may, whatever the size of the family.
  uint64_t RoomForJob() const;
  // The dead bytes that the disk has room for, in each family.
  uint64_t RoomForGarbage() const;
  // Learns the free disk space and memory. Not under the DB mutex.
  void LookAround();
  CellSizes sizes() const;
  size_t active_families() const { return active_families_; }
  Pacer& pacer() { return pacer_; }
  struct FlushCounts {
    std::atomic<uint64_t> one_pass_rows{0};
    std::atomic<uint64_t> helped_cells{0};
  };
  // Whether writers have lately waited for flushes, and no compaction runs.
  bool LendsCompactionThreads() const {
    return std::chrono::steady_clock::now() < flush_bound_until_.load() &&
           running_compactions_ == 0;
  }
  FlushCounts& flush_counts() { return flush_counts_; }
  Upkeep& upkeep() { return upkeep_; }

  // Counts a row against the budget while it is written, without the DB mutex.
  // Should pacing have let L0 get too full for it, this waits for the
  // compactions that are running, and for nothing else.
  class RowTicket {
   public:
    RowTicket(Scheduler* scheduler, uint64_t written_bytes, uint64_t row_bytes);
    RowTicket(const RowTicket&) = delete;
    RowTicket& operator=(const RowTicket&) = delete;
    ~RowTicket();

    // What the row came to.
    void Settle(uint64_t row_bytes);

   private:
    Scheduler* const scheduler_;
    const uint64_t written_bytes_;
    const uint64_t bytes_;
  };

 private:
  struct Job {
    bool Is(Move::Kind kind) const { return move && move->kind == kind; }
    // Whether writes have caused it.
    bool ForWrites() const {
      return move &&
             (move->cause == Cause::kBudget || move->cause == Cause::kSpace ||
              (Is(Move::Kind::kMerge) && move->cause == Cause::kGarbage));
    }

    const ColumnFamilyData* cfd = nullptr;
    std::optional<Move> move;
    int threads = 1;
    uint64_t drained_before = 0;  // `drained_bytes_` when it last pinned none.
    // RocksDB deletes no file that is younger than a running job.
    uint64_t first_output = 0;
    uint64_t young_drained = 0;
    // What it takes out of L0.
    uint64_t cells = 0;
    uint64_t compensated_bytes = 0;
  };

  struct Counts {
    uint64_t drains = 0;
    uint64_t parallel_drains = 0;
    uint64_t split_drains = 0;
    std::array<uint64_t, kNumCauses> drains_by_cause{};
    uint64_t flush_pacings = 0;
    uint64_t folds = 0;
    uint64_t sinks = 0;
    uint64_t merges = 0;
    uint64_t full_merges = 0;
    uint64_t merges_for_reads = 0;
    uint64_t merges_for_garbage = 0;
    uint64_t cuts = 0;
    uint64_t moves = 0;
    uint64_t max_job_bytes = 0;
    uint64_t max_column_bytes = 0;
    uint64_t max_column_job_bytes = 0;
  };

  template <class Predicate>
  bool AnyJob(const Predicate& predicate) const;
  static bool IsLive(ColumnFamilyData* cfd);
  static bool Compacts(ColumnFamilyData* cfd);
  static const Census& CensusOf(ColumnFamilyData* cfd);

  bool open_ended() const { return medium_ == Medium::kOpenDisk; }
  std::vector<uint32_t> FamiliesBehindFlushes();
  void ShedCells();
  uint64_t LingeringBytes() const;
  void CountRuns(Compaction* compaction, const Job& job);
  void ColumnDrained(Compaction* compaction, Cause cause);

  std::atomic<uint64_t> l0_size_;
  std::atomic<Medium> medium_;
  std::atomic<uint64_t> max_runs_;
  std::atomic<uint64_t> retiring_{0};
  SystemClock* const clock_;
  Upkeep upkeep_;
  Allowance allowance_;

  std::map<ColumnFamilyData*, uint64_t> idle_bytes_;
  uint64_t most_idle_bytes_ = 0;
  double urgency_ = 0;
  int waiters_ = 0;
  bool hurry_ = false;
  bool must_pace_ = false;
  bool past_half_ = false;
  double throttle_ = 1;
  std::map<Compaction*, Job> running_;
  uint64_t drained_bytes_ = 0;
  DrainMeter drain_;
  FlushMeter flushes_;
  std::atomic<std::chrono::steady_clock::time_point> flush_bound_until_{
      std::chrono::steady_clock::time_point()};
  bool paced_by_drains_ = false;
  bool paced_by_flushes_ = false;
  Pacer pacer_;
  std::unique_ptr<WriteControllerToken> pressure_;
  std::chrono::steady_clock::time_point aged_at_;
  Counts counts_;
  FlushCounts flush_counts_;

  std::atomic<uint64_t> budget_;
  std::atomic<uint64_t> steady_budget_;
  std::atomic<uint64_t> ceiling_;
  std::atomic<size_t> active_families_{1};
  std::atomic<uint64_t> drainable_bytes_{0};
  std::atomic<uint64_t> incoming_bytes_{0};
  std::atomic<uint64_t> flushed_bytes_{0};
  std::atomic<size_t> running_compactions_{0};
  // L0 bytes for each byte written: less with overwrites or blob files.
  std::atomic<double> yield_{1};
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
