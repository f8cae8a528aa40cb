// Asks for bytes that will be read in a moment. Any address will do.

#pragma once

#include <algorithm>
#include <cstdint>

#include "port/port.h"

namespace ROCKSDB_NAMESPACE::shale {

inline void PrefetchBytes(const char* bytes, uint64_t size) {
  // Further on the CPU has seen the pattern, and fetches ahead by itself.
  constexpr uint64_t kMaxBytes = 4608;
  for (uint64_t at = 0; at < std::min(size, kMaxBytes); at += CACHE_LINE_SIZE) {
    __builtin_prefetch(bytes + at, /*rw=*/0, /*locality=*/2);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
