// What a process holds, as its operator would see it from outside.

#pragma once

#include <cstdint>
#include <string>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::field {

// The blocks below `dir`, without info LOGs. A file with several names counts
// once, and a symbolic link counts as itself.
uint64_t AllocatedBytes(const std::string& dir);

// The entries below `dir` that name a table, links included.
uint64_t TableFiles(const std::string& dir);

// Of this process.
uint64_t Mappings();

}  // namespace ROCKSDB_NAMESPACE::field
