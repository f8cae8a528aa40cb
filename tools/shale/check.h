// shale check: reads every live file of a DB, in whichever tier, and verifies
// its size and checksums. The DB may be open meanwhile.

#pragma once

#include <string>
#include <vector>

#include "shale/tools/shale/status.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

struct CheckResult {
  AmountByTier checked;
  std::vector<std::string> problems;
  // Files in a namespace of a closed DB that nothing links to. They are no
  // damage: the next writable open deletes them.
  std::vector<std::string> orphans;
  Copies copies;
};

Status Check(const Target& target, const Progress& progress,
             CheckResult* result);

}  // namespace ROCKSDB_NAMESPACE::shale::admin
