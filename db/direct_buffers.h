// Which direct IO goes through huge pages: that of families with a matrix. Each
// result has effect on this thread for as long as it lives.

#pragma once

#include "options/cf_options.h"
#include "shale/env/io_buffer_pool.h"

namespace ROCKSDB_NAMESPACE::shale {

IoBufferPool::Use CompactionBuffers(const ImmutableOptions& ioptions);

// For a block of an SST, and what is read ahead with it.
IoBufferPool::Use ReadBuffers(const ImmutableOptions& ioptions);

}  // namespace ROCKSDB_NAMESPACE::shale
