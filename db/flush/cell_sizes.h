// How large cells are, and so how many there are, as pure functions.

#pragma once

#include <cstddef>
#include <cstdint>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// Where cells are meant to be.
enum class Medium : uint8_t {
  kMemory,
  kDisk,
  kOpenDisk,  // With no fixed budget.
};

// Stock builds each Version from all of its files, under the DB mutex.
constexpr uint64_t kMaxCells = 4096;

constexpr size_t kMaxFairColumns = 64;

// What a family really writes and holds, in bytes.
struct Flow {
  uint64_t row = 0;          // Its typical row.
  uint64_t share = 0;        // Of the budget.
  uint64_t held = 0;         // In L0 and any base level.
  uint64_t target_file = 0;  // target_file_size_base.
  bool stacks = false;
};

class CellSizes {
 public:
  // `ceiling` is the most that L0 may come to, with any DBs that share it.
  CellSizes(uint64_t ceiling, uint64_t floor, Medium medium)
      : ceiling_(ceiling), floor_(floor), medium_(medium) {}

  Medium medium() const { return medium_; }

  // A row is not cut into cells that average less.
  uint64_t MinCell() const;

  // How many columns an even load is cut into.
  size_t FairColumns(const Flow& flow) const;

  // What cells count as against the budget, which so bounds their number too.
  uint64_t Weight(uint64_t bytes, uint64_t cells) const;

  // The typical row after one more. Each counts by its bytes, so tiny flushes
  // between large ones change little.
  static uint64_t TypicalRow(uint64_t typical, uint64_t row);

 private:
  uint64_t ceiling_;
  uint64_t floor_;
  Medium medium_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
