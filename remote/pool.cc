#include "shale/remote/pool.h"

#include <algorithm>
#include <cstring>

#include "shale/remote/system.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

bool HasWord(const char* data, size_t size, uint64_t word) {
  using Pair = uint64_t __attribute__((vector_size(16)));
  const Pair needle = {word, word};
  decltype(Pair() == needle) found = {};
  size_t at = 0;
#pragma GCC unroll 8
  for (; at + sizeof(Pair) <= size; at += sizeof(Pair)) {
    Pair pair;
    memcpy(&pair, data + at, sizeof(pair));
    found |= pair == needle;
  }
  return (found[0] | found[1]) != 0 ||
         (at < size && memcmp(data + at, &word, kWordSize) == 0);
}

}  // namespace

// ThreadSanitizer would keep a clock for every word.
__attribute__((no_sanitize("thread"))) void FillWithMagic(char* slot,
                                                          size_t size,
                                                          uint64_t magic) {
  auto* words = reinterpret_cast<uint64_t*>(slot);
  for (size_t i = size / kWordSize; i > 0; --i) {
    // Release keeps the stores in order, and after the zeroing of the tag.
    __atomic_store_n(&words[i - 1], magic, __ATOMIC_RELEASE);
  }
}

Span CheckableSpan(Span wanted, uint64_t unit_length) {
  return {
      static_cast<uint32_t>(RoundDown(wanted.begin, kWordSize)),
      static_cast<uint32_t>(std::min(RoundUp(wanted.end, kWordSize) + kWordSize,
                                     RoundUp(unit_length, kWordSize)))};
}

PageSet FindMagicPages(const char* copy, Span wanted, uint64_t unit_length,
                       uint64_t magic) {
  const Span span = CheckableSpan(wanted, unit_length);
  const uint64_t last_page = (wanted.end - 1) / kPageSize;
  PageSet pages;
  for (uint64_t page = wanted.begin / kPageSize; page <= last_page; ++page) {
    const uint64_t begin = std::max<uint64_t>(span.begin, page * kPageSize);
    const uint64_t end =
        std::min<uint64_t>(span.end, (page + 1) * kPageSize + kWordSize);
    pages[page] = HasWord(copy + (begin - span.begin), end - begin, magic);
  }
  const bool ends_unguarded = span.end == RoundUp(wanted.end, kWordSize);
  if (ends_unguarded && copy[span.size() - 1] == reinterpret_cast<const char*>(
                                                     &magic)[kWordSize - 1]) {
    pages[last_page] = true;
  }
  return pages;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
