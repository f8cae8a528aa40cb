// When the runs under a column merge, as pure functions of counts.
//
//   L0   [cell][cell]   [cell]
//   L4   [ run ]
//   L5   [ run ]        [ run ]
//   L6   [   run   ]    [   run   ]
//
// A drain writes a new run on top, and a full stack merges its newest few.
// Which few is decided by Greedy-Dual (Mathieu, Rajaraman, Young and Yousefi,
// "Competitive Data-Structure Dynamization"). Each run has a credit. All rise
// alike until one has come to its run's size; that run merges with all newer
// ones. With k runs, this writes at most k times what the best schedule would.

#pragma once

#include <map>
#include <optional>

#include "shale/db/compaction/rent.h"

namespace ROCKSDB_NAMESPACE::shale {

struct Run {
  void Add(const Run& more, uint64_t parts = 1) {
    bytes += more.bytes / parts;
    entries += more.entries / parts;
    dead += more.dead / parts;
    doubtful += more.doubtful / parts;
    tombstones += more.tombstones / parts;
  }

  int level = 0;
  uint64_t bytes = 0;
  uint64_t entries = 0;
  uint64_t dead = 0;        // What newer runs replace or delete.
  uint64_t doubtful = 0;    // What they may, where nothing tells.
  uint64_t tombstones = 0;  // Their bytes; they go only with the oldest run.
  size_t first_file = 0;    // Positions in its level.
  size_t last_file = 0;
};

using Stack = std::vector<Run>;  // Newest first.

struct StackRules {
  // The levels that a stack may use.
  int first_level = 1;
  int last_level = 6;
  uint64_t job_bytes = UINT64_MAX;  // The most input of one job.
  uint64_t tiny_run = 0;            // A run under this is not worth its file.
  uint64_t drain_bytes = 0;  // What a drain for the budget usually brings.
};

// A stack grows to between so many times its oldest run.
constexpr uint64_t kLeastGrowth = 4;
constexpr uint64_t kMostGrowth = 16;

// How much of a stack's oldest run, of `bytes`, a slice has. With the newer
// runs that it will get, it still fits in a job.
uint64_t SliceBytes(uint64_t bytes, const StackRules& rules);

// What a column remembers.
struct Credits {
  // The runs down to `level` are written anew.
  void Forget(int level) {
    by_level.erase(by_level.begin(), by_level.upper_bound(level));
  }

  std::map<int, double> by_level;  // As parts of the runs' sizes.
  // From 0 to 1. It skews the prices, so that like columns come to their large
  // merges apart.
  double phase = 0;
};

// The runs from the level `top` down to `into` become one there, slice by
// slice.
struct Merge {
  int top = 0;
  int into = 0;
  Cause cause = Cause::kBudget;  // That one is for want of room.
  uint64_t bytes = 0;
};

// The cells of a drain.
struct Arrival {
  uint64_t bytes = 0;
  uint64_t replacing = 0;  // About so much of the stack.
  Cause cause = Cause::kBudget;
  uint64_t repeated = 0;  // Of its bytes, those that it will not write.
};

// Whether the drain would be a run of its own, if a level were free for it.
bool NeedsRoom(const Stack& stack, const Arrival& arrival,
               const StackRules& rules);

// The level that a drain writes to, with any runs down to there. Nothing if it
// must wait for a merge. `merging` is the one under way in `stack`, if any.
// `*credits` become what they will be once the drain has started.
std::optional<int> Land(const Stack& stack, const Arrival& arrival,
                        const Merge* merging, const StackRules& rules,
                        Credits* credits);

// The merge that a full stack needs ahead of a drain of `arrival_bytes`.
// Nothing if it has room, or the drain can do the merge within its own job.
std::optional<Merge> MergeForRoom(const Stack& stack, uint64_t arrival_bytes,
                                  const StackRules& rules, Credits* credits);

// What changes while a Version stands.
struct StackMoment {
  struct Column {
    bool busy = false;       // A merge or a job is changing it.
    uint64_t read_rent = 0;  // Nanoseconds, in all but the oldest run.
    uint64_t arriving = 0;   // What it will drain, if that is soon.
    const Credits* credits = nullptr;
  };
  std::vector<Column> columns;
  bool writing = true;  // Otherwise there is time for all that is owed.
  bool idle = false;
  bool may_spend = false;  // Drains have earned more than merges have taken.
  uint64_t garbage_room = UINT64_MAX;  // What the disk has room for.
};

// The merges to begin, by column, best first.
std::vector<std::pair<size_t, Merge>> DecideMerges(
    const std::vector<Stack>& stacks, const StackRules& rules,
    const StackMoment& now);

// Dead bytes for each live one.
double Garbage(const std::vector<Stack>& stacks);

// Past this, merges for garbage wait for nothing but drains.
constexpr double kMostGarbage = 0.66;

// The bytes of merging that each drained byte earns. It rises with what is
// owed, so writers pay an even price and not that of the merge at hand.
double MergesPerDrain(double garbage, const std::vector<Merge>& under_way,
                      uint64_t horizon_bytes);

}  // namespace ROCKSDB_NAMESPACE::shale
