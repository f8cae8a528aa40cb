// Paths as people write them, in settings and in flags.

#pragma once

#include <string>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// Puts $HOME for the "~" of "~" or "~/...", which no shell does in quotes or
// after a flag's "=". A directory that really is named "~" comes first.
std::string ExpandHome(const std::string& path);

}  // namespace ROCKSDB_NAMESPACE::shale
