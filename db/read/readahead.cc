// How a scan starts to read ahead in an SST. RocksDB ramps up file by file, and
// most of a stock tree is in one level. Below a matrix a scan may be split
// evenly between two, and would pay for the ramp twice.

#include <algorithm>

#include "shale/hooks/reads.h"

namespace ROCKSDB_NAMESPACE::shale {

uint64_t ReadsBeforeReadahead(const ImmutableOptions& ioptions,
                              uint64_t configured) {
  return ioptions.shale_matrix == nullptr ? configured
                                          : configured - configured / 2;
}

// Reading less than a block ahead saves no read. The next may be a bit longer.
size_t FirstReadahead(const ImmutableOptions& ioptions, size_t configured,
                      size_t most, size_t block) {
  return ioptions.shale_matrix == nullptr
             ? configured
             : std::max(configured, std::min(block + block / 16, most));
}

}  // namespace ROCKSDB_NAMESPACE::shale
