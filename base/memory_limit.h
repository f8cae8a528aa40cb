// How much memory the process has, and may have.

#pragma once

#include <cstdint>
#include <string>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// The lowest limit of its cgroup and those above it, in version 1 or 2, or
// UINT64_MAX. `root` is where /proc and /sys are.
uint64_t CgroupMemoryLimit(const std::string& root = "");

// What is resident, and backed by no file.
uint64_t AnonymousMemory();

}  // namespace ROCKSDB_NAMESPACE::shale
