// Tests one key against the filters of a whole column.

#pragma once

#include <vector>

#include "shale/table/row_format.h"

namespace ROCKSDB_NAMESPACE::shale {

struct Filter {
  // They match every key, and none.
  static Filter Everything();
  static Filter Nothing();

  const char* bits;
  uint32_t blocks;
};

// Appends the numbers of the filters that may have `key`. With `use_vectors` it
// takes AVX2 if this CPU has it.
void ProbeFilters(const std::vector<Filter>& filters, const FilterKey& key,
                  bool use_vectors, std::vector<uint32_t>* matches);

}  // namespace ROCKSDB_NAMESPACE::shale
