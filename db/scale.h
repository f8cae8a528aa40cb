// The measures that do not follow from a DB's options. Tests shrink them with
// their memtables; nothing else changes them.

#pragma once

#include <atomic>
#include <cstdint>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

struct Scale {
  static constexpr uint64_t kMinCellBytes = 256 << 10;
  static constexpr uint64_t kIdleMillis = 8000;

  static Scale& OfProcess();

  // A cell costs a file, a link, a mapping and a place in every Version, which
  // is about what it costs to write this much.
  std::atomic<uint64_t> min_cell_bytes{kMinCellBytes};

  // The most input of a job under stacks, or 0 for what follows from the
  // budget.
  std::atomic<uint64_t> job_bytes{0};

  // The memory for guides, or 0 for what follows from the process's.
  std::atomic<uint64_t> guide_bytes{0};

  // A family is idle after so long without writes.
  std::atomic<uint64_t> idle_millis{kIdleMillis};

  // Without upkeep, a DB does nothing but on its Env's threads and the user's.
  std::atomic<bool> upkeep{true};
};

}  // namespace ROCKSDB_NAMESPACE::shale
