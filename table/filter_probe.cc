#include "shale/table/filter_probe.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace ROCKSDB_NAMESPACE::shale {
namespace {

const char* BlockOf(const Filter& filter, const FilterKey& key) {
  return filter.bits + key.Offset(filter.blocks);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) void ProbeWithAvx2(
    const std::vector<Filter>& filters, const FilterKey& key,
    std::vector<uint32_t>* matches) {
  const __m256i bits =
      _mm256_loadu_si256(reinterpret_cast<const __m256i*>(key.bits().data()));
  for (uint32_t i = 0; i < filters.size(); ++i) {
    const __m256i block = _mm256_loadu_si256(
        reinterpret_cast<const __m256i*>(BlockOf(filters[i], key)));
    if (_mm256_testc_si256(block, bits) != 0) {
      matches->push_back(i);
    }
  }
}
#endif

}  // namespace

Filter Filter::Everything() {
  static constexpr FilterBlock kFull{~0ULL, ~0ULL, ~0ULL, ~0ULL};
  return {reinterpret_cast<const char*>(&kFull), 1};
}

Filter Filter::Nothing() {
  static constexpr FilterBlock kEmpty{};
  return {reinterpret_cast<const char*>(&kEmpty), 1};
}

void ProbeFilters(const std::vector<Filter>& filters, const FilterKey& key,
                  [[maybe_unused]] bool use_vectors,
                  std::vector<uint32_t>* matches) {
  // The probes do not depend on each other, so their cache misses overlap.
  for (const Filter& filter : filters) {
    __builtin_prefetch(BlockOf(filter, key));
  }
#ifdef __x86_64__
  if (use_vectors && __builtin_cpu_supports("avx2")) {
    ProbeWithAvx2(filters, key, matches);
    return;
  }
#endif
  for (uint32_t i = 0; i < filters.size(); ++i) {
    if (key.IsIn(BlockOf(filters[i], key))) {
      matches->push_back(i);
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
