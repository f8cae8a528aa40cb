// What an SstFileManager allows, which its interface does not tell.

#pragma once

#include "rocksdb/sst_file_manager.h"

namespace ROCKSDB_NAMESPACE::shale {

struct Quota {
  // `manager` may be null.
  explicit Quota(SstFileManager* manager);

  uint64_t limit = 0;     // 0 for none.
  uint64_t used = 0;      // With the buffer that compactions must leave.
  uint64_t reserved = 0;  // For the outputs of running jobs.
};

}  // namespace ROCKSDB_NAMESPACE::shale
