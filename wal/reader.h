// Reads WALs, mapped or not, in any process.

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "rocksdb/file_system.h"
#include "rocksdb/types.h"

namespace ROCKSDB_NAMESPACE::shale {

bool IsWalName(const std::string& path);

// The sequence number that the WAL at `path` begins with, or 0 if it is empty.
// Nothing if it is encrypted, compressed or unreadable.
std::optional<SequenceNumber> FirstSequence(const std::string& path);

// NotSupported if a WAL in the namespace `dir` has a newer format. Without
// paranoid_checks, recovery would pass over it and then delete it.
IOStatus CheckWalFormats(const std::string& dir);

// Reads the WAL that `path` links to as far as its log goes, and follows it if
// it spills. A secondary would otherwise wait at the end of the old file, and
// skip the rest.
IOStatus NewWalFollower(const std::string& path, const std::string& target,
                        std::unique_ptr<FSSequentialFile>* file);

}  // namespace ROCKSDB_NAMESPACE::shale
