// Reads, with pread, a cell that is not mapped.
//
// There may be tens of thousands of them, each with an open table reader. So
// they share a cache of descriptors, and a file whose descriptor was evicted is
// opened again. That cannot fail for want of the file while its own DB reads
// it. A follower's read can, as it does in stock with a limited max_open_files.

#pragma once

#include <memory>
#include <string>

#include "rocksdb/cache.h"
#include "rocksdb/file_system.h"

namespace ROCKSDB_NAMESPACE::shale {

// The process's cache has an eighth of RLIMIT_NOFILE. A DB that limits its open
// files gets one within that limit, and a follower a larger one.
std::shared_ptr<Cache> DescriptorCacheFor(size_t open_files, bool read_only);

IOStatus NewUnmappedFile(const std::string& path, bool direct,
                         std::shared_ptr<Cache> descriptors,
                         std::unique_ptr<FSRandomAccessFile>* file);

}  // namespace ROCKSDB_NAMESPACE::shale
