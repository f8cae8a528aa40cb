#include "shale/db/compaction/stacks.h"

#include <algorithm>
#include <climits>
#include <cmath>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// What a settled family may keep. The deadest column goes first, so each merge
// finds about twice that.
constexpr double kSettledGarbage = 0.26;
constexpr double kFullDiskGarbage = 0.1;
constexpr uint64_t kLeastGarbage = 32 << 10;

// While writes go on it may keep more, so a merge finds more for its bytes.
constexpr double kWritingGarbage = 0.42;

// From this on, a drain that can take its whole stack along does so.
constexpr double kDrainedGarbage = 0.5;

// What a drained byte earns at kMostGarbage, and at least while a merge for
// garbage is unfinished.
constexpr double kMostEarned = 3;
constexpr double kLeastEarned = 0.25;

// A run owes less for each newer one, by a part between these that the column's
// phase picks. So of runs of like size the oldest is taken, which frees the
// most levels.
constexpr double kLeastDiscount = 0.03;
constexpr double kMostDiscount = 0.15;

// Drains do not wait for a merge of more than so many jobs.
constexpr uint64_t kLongMergeJobs = 3;

double Real(uint64_t n) { return static_cast<double>(n); }

// Of the newest `count` runs.
Run Total(const Stack& stack, size_t count) {
  Run sum;
  for (size_t i = 0; i < count; ++i) {
    sum.Add(stack[i]);
  }
  sum.dead += count == stack.size() ? sum.tombstones : 0;
  sum.dead = count < 2 ? 0 : std::min(sum.dead, sum.bytes);
  sum.doubtful = count < 2 ? 0 : std::min(sum.doubtful, sum.bytes - sum.dead);
  return sum;
}

bool HasRoom(const Stack& stack, const StackRules& rules) {
  return stack.empty() || stack.front().level > rules.first_level;
}

// One round of Greedy-Dual, for a merge of at least `least` runs. Returns how
// many it is of. A tree that came with too many is brought down to the limit.
size_t RaiseCredits(const Stack& stack, size_t least, const StackRules& rules,
                    Credits* credits) {
  const auto most =
      static_cast<size_t>(rules.last_level - rules.first_level) + 1;
  size_t count =
      std::max(least, stack.size() + 1 - std::min(most, stack.size()));
  const double discount =
      kLeastDiscount + credits->phase * (kMostDiscount - kLeastDiscount);
  double rise = INFINITY;
  for (size_t i = count - 1; i < stack.size(); ++i) {
    const double price = std::pow(1 - discount, i);
    const double owed =
        Real(stack[i].bytes) * (price - credits->by_level[stack[i].level]);
    if (owed <= rise) {
      rise = owed;
      count = i + 1;
    }
  }
  for (const Run& run : stack) {
    credits->by_level[run.level] += std::max(rise, 0.0) / Real(run.bytes + 1);
  }
  credits->Forget(stack[count - 1].level);
  return count;
}

// A long merge leaves a full stack's newest run out, for drains to merge with.
Merge MergeOf(const Stack& stack, size_t count, Cause cause,
              uint64_t arrival_bytes, const StackRules& rules) {
  const uint64_t bytes = Total(stack, count).bytes;
  const bool spares = count > 2 && cause != Cause::kReads &&
                      !HasRoom(stack, rules) &&
                      bytes / kLongMergeJobs > rules.job_bytes &&
                      stack[0].bytes + arrival_bytes <= rules.job_bytes;
  return {stack[spares ? 1 : 0].level, stack[count - 1].level, cause,
          bytes - (spares ? stack[0].bytes : 0)};
}

// How many runs fit in a drain's job, above the level `busy`.
size_t RunsThatFit(const Stack& stack, const Arrival& arrival, int busy,
                   const StackRules& rules) {
  size_t fit = 0;
  for (uint64_t bytes = arrival.bytes; fit < stack.size(); ++fit) {
    bytes += stack[fit].bytes;
    if (bytes > rules.job_bytes || stack[fit].level >= busy) {
      break;
    }
  }
  return fit;
}

// How many of those it is glad to take along.
size_t RunsWanted(const Stack& stack, size_t fit, const Arrival& arrival,
                  const StackRules& rules) {
  const Run all = Total(stack, stack.size());
  const double dead = Real(all.dead + arrival.replacing);
  const double live = Real(all.bytes + arrival.bytes) - dead -
                      Real(std::min(arrival.repeated, arrival.bytes));
  const bool for_writes =
      arrival.cause == Cause::kBudget || arrival.cause == Cause::kSpace;
  if (arrival.cause == Cause::kReads ||
      (fit == stack.size() && (!for_writes || dead > kDrainedGarbage * live))) {
    return fit;
  }
  size_t tiny = 0;
  while (tiny < fit && stack[tiny].bytes < rules.tiny_run) {
    ++tiny;
  }
  return tiny;
}

// The most runs whose merge their rent has paid for.
size_t RunsPaidFor(const Stack& stack, uint64_t rent) {
  size_t count = stack.size();
  for (; count >= 2; --count) {
    const Run sum = Total(stack, count);
    if (rent / (stack.size() - 1) * (count - 1) >=
        Price(sum.bytes, sum.entries)) {
      break;
    }
  }
  return count;
}

// The merge that frees the most for what it reads, while the family has too
// much.
std::optional<std::pair<size_t, Merge>> MergeForGarbage(
    const std::vector<Stack>& stacks, const StackRules& rules,
    const StackMoment& now) {
  const auto spare = [&](const Run& sum) {
    return Real(sum.dead + (now.idle ? sum.doubtful : 0));
  };
  double dead = 0;
  double live = 0;
  double best = 0;
  std::optional<std::pair<size_t, Merge>> chosen;
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Stack& stack = stacks[i];
    const Run all = Total(stack, stack.size());
    live += std::max(Real(all.bytes) - spare(all), 0.0);
    if (now.columns[i].busy) {
      continue;
    }
    dead += spare(all);
    for (size_t count = 2; count <= stack.size(); ++count) {
      const Run sum = Total(stack, count);
      // The estimates are noisy, so a small merge must be clearly better.
      if (const double gain = spare(sum) / Real(sum.bytes + all.bytes / 4 + 1);
          gain > best) {
        best = gain;
        chosen = {i, MergeOf(stack, count, Cause::kGarbage, 0, rules)};
      }
    }
  }
  const double most = std::clamp(
      Real(now.garbage_room), kFullDiskGarbage * live, kSettledGarbage * live);
  return dead > std::max(most, Real(kLeastGarbage)) ? chosen : std::nullopt;
}

}  // namespace

uint64_t SliceBytes(uint64_t bytes, const StackRules& rules) {
  const double drains =
      Real(rules.drain_bytes) * (rules.last_level - rules.first_level);
  const double growth =
      std::max(1 + drains / Real(bytes + 1), Real(kLeastGrowth));
  return std::max(static_cast<uint64_t>(Real(rules.job_bytes) / growth),
                  rules.job_bytes / kMostGrowth);
}

bool NeedsRoom(const Stack& stack, const Arrival& arrival,
               const StackRules& rules) {
  return !HasRoom(stack, rules) &&
         RunsWanted(stack, RunsThatFit(stack, arrival, INT_MAX, rules), arrival,
                    rules) == 0;
}

std::optional<int> Land(const Stack& stack, const Arrival& arrival,
                        const Merge* merging, const StackRules& rules,
                        Credits* credits) {
  const size_t fit = RunsThatFit(
      stack, arrival, merging != nullptr ? merging->top : INT_MAX, rules);
  size_t count = RunsWanted(stack, fit, arrival, rules);
  if (count == 0 && !HasRoom(stack, rules)) {
    Credits raised = *credits;
    count = merging != nullptr ? 1 : RaiseCredits(stack, 1, rules, &raised);
    if (count > fit) {
      return std::nullopt;
    }
    *credits = std::move(raised);
  }
  const int level = count > 0       ? stack[count - 1].level
                    : stack.empty() ? rules.last_level
                                    : stack[0].level - 1;
  credits->Forget(level);
  return level;
}

std::optional<Merge> MergeForRoom(const Stack& stack, uint64_t arrival_bytes,
                                  const StackRules& rules, Credits* credits) {
  Credits unused = *credits;
  if (stack.size() < 2 ||
      Land(stack, {arrival_bytes}, nullptr, rules, &unused)) {
    return std::nullopt;
  }
  return MergeOf(stack, RaiseCredits(stack, 2, rules, credits), Cause::kBudget,
                 arrival_bytes, rules);
}

std::vector<std::pair<size_t, Merge>> DecideMerges(
    const std::vector<Stack>& stacks, const StackRules& rules,
    const StackMoment& now) {
  std::vector<std::pair<size_t, Merge>> merges;
  if (!now.writing || now.may_spend || Garbage(stacks) > kMostGarbage) {
    if (const auto merge = MergeForGarbage(stacks, rules, now)) {
      merges.push_back(*merge);
    }
  }
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Stack& stack = stacks[i];
    const StackMoment::Column& column = now.columns[i];
    if (column.busy || stack.size() < 2) {
      continue;
    }
    // One with a gap gets its room by a move, when the drain comes.
    const bool full =
        static_cast<int>(stack.size()) > rules.last_level - rules.first_level;
    if (const size_t count = RunsPaidFor(stack, column.read_rent); count >= 2) {
      merges.emplace_back(i, MergeOf(stack, count, Cause::kReads, 0, rules));
    } else if (now.writing && full && column.arriving > 0) {
      Credits unused = *column.credits;
      if (const auto merge =
              MergeForRoom(stack, column.arriving, rules, &unused)) {
        merges.emplace_back(i, *merge);
      }
    }
  }
  return merges;
}

double Garbage(const std::vector<Stack>& stacks) {
  double dead = 0;
  double bytes = 0;
  for (const Stack& stack : stacks) {
    const Run all = Total(stack, stack.size());
    dead += Real(all.dead);
    bytes += Real(all.bytes);
  }
  return dead / std::max(bytes - dead, 1.0);
}

double MergesPerDrain(double garbage, const std::vector<Merge>& under_way,
                      uint64_t horizon_bytes) {
  double for_garbage = kMostEarned * std::max(garbage - kWritingGarbage, 0.0) /
                       (kMostGarbage - kWritingGarbage);
  double for_room = 0;
  for (const Merge& merge : under_way) {
    if (merge.cause == Cause::kBudget) {
      for_room += Real(merge.bytes) / Real(horizon_bytes);
    } else {
      for_garbage = std::max(for_garbage, kLeastEarned);
    }
  }
  return for_garbage + for_room;
}

}  // namespace ROCKSDB_NAMESPACE::shale
