#include "shale/db/compaction/budget.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A sweep of all columns takes twice the budget into the base level, and
// rewrites that level. A narrower one passes more on; a wider one costs space.
constexpr double kBaseLevelPerL0 = 3.5;

// The headroom at which writers match the drain, as a part of the budget.
// It is one memtable between these. With more, a budget of a few memtables
// would drain each row alone, where stock gathers four.
constexpr double kGoalHeadroom = 0.07;
constexpr double kMaxGoalHeadroom = 0.1;
// Under stacks it is this part of that.
constexpr double kStacksHeadroom = 0.5;
// In multiples of that headroom.
constexpr double kCompactWithin = 2.5;
constexpr double kPaceWithin = 2.0;
// Compaction starts earlier by this many fair columns, so that jobs overlap.
constexpr double kColumnsAhead = 1.6;
// Fewer columns do not make it start earlier still.
constexpr size_t kFewColumns = 8;
// Under stacks it starts at this part of the budget. The fuller L0 is, the
// larger and fewer the runs that must be merged.
constexpr double kStacksDrainWithin = 0.08;

// Rows and columns come and go whole, and jobs take uneven times. So down to
// this headroom the rate hardly follows it, and L0 absorbs the difference.
constexpr double kSteepWithin = 0.4;
constexpr double kGentleSlope = 0.25;
// Few jobs at a time drain more slowly than many. A limit close to the measured
// rate would keep them few, and so confirm itself.
constexpr double kMaxThrottle = 1.33;

// The bytes drained over which the past fades, in budgets.
constexpr double kSpeedWindow = 1;
constexpr double kCostWindow = 0.125;
constexpr double kPeakCostWindow = 12;
constexpr double kAmortisedWindow = 1;
// And those over which the base level's growth is foreseen.
constexpr double kForesight = 4;

// A job that overruns by this part of the speed's window met a pause.
constexpr double kPause = 0.2;

// A byte of the base level is read from the disk as well as written to it.
constexpr double kRewriteWork = 1.7;

// The guess before the first column compaction, and its weight in budgets.
constexpr double kFirstDrainRate = 512 << 20;
constexpr double kFirstDrainWeight = 0.05;

}  // namespace

uint64_t Budget::Capacity() const {
  return std::max(l0_size_, 3 * memtable_size_);
}

uint64_t Budget::MaxColumnBytes() const {
  // Twice what the fullest column holds under an even load.
  return 4 * Capacity() / fair_columns_;
}

// Mapped cells are not compressed, so a sweep brings fewer bytes to a level
// that is. Such a level is narrower, until the DB is large: draining costs
// least at the geometric mean of a sweep and the largest level.
uint64_t Budget::BaseLevelBytes(size_t families,
                                const LowerLevels& lower) const {
  const double share = static_cast<double>(l0_size_) /
                       static_cast<double>(std::max<size_t>(families, 1));
  const double stored = share * std::min(lower.compression, 1.0);
  const double cheapest =
      std::sqrt(2 * stored * static_cast<double>(lower.largest_bytes));
  return static_cast<uint64_t>(
      std::clamp(cheapest, kBaseLevelPerL0 * stored, kBaseLevelPerL0 * share));
}

double Budget::GoalHeadroom(uint64_t size) const {
  const auto bytes = static_cast<double>(size);
  return (stacks_ ? kStacksHeadroom : 1) *
         std::clamp(static_cast<double>(memtable_size_), kGoalHeadroom * bytes,
                    kMaxGoalHeadroom * bytes);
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
  const auto size = static_cast<double>(l0_size_);
  const double goal = GoalHeadroom(l0_size_);
  const double for_overlap =
      (kCompactWithin * kGoalHeadroom +
       kColumnsAhead /
           static_cast<double>(std::max(fair_columns_, kFewColumns))) *
      size;
  const double next_row =
      std::min(static_cast<double>(memtable_size_), size / 2);
  const double start =
      stacks_ ? std::max(kStacksDrainWithin * size, next_row / 2)
              : std::max({kCompactWithin * goal, for_overlap, next_row});
  return 2 - Headroom(l0_size_, l0_bytes, unflushed) * goal / start;
}

bool Budget::MustPace(uint64_t l0_bytes, uint64_t unflushed) const {
  return Headroom(Capacity(), l0_bytes, unflushed) < kPaceWithin;
}

double Budget::Throttle(uint64_t l0_bytes, uint64_t unflushed) const {
  const double headroom = Headroom(Capacity(), l0_bytes, unflushed);
  const double gentle =
      1 + kGentleSlope * (std::max(headroom, kSteepWithin) - 1);
  const double steep = std::sqrt(std::clamp(headroom / kSteepWithin, 0.0, 1.0));
  return std::clamp(gentle * steep, kMinThrottle, kMaxThrottle);
}

DrainMeter::DrainMeter(uint64_t l0_size)
    : l0_size_(static_cast<double>(l0_size)),
      work_(kFirstDrainWeight * l0_size_),
      seconds_(work_ / kFirstDrainRate) {}

void DrainMeter::SetBusy(uint64_t now, bool busy) {
  if (busy_since_ && now > *busy_since_) {
    unbooked_seconds_ += static_cast<double>(now - *busy_since_) / 1e6;
  }
  busy_since_ = busy ? std::optional(now) : std::nullopt;
}

// How many times its present size the base level will reach, if later jobs add
// to it as this one did. Overwrites add nothing.
double DrainMeter::ForeseenGrowth(const DrainedColumn& job) const {
  if (job.cells == 0 || job.base == 0 || job.written <= job.rewritten) {
    return 1;
  }
  const auto base = static_cast<double>(job.base);
  const double added = kForesight * l0_size_ *
                       static_cast<double>(job.written - job.rewritten) /
                       static_cast<double>(job.cells);
  const double room = static_cast<double>(job.base_target) - base;
  return 1 + std::clamp(room, 0.0, added) / base;
}

// The time to book for a job. Disks pause for seconds now and then, and going
// by that would hold writers back long after. A second pause within the window
// counts in full, so a disk that has turned slow is believed.
double DrainMeter::TakeSeconds(double work) {
  const double seconds = std::exchange(unbooked_seconds_, 0);
  const double most = seconds_ * (work / work_ + kPause);
  if (seconds <= most) {
    return seconds;
  }
  const double calm = std::exchange(drained_since_pause_, 0);
  return calm >= kSpeedWindow * l0_size_ ? most : seconds;
}

void DrainMeter::Drained(const DrainedColumn& job) {
  const auto drained = static_cast<double>(job.cells);
  const auto kept = [&](double window) {
    return window * l0_size_ / (window * l0_size_ + drained);
  };
  const double rewriting = kRewriteWork * static_cast<double>(job.rewritten);
  const double work = drained + rewriting;
  seconds_ = (seconds_ + TakeSeconds(work)) * kept(kSpeedWindow);
  work_ = (work_ + work) * kept(kSpeedWindow);
  drained_since_pause_ += drained;
  // A small base level may be one file that every column overlaps, but a large
  // one is not. So at most twice a fair column's share of a full one is
  // foreseen.
  const double most =
      kRewriteWork * drained * static_cast<double>(job.base_target) / l0_size_;
  const double foreseen =
      drained +
      std::max(rewriting, std::min(rewriting * ForeseenGrowth(job), most));
  const double window = job.amortised ? kAmortisedWindow : kCostWindow;
  cost_ = (cost_ + foreseen / (window * l0_size_)) * kept(window);
  peak_cost_ = job.amortised
                   ? cost_
                   : std::max(cost_, peak_cost_ * kept(kPeakCostWindow));
}

}  // namespace ROCKSDB_NAMESPACE::shale
