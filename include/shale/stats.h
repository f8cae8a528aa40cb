// The property "shale.stats" as numbers. docs/settings.md lists them.

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "rocksdb/db.h"

namespace ROCKSDB_NAMESPACE::shale {

// Empty for a DB that was opened without settings.
std::map<std::string, uint64_t> GetStats(DB* db);

}  // namespace ROCKSDB_NAMESPACE::shale
