// Reads, with pread, a cell that could not be mapped.
//
// There may be tens of thousands of them, each with an open table reader. So
// they share a cache of descriptors, which takes up to an eighth of
// RLIMIT_NOFILE, and a file whose descriptor was evicted is opened again. That
// cannot fail for want of the file while its own DB reads it. A follower's read
// can, as it does in stock with a limited max_open_files.

#pragma once

#include <memory>
#include <string>

#include "rocksdb/file_system.h"

namespace ROCKSDB_NAMESPACE::shale {

IOStatus NewUnmappedFile(const std::string& path,
                         std::unique_ptr<FSRandomAccessFile>* file);

}  // namespace ROCKSDB_NAMESPACE::shale
