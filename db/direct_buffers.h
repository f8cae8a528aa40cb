#pragma once

#include "options/cf_options.h"
#include "shale/env/io_buffer_pool.h"

namespace ROCKSDB_NAMESPACE::shale {

// While it lives, this thread's large buffers are on huge pages, if it compacts
// a family with a matrix by direct IO.
class DirectBuffers {
 public:
  explicit DirectBuffers(const ImmutableOptions& ioptions);

 private:
  const IoBufferPool::Use use_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
