// An nvm_dir: what it is, and how much of it this process uses.

#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "shale/nvm_l0/mapping.h"

namespace ROCKSDB_NAMESPACE::shale {

struct DeviceInfo {
  Persistence persistence = Persistence::kFile;
  std::string volatile_backing;  // As VolatileBacking.
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;
};

// Checks that files can be made and mapped in `dir`, and leaves no trace.
// An error names the cause and the cure. A DB that `has_files` there is not
// refused for what is under the file system, which it may never have been told.
IOStatus ProbeDevice(const std::string& dir, bool allow_volatile,
                     DeviceInfo* info, bool has_files = false);

// The largest number if the file system does not say.
uint64_t FreeBytes(const std::string& dir);

// The bytes that all open DBs of this process keep in `dir`, a canonical path.
std::shared_ptr<std::atomic<uint64_t>> SharedUsage(const std::string& dir);

}  // namespace ROCKSDB_NAMESPACE::shale
