// Which units deserve the pool. No clock, lock or IO.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shale/remote/server/frame_allocator.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// What a unit's heat is multiplied by before a period's accesses are added. It
// falls with traffic rather than time, so that a quiet server still gathers
// enough samples and an idle one forgets nothing.
float HeatDecay(uint64_t accesses_in_period, uint64_t frames);

struct RankedUnit {
  float heat = 0;
  uint32_t size_class = 0;
  std::optional<uint32_t> granule;  // Its slot, if it is resident.
};

// Both lists name units by their index in the input.
struct Plan {
  struct Load {
    size_t unit;
    uint32_t granule;
  };
  std::vector<size_t> evictions;
  std::vector<Load> loads;
};

// Places up to `max_loads` units, hottest per byte first, in free slots or in
// those of clearly colder units. `units` must include every slot in use, and
// the allocator is left as if the plan had been carried out.
Plan PlanResidency(const std::vector<RankedUnit>& units, size_t max_loads,
                   FrameAllocator* allocator);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
