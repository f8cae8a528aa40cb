// The arithmetic of the L0 budget, as pure functions.
//
//   0                          start         goal        capacity
//   |----------------------------|-------------|------------|
//    no compaction                 columns are   writers go slower
//                                  compacted     than L0 drains

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE {

namespace shale {

// What the base level's target depends on, of the tree under L0.
struct LowerLevels {
  // Bytes in the base level for each byte of its keys and values.
  double compression = 1;
  uint64_t largest_bytes = 0;  // Of one level.
};

// What follows from l0_size, the memtable size and the number of columns.
class Budget {
 public:
  // Writers of a full L0 crawl, and never stop.
  static constexpr double kMinThrottle = 0.05;

  // Drains into `stacks` are quick and even, so L0 needs less headroom for
  // them.
  Budget(uint64_t l0_size, uint64_t memtable_size, size_t fair_columns,
         bool stacks = false)
      : l0_size_(l0_size),
        memtable_size_(memtable_size),
        fair_columns_(fair_columns),
        stacks_(stacks) {}

  // What pacing allows L0 to reach. It passes l0_size only when that holds too
  // few memtables to keep writing; the excess spills.
  uint64_t Capacity() const;

  // The most L0 bytes that one column compaction takes.
  uint64_t MaxColumnBytes() const;

  // The base level's target, if `families` share the budget.
  uint64_t BaseLevelBytes(size_t families, const LowerLevels& lower) const;

  // 1 where compaction starts and 2 where L0 is full; below 1 it is not due.
  // `unflushed` is what the memtables will add.
  double Urgency(uint64_t l0_bytes, uint64_t unflushed) const;

  bool MustPace(uint64_t l0_bytes, uint64_t unflushed) const;

  // The write rate as a multiple of the drain rate.
  double Throttle(uint64_t l0_bytes, uint64_t unflushed) const;

 private:
  double GoalHeadroom(uint64_t size) const;
  double Headroom(uint64_t size, uint64_t l0_bytes, uint64_t unflushed) const;

  uint64_t l0_size_;
  uint64_t memtable_size_;
  size_t fair_columns_;
  bool stacks_;
};

// What a column compaction did, in bytes.
struct DrainedColumn {
  uint64_t cells = 0;      // Taken from L0.
  uint64_t rewritten = 0;  // Taken from the base level.
  uint64_t written = 0;
  // The whole base level before it, and that level's target.
  uint64_t base = 0;
  uint64_t base_target = 0;
  // Under stacks a byte's cost has no peak to foresee, and goes by its mean.
  bool amortised = false;
};

// Bytes that leave L0 for each second in which some are due to. The past fades
// with the bytes drained, so the estimate is as steady on a slow disk.
//
// What a byte costs rises as the base level fills, and collapses when the tree
// gains a level. The estimate goes by the recent or foreseen peak of that cost,
// so writers are not sped up only to be slowed again. The disk's speed it
// follows at once, but for a single pause.
class DrainMeter {
 public:
  explicit DrainMeter(uint64_t l0_size);

  void Resize(uint64_t l0_size) { l0_size_ = static_cast<double>(l0_size); }

  // From `now` on, in microseconds, L0 is or is not waiting on compaction.
  void SetBusy(uint64_t now, bool busy);

  void Drained(const DrainedColumn& job);

  double BytesPerSecond() const { return work_ / seconds_ / peak_cost_; }

 private:
  double ForeseenGrowth(const DrainedColumn& job) const;
  double TakeSeconds(double work);

  double l0_size_;
  double work_;  // In bytes written, with an allowance for those read.
  double seconds_;
  double unbooked_seconds_ = 0;  // Since the last job ended.
  double drained_since_pause_ = 0;
  double cost_ = 1;  // The work foreseen for each byte drained.
  double peak_cost_ = 1;
  std::optional<uint64_t> busy_since_;
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
