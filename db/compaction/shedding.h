// A compaction holds its Version, and with it all of L0 as it was. The cells
// that drain meanwhile would keep their room in the budget until it ends.

#pragma once

#include <vector>

#include "db/version_set.h"

namespace ROCKSDB_NAMESPACE::shale {

// A friend of the Version and its set.
struct Shedding {
  // Takes all but their own inputs out of the L0 of the Version that `jobs`
  // share. Returns false, and does nothing, if anyone else holds that Version:
  // a reader or a fold would look at the rest. REQUIRES: the DB mutex.
  static bool Shed(const std::vector<Compaction*>& jobs);
};

}  // namespace ROCKSDB_NAMESPACE::shale
