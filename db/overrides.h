// The RocksDB options whose effect the settings change, for the LOG.

#pragma once

#include <vector>

#include "shale/db/settings.h"

namespace ROCKSDB_NAMESPACE::shale {

// Each is "option: what changes".
std::vector<const char*> OverriddenOptions(const ParsedSettings& settings);

}  // namespace ROCKSDB_NAMESPACE::shale
