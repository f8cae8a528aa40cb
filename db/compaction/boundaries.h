// Where rows are cut. Boundaries affect speed and never correctness.
//
// A column should take a fair share of the writes, so that its cells are of a
// good size, and cover a fair share of the base level, so that its compaction
// is bounded. Boundaries are only added and removed, never moved: a cell then
// lies within one column, or covers whole columns.

#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "rocksdb/comparator.h"

namespace ROCKSDB_NAMESPACE::shale {

// `bytes` of data that start at `key`, a user key without its timestamp.
struct Sample {
  std::string key;
  uint64_t bytes = 0;
};

// Column i holds the keys from starts[i - 1] up to, but not with, starts[i].
class Boundaries {
 public:
  explicit Boundaries(const Comparator* comparator,
                      std::vector<std::string> starts = {})
      : comparator_(comparator), starts_(std::move(starts)) {}

  size_t size() const { return starts_.size() + 1; }
  const std::vector<std::string>& starts() const { return starts_; }
  const Comparator* comparator() const { return comparator_; }

  // Both take user keys without timestamps.
  size_t Find(const Slice& key) const;
  bool Less(const Slice& a, const Slice& b) const {
    return comparator_->CompareWithoutTimestamp(a, false, b, false) < 0;
  }

 private:
  const Comparator* comparator_;
  std::vector<std::string> starts_;
};

// What lies where in the key space. The samples may come in any order.
struct Load {
  size_t fair_columns = 1;  // How many columns share an even load.
  std::vector<Sample> writes;
  std::vector<Sample> cells;
  uint64_t l0_capacity = 1;
  std::vector<Sample> base_files;
  uint64_t base_capacity = 1;
};

// Sample a row about this often for each fair column.
constexpr size_t kSamplesPerColumn = 16;

// Adapt gives no more columns than this.
constexpr size_t kMaxColumns = 1024;

// Splits the columns that carry too much and merges those that carry little.
Boundaries Adapt(const Boundaries& columns, Load load);

// The latest writes. One full row fills it, and it takes several small ones.
class WriteWindow {
 public:
  void Add(const std::vector<Sample>& row, size_t fair_columns);
  std::vector<Sample> samples() const;

 private:
  std::deque<std::vector<Sample>> rows_;
  size_t size_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
