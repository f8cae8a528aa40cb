#include "shale/db/budget.h"

#include <algorithm>
#include <cmath>

#include "shale/nvm_l0/posix.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A cell has a fixed cost, so small memtables get few columns.
constexpr uint64_t kGoodCellBytes = 512 << 10;
constexpr uint64_t kMinColumns = 8;
constexpr uint64_t kMaxFairColumns = 32;
constexpr uint64_t kManyCells = 4096;

// A sweep of all columns takes twice the budget into the base level, and
// rewrites that level. A narrower one passes more on; a wider one costs space.
constexpr double kBaseLevelPerL0 = 3.5;

// The headroom at which writers match the drain, as a part of the budget.
constexpr double kGoalHeadroom = 0.07;
// In multiples of that headroom.
constexpr double kCompactWithin = 2.5;
constexpr double kThrottleWithin = 2.0;
// Writers of a full L0 crawl, and never stop.
constexpr double kMinThrottle = 0.05;

// The guess before the first column compaction, and its weight in windows.
constexpr double kFirstDrainRate = 256 << 20;
constexpr double kFirstDrainWeight = 0.2;

}  // namespace

uint64_t Budget::Capacity() const {
  return std::max(l0_size_, 3 * memtable_size_);
}

size_t Budget::FairColumns() const {
  return one_column_ ? 1
                     : std::clamp(memtable_size_ / kGoodCellBytes, kMinColumns,
                                  kMaxFairColumns);
}

uint64_t Budget::MaxColumnBytes() const {
  // Twice what the fullest column holds under an even load.
  return 4 * Capacity() / FairColumns();
}

uint64_t Budget::Weight(uint64_t file_size) const {
  return std::max(
      RoundUpToPage(file_size),
      std::min(l0_size_ / kManyCells, memtable_size_ / FairColumns() / 2));
}

uint64_t Budget::BaseLevelBytes(size_t families) const {
  return static_cast<uint64_t>(kBaseLevelPerL0 *
                               static_cast<double>(l0_size_)) /
         std::max<size_t>(families, 1);
}

double Budget::GoalHeadroom(uint64_t size) const {
  const auto bytes = static_cast<double>(size);
  return std::clamp(static_cast<double>(memtable_size_), kGoalHeadroom * bytes,
                    bytes / 4);
}

// In multiples of the goal. Memtables count only so far: they may stay
// unflushed for ever, and compaction cannot free them.
double Budget::Headroom(uint64_t size, uint64_t l0_bytes,
                        uint64_t unflushed) const {
  const uint64_t used =
      l0_bytes + std::min({unflushed, 2 * memtable_size_, size / 3});
  return (static_cast<double>(size) - static_cast<double>(used)) /
         GoalHeadroom(size);
}

double Budget::Urgency(uint64_t l0_bytes, uint64_t unflushed) const {
  return 2 - Headroom(l0_size_, l0_bytes, unflushed) / kCompactWithin;
}

std::optional<double> Budget::Throttle(uint64_t l0_bytes,
                                       uint64_t unflushed) const {
  const double headroom = Headroom(Capacity(), l0_bytes, unflushed);
  if (headroom >= kThrottleWithin) {
    return std::nullopt;
  }
  // Flat near the goal, where rows and columns come and go, and steep near
  // full.
  return std::max(std::sqrt(std::max(headroom, 0.0)), kMinThrottle);
}

DrainMeter::DrainMeter(uint64_t window_bytes)
    : window_(static_cast<double>(window_bytes)),
      bytes_(kFirstDrainWeight * window_),
      seconds_(bytes_ / kFirstDrainRate) {}

void DrainMeter::SetBusy(uint64_t now, bool busy) {
  if (busy_since_ && now > *busy_since_) {
    seconds_ += static_cast<double>(now - *busy_since_) / 1e6;
  }
  busy_since_ = busy ? std::optional(now) : std::nullopt;
}

void DrainMeter::Drained(uint64_t bytes) {
  const double kept = window_ / (window_ + static_cast<double>(bytes));
  bytes_ = (bytes_ + static_cast<double>(bytes)) * kept;
  seconds_ *= kept;
}

}  // namespace ROCKSDB_NAMESPACE::shale
