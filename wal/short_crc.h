// CRC32C for the few hundred bytes of a WAL record.

#pragma once

#include <cstddef>
#include <cstdint>

#include "util/coding.h"
#include "util/crc32c.h"

#if defined(__SSE4_2__) && defined(__x86_64__)
#include <nmmintrin.h>
#endif

namespace ROCKSDB_NAMESPACE::shale {

// As crc32c::Extend. That one branches on its input's alignment, which on a
// short input costs more than the sum itself.
inline uint32_t ExtendShortCrc(uint32_t crc, const char* data, size_t size) {
#if defined(__SSE4_2__) && defined(__x86_64__)
  constexpr size_t kMaxShort = 512;
  if (size <= kMaxShort) {
    uint64_t sum = ~crc;
    for (; size >= sizeof(sum); size -= sizeof(sum), data += sizeof(sum)) {
      sum = _mm_crc32_u64(sum, DecodeFixed64(data));
    }
    crc = static_cast<uint32_t>(sum);
    for (; size > 0; --size, ++data) {
      crc = _mm_crc32_u8(crc, static_cast<uint8_t>(*data));
    }
    return ~crc;
  }
#endif
  return crc32c::Extend(crc, data, size);
}

}  // namespace ROCKSDB_NAMESPACE::shale
