// The L0 budget that a DB's column families share: who must compact, and how
// fast the DB may be written.
//
// Methods need the DB mutex unless they say otherwise. Whatever changes L0 or
// starts a compaction calls Refresh, so the rest only read its results.

#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "rocksdb/listener.h"
#include "shale/db/budget.h"
#include "shale/db/pacer.h"

namespace ROCKSDB_NAMESPACE {

class ColumnFamilyData;
class Compaction;

namespace shale {

class Matrix {
 public:
  Matrix(uint64_t l0_size, Medium medium, SystemClock* clock);

  void Add(ColumnFamilyData* cfd) { idle_bytes_[cfd] = 0; }
  void Remove(ColumnFamilyData* cfd) { idle_bytes_.erase(cfd); }
  void Refresh();

  // As Budget::Urgency, over the cells that no compaction has taken.
  double urgency() const { return urgency_; }
  bool MustDrain(ColumnFamilyData* cfd) const;
  std::vector<ColumnFamilyData*> FamiliesToDrain() const;

  // Those of running compactions, with each part of a column that was split.
  int BusyThreads() const;
  bool RunsSplitColumn(const ColumnFamilyData* cfd) const;

  // `compaction` may be null.
  void CompactionStarted(const Compaction* compaction);
  void ColumnStarted(const Compaction* compaction, int threads);
  void CompactionEnded(Compaction* compaction, bool ok);

  // Returns whether writers are held below the drain rate.
  bool Pace(WriteController* controller);
  // No flush or compaction may come to end a limit that outlasts the writes.
  void LiftIdleLimit(WriteController* controller) {
    if (pacer_.rate() != 0) {
      Pace(controller);
    }
  }
  void Close() { pacer_.Release(); }

  void AddStats(std::map<std::string, uint64_t>* stats) const;

  // These need no lock.
  uint64_t l0_size() const { return l0_size_; }
  Medium medium() const { return medium_; }
  size_t active_families() const { return active_families_; }

  // Counts a row against the budget while it is written, without the DB mutex.
  // Should pacing have let L0 get too full for it, this waits for the
  // compactions that are running, and for nothing else.
  class RowTicket {
   public:
    RowTicket(Matrix* matrix, uint64_t written_bytes, uint64_t row_bytes);
    RowTicket(const RowTicket&) = delete;
    RowTicket& operator=(const RowTicket&) = delete;
    ~RowTicket() { matrix_->incoming_bytes_ -= bytes_; }

    // What the row came to.
    void Settle(uint64_t row_bytes);

   private:
    Matrix* const matrix_;
    const uint64_t written_bytes_;
    const uint64_t bytes_;
  };

 private:
  uint64_t LingeringBytes() const;

  const uint64_t l0_size_;
  const Medium medium_;
  SystemClock* const clock_;

  std::map<ColumnFamilyData*, uint64_t> idle_bytes_;
  uint64_t most_idle_bytes_ = 0;
  double urgency_ = 0;
  bool must_pace_ = false;
  bool past_half_ = false;
  double throttle_ = 1;
  std::map<const Compaction*, int> columns_;  // With their threads.
  // Every running compaction, with `drained_bytes_` as it was at its start.
  std::map<const Compaction*, uint64_t> running_;
  uint64_t drained_bytes_ = 0;
  DrainMeter drain_;
  Pacer pacer_;

  uint64_t column_compactions_ = 0;
  uint64_t parallel_column_compactions_ = 0;
  uint64_t split_column_compactions_ = 0;
  uint64_t max_column_bytes_ = 0;
  uint64_t max_column_job_bytes_ = 0;

  std::atomic<size_t> active_families_{1};
  std::atomic<uint64_t> drainable_bytes_{0};
  std::atomic<uint64_t> incoming_bytes_{0};
  std::atomic<size_t> running_compactions_{0};
  // L0 bytes for each byte written: less with overwrites or blob files.
  std::atomic<double> yield_{1};
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
