#include "shale/db/direct_buffers.h"

#include "shale/db/instance.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

IoBufferPool::Use BuffersIf(bool direct, const ImmutableOptions& ioptions) {
  // A read-only DB has no timer to trim its pool.
  const bool pooled = direct && ioptions.shale_family != nullptr &&
                      !ioptions.shale_db->read_only;
  return IoBufferPool::Use(pooled ? ioptions.shale_db->io_buffers.get()
                                  : nullptr);
}

}  // namespace

IoBufferPool::Use CompactionBuffers(const ImmutableOptions& ioptions) {
  return BuffersIf(ioptions.use_direct_io_for_flush_and_compaction, ioptions);
}

IoBufferPool::Use ReadBuffers(const ImmutableOptions& ioptions) {
  return BuffersIf(ioptions.use_direct_reads, ioptions);
}

}  // namespace ROCKSDB_NAMESPACE::shale
