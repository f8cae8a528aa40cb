// How many threads open a column family's tables.
//
// Each takes a stack, and a malloc arena that reserves 64 MiB of addresses for
// good. With stock's few files most of them end before the next begins. With
// hundreds of cells all 16 run at once, and use up a small RLIMIT_AS.

#pragma once

#include <algorithm>

#include "options/cf_options.h"
#include "shale/nvm_l0/address_space.h"

namespace ROCKSDB_NAMESPACE::shale {

inline int OpeningThreads(const ImmutableOptions& ioptions, int wanted) {
  // So the threads take less than a third as much as the mappings may.
  constexpr uint64_t kMappedBytesPerThread = 256 << 20;
  return ioptions.shale_family == nullptr || wanted <= 1
             ? wanted
             : static_cast<int>(std::min<uint64_t>(
                   wanted,
                   1 + AddressSpaceLimit().bytes / kMappedBytesPerThread));
}

}  // namespace ROCKSDB_NAMESPACE::shale
