// Counts the probes of cells' filters as stock counts those of the user's
// filter policy. A family without one counts nothing.

#pragma once

#include "monitoring/perf_context_imp.h"
#include "monitoring/statistics_impl.h"
#include "rocksdb/table.h"

namespace ROCKSDB_NAMESPACE::shale {

class FilterTickers {
 public:
  FilterTickers() = default;
  FilterTickers(Statistics* statistics, const BlockBasedTableOptions& table)
      : statistics_(statistics),
        on_(table.filter_policy != nullptr),
        whole_keys_(table.whole_key_filtering) {}

  // A Get did without so many cells.
  void Spared(uint64_t cells) const {
    if (!on_ || cells == 0) {
      return;
    }
    if (whole_keys_) {
      RecordTick(statistics_, BLOOM_FILTER_USEFUL, cells);
    } else {
      RecordTick(statistics_, BLOOM_FILTER_PREFIX_CHECKED, cells);
      RecordTick(statistics_, BLOOM_FILTER_PREFIX_USEFUL, cells);
    }
    PERF_COUNTER_ADD(bloom_sst_miss_count, cells);
    PERF_COUNTER_BY_LEVEL_ADD(bloom_filter_useful, cells, 0);
  }

  // A Get searched a cell, and `found` its key there or not.
  void Searched(bool found) const {
    if (!on_) {
      return;
    }
    RecordTick(statistics_, whole_keys_ ? BLOOM_FILTER_FULL_POSITIVE
                                        : BLOOM_FILTER_PREFIX_CHECKED);
    PERF_COUNTER_ADD(bloom_sst_hit_count, 1);
    PERF_COUNTER_BY_LEVEL_ADD(bloom_filter_full_positive, 1, 0);
    if (found) {
      RecordTick(statistics_, whole_keys_ ? BLOOM_FILTER_FULL_TRUE_POSITIVE
                                          : BLOOM_FILTER_PREFIX_TRUE_POSITIVE);
      PERF_COUNTER_BY_LEVEL_ADD(bloom_filter_full_true_positive, 1, 0);
    }
  }

  // A seek asked a column about its prefix.
  void Sought(bool matched) const {
    RecordTick(statistics_, matched ? NON_LAST_LEVEL_SEEK_FILTER_MATCH
                                    : NON_LAST_LEVEL_SEEK_FILTERED);
    PERF_COUNTER_ADD(bloom_sst_hit_count, matched ? 1 : 0);
    PERF_COUNTER_ADD(bloom_sst_miss_count, matched ? 0 : 1);
  }

 private:
  Statistics* statistics_ = nullptr;
  bool on_ = false;
  bool whole_keys_ = true;
};

}  // namespace ROCKSDB_NAMESPACE::shale
