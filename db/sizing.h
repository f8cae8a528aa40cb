// What a DB's settings and its device make of l0_size and max_runs.

#pragma once

#include "shale/db/flush/cell_sizes.h"

namespace ROCKSDB_NAMESPACE::shale {

class Instance;
struct ParsedSettings;

struct Sizing {
  Medium medium = Medium::kMemory;
  uint64_t l0_size = 0;  // Vast where there is no fixed budget.
  bool shared = false;   // Shale chose it, for all such DBs together.
  uint64_t max_runs = UINT64_MAX;
};

Sizing SizingOf(const Instance& db, const ParsedSettings& settings);

}  // namespace ROCKSDB_NAMESPACE::shale
