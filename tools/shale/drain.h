// shale drain: makes a closed DB a plain RocksDB directory.

#pragma once

#include "shale/tools/shale/status.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

// `copied` is what came in from each tier. A plain DB is left as it is.
Status Drain(const Target& target, const Progress& progress,
             AmountByTier* copied);

}  // namespace ROCKSDB_NAMESPACE::shale::admin
