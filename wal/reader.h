// What a file needs because a link stands in for it.

#pragma once

#include <memory>
#include <string>

#include "rocksdb/file_system.h"
#include "shale/env/tier_link.h"

namespace ROCKSDB_NAMESPACE::shale {

// Makes the link at `path` durable with the first sync of `file`. On btrfs
// RocksDB skips its own directory sync, and counts on the file's.
std::unique_ptr<FSWritableFile> SyncingItsLink(
    const std::string& path, std::unique_ptr<FSWritableFile> file);

// The same for a WAL, for which a failed sync is never something to resume
// from.
std::unique_ptr<FSWritableFile> NewWalWriter(
    const std::string& path, std::unique_ptr<FSWritableFile> file);

// Whether NewWalWriter made it. `file` may be null.
bool IsWalWriter(const FSWritableFile* file);

// Reads the WAL behind `link` as far as its log goes, and follows it if it
// spills. A secondary would otherwise wait at the end of the old file, and skip
// the rest.
IOStatus NewWalFollower(const TierLink& link,
                        std::unique_ptr<FSSequentialFile>* file);

}  // namespace ROCKSDB_NAMESPACE::shale
