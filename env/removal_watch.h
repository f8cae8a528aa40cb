// Flink and Spark close a DB and then remove its directory, and the last DBs of
// a job are followed by no open that could reclaim them. So a process watches
// the witnesses of the disposable DBs that it has closed: from one thread, and
// once more as it exits. What it may delete is still up to env/disposable.h.

#pragma once

#include <string>

#include "shale/env/shale_file.h"

namespace ROCKSDB_NAMESPACE::shale {

// `file` is the closed DB's. Thread-safe, and does no IO.
void ReclaimOnceRemoved(std::string witness, const ShaleFile& file);

// DBs that close while it is off are not watched.
void SetRemovalWatchForTest(bool on);

}  // namespace ROCKSDB_NAMESPACE::shale
