// When a scan starts to read ahead in an SST.

#pragma once

#include <cstdint>

#include "options/cf_options.h"

namespace ROCKSDB_NAMESPACE::shale {

// RocksDB counts sequential reads file by file, and most of a stock tree is in
// one level. Below a matrix a scan may be split evenly between two, and would
// take twice as many single reads before either file is read ahead.
inline uint64_t ReadsBeforeReadahead(const ImmutableOptions& ioptions,
                                     uint64_t configured) {
  return ioptions.shale_family == nullptr ? configured
                                          : configured - configured / 2;
}

}  // namespace ROCKSDB_NAMESPACE::shale
