// How a scan starts to read ahead in an SST. RocksDB ramps up file by file, and
// most of a stock tree is in one level. Below a matrix a scan may be split
// evenly between two, and would pay for the ramp twice.

#pragma once

#include <algorithm>
#include <cstdint>

#include "options/cf_options.h"

namespace ROCKSDB_NAMESPACE::shale {

inline uint64_t ReadsBeforeReadahead(const ImmutableOptions& ioptions,
                                     uint64_t configured) {
  return ioptions.shale_family == nullptr ? configured
                                          : configured - configured / 2;
}

// Reading less than a block ahead saves no read. The next may be a bit longer.
inline size_t FirstReadahead(const ImmutableOptions& ioptions,
                             size_t configured, size_t most, size_t block) {
  return ioptions.shale_family == nullptr
             ? configured
             : std::max(configured, std::min(block + block / 16, most));
}

}  // namespace ROCKSDB_NAMESPACE::shale
