// The time that reads have lost to each column of a family, in nanoseconds.
//
// A read pays for what it does beyond what stock's L0 would have cost it. Each
// thread saves its payments up, and the read that completes a batch books all
// of it, so a column's share is right on average and the lock is rare.

#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "shale/db/compaction/boundaries.h"
#include "shale/db/compaction/upkeep.h"

namespace ROCKSDB_NAMESPACE::shale {

// What the steps of a read take.
constexpr uint64_t kFilterNanos = 10;
constexpr uint64_t kLaneNanos = 40;        // A cell's part in a hinted seek.
constexpr uint64_t kCellNanos = 150;       // A search of one cell.
constexpr uint64_t kOperandNanos = 150;    // A merge operand found and folded.
constexpr uint64_t kDeadEntryNanos = 100;  // A tombstone or old version passed.
constexpr uint64_t kTableNanos = 700;      // A search by stock's reader.
constexpr uint64_t kBlockNanos = 10'000;   // One that reads its block anew.
constexpr uint64_t kRunProbeNanos = 200;   // A Get's look at a run's filter.
constexpr uint64_t kRunStepNanos =
    50;  // A scan's step in a run but the oldest.

// What stock's few L0 files would have taken.
constexpr uint64_t kFreeGetNanos = 400;
constexpr uint64_t kFreeSeekNanos = 1500;

class ReadRent {
 public:
  explicit ReadRent(Upkeep* upkeep) : upkeep_(upkeep) {}

  // Keys are user keys without timestamps.
  void Pay(uint64_t nanos, const Slice& key);

  // The rent of each of `columns`, by which it is booked from now on.
  std::vector<uint64_t> Read(const std::shared_ptr<const Boundaries>& columns);

  // Rings for upkeep once so much more has been paid, in all columns together.
  void RingAfter(uint64_t nanos);

  // The columns from that of `first` to that of `last` have been drained.
  void Forgive(const Slice& first, const Slice& last);
  void Forgive(size_t column);  // Of the last Read.

 private:
  Upkeep* const upkeep_;
  std::mutex mutex_;
  std::shared_ptr<const Boundaries> columns_;
  std::vector<uint64_t> rents_;
  uint64_t until_ring_ = UINT64_MAX;
};

}  // namespace ROCKSDB_NAMESPACE::shale
