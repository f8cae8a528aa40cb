// What a family should compact next, as a pure function of counts.
//
// Keeping a column in L0 costs rent: the time that reads lose to it, and the
// space of what is dead in it or under it. Draining it has a price. It is
// drained when the rent has come to the price, which costs at most twice what
// the best choice in hindsight would have.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// One column. A wide file, which is a row left uncut over several columns, is
// divided among them.
struct ColumnHoldings {
  uint64_t bytes = 0;
  uint64_t entries = 0;
  uint64_t wide_bytes = 0;
  uint64_t weight = 0;  // Against the budget; 0 for a column without files.

  // Files too small to be worth keeping, and those that are not cells.
  uint64_t loose_files = 0;
  uint64_t loose_bytes = 0;
  uint64_t plain_files = 0;

  // What a drain will free, in L0 and below it, and what it may at best.
  uint64_t dead_bytes = 0;
  uint64_t spare_bytes = 0;
  uint64_t replacing_bytes = 0;  // Below it, by its puts and its tombstones.
  uint64_t repeated_bytes = 0;   // Of its own, that a drain will not write.

  // What a drain rewrites; under stacks, one that is not for the budget.
  uint64_t base_bytes = 0;
  uint64_t base_entries = 0;
};

// Neighbours in L0, each a whole row, that may be folded into one.
struct LooseRows {
  size_t position = 0;          // Of the first, which is the newest.
  std::vector<uint64_t> sizes;  // As cells. Empty if there are none.
  size_t columns = 1;           // How many they cover together.
  // Of `sizes`, the first that is wide and from a flush. A cut needs its
  // epochs.
  size_t first_wide = SIZE_MAX;
};

// All that follows from one Version and the family's options.
struct Holdings {
  std::vector<ColumnHoldings> columns;
  uint64_t rows = 0;
  uint64_t l0_bytes = 0;
  LooseRows top;     // The newest files of L0.
  LooseRows buried;  // Wide ones under newer cells.

  uint64_t base_bytes = 0;
  uint64_t deeper_bytes = 0;  // In the levels that the base level drains into.
  uint64_t base_hides = 0;    // Of those, by its tombstones.
  uint64_t base_may_replace = 0;  // And by its other entries, at most.

  uint64_t live_bytes = 0;   // In all levels.
  uint64_t waste_bytes = 0;  // The columns' replacing and repeated bytes.

  bool open_ended = false;           // L0 has no fixed budget.
  uint64_t trigger = 4;              // level0_file_num_compaction_trigger.
  uint64_t level_base = UINT64_MAX;  // max_bytes_for_level_base.
  uint64_t min_cell = 0;
  uint64_t max_fold = UINT64_MAX;
};

// What changes while a Version stands.
struct Moment {
  // A file of it is marked, or has expired.
  enum class Due : uint8_t { kNo, kCell, kWideFile };
  struct Column {
    uint64_t read_rent = 0;  // In nanoseconds.
    Due due = Due::kNo;
    bool busy = false;
  };
  std::vector<Column> columns;

  // The budget, less what quotas and other DBs take, wants this family to give.
  bool over_budget = false;
  bool nearly_full = false;
  bool writing = true;
  bool idle = false;
  bool may_fold = true;

  // The dead bytes that the disk has room for.
  uint64_t garbage_room = UINT64_MAX;

  // The part of base_may_replace that it does replace.
  double base_overwrites = 1;
};

enum class Cause : uint8_t {
  kBudget,
  kDue,
  kReads,
  kGarbage,
  kLooseFiles,
  kIdleness,
  kSpace,
};
constexpr size_t kNumCauses = 7;

struct Move {
  enum class Kind : uint8_t {
    kDrain,  // A column leaves L0.
    kFold,   // Loose rows become one, within L0.
    kSink,   // A file of the base level goes to the next.
    kMerge,  // A slice of a stack's runs becomes one.
    kLower,  // A run moves down into a gap of its stack.
  };
  Kind kind = Kind::kDrain;
  Cause cause = Cause::kBudget;

  size_t column = 0;
  bool with_wide = false;  // Also the wide files over its cells.

  size_t position = 0;
  size_t files = 0;
  bool cut = false;  // At the columns.
};

// The time that a job takes, or that of draining `column`, in nanoseconds.
uint64_t Price(uint64_t bytes, uint64_t entries);
uint64_t Price(const ColumnHoldings& column);

// What reads must have lost to `column` for it to drain.
uint64_t RentToDrain(const Holdings& held, const ColumnHoldings& column,
                     bool writing);

// Best first. Empty if there is nothing to do.
std::vector<Move> Decide(const Holdings& held, const Moment& now);

}  // namespace ROCKSDB_NAMESPACE::shale
