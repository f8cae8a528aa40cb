#include "shale/db/direct_buffers.h"

#include "shale/db/instance.h"

namespace ROCKSDB_NAMESPACE::shale {

DirectBuffers::DirectBuffers(const ImmutableOptions& ioptions)
    : use_(ioptions.shale_family != nullptr &&
                   ioptions.use_direct_io_for_flush_and_compaction
               ? ioptions.shale_db->io_buffers.get()
               : nullptr) {}

}  // namespace ROCKSDB_NAMESPACE::shale
