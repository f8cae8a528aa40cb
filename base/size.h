// Sizes as people write them, in a DB's settings and in the server's flags.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// "512M", "1.5 GiB" or "8g"; every unit is a power of 1024.
std::optional<uint64_t> ParseSize(const std::string& text);

}  // namespace ROCKSDB_NAMESPACE::shale
