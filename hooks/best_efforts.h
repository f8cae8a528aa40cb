// Which L0 files best-efforts recovery may do without.
//
// Stock drops the newest L0 files if they are missing, and so goes back to an
// earlier point in time. Under a matrix that holds only for whole rows, of
// which no column has been compacted. Anything else would keep part of a flush.

#pragma once

#include <cstdint>
#include <map>
#include <unordered_set>

#include "db/version_edit.h"

namespace ROCKSDB_NAMESPACE::shale {

class RowLedger {
 public:
  // Takes every edit of one column family, from the start of the MANIFEST.
  void Apply(const VersionEdit& edit);

  // Whether the L0 files with these numbers are the newest rows, and whole.
  bool MayLose(const std::unordered_set<uint64_t>& missing) const;

 private:
  std::map<uint64_t, uint64_t> rows_;  // Of the files in L0, by number.
  uint64_t newest_drained_ = 0;        // It may have data in deeper levels.
};

}  // namespace ROCKSDB_NAMESPACE::shale
