// How iterators read one Version's L0: as a few layers, newest first.
//
// Stock's merging iterator takes a child's range tombstones to hide all that
// later children have in their range, and checks sequence numbers only within
// the child. Any division of L0 by age keeps that true. Usually all of L0 is
// one layer. One ends after a row with tombstones, so that a scan can jump over
// what they hide, and wherever one kind of file meets another.

#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "db/range_tombstone_fragmenter.h"
#include "shale/db/read/l0_index.h"

namespace ROCKSDB_NAMESPACE::shale {

// The cells at the positions from `begin` up to `end`, all mapped or all
// guided.
class CellLayer {
 public:
  struct Part {
    Status status;
    // Neither if the layer has no cell here.
    std::optional<Column> mapped;
    std::optional<GuidedColumn> guided;
    bool overhangs = false;  // Some cell has keys outside the segment.
  };

  CellLayer(const L0Index& index, uint32_t begin, uint32_t end);

  const L0Index& index() const { return index_; }
  bool guided() const { return index_.cell<GuidedCell>(begin_) != nullptr; }
  const Part& part(size_t segment) const;

  // Null if there are none.
  FragmentedRangeTombstoneList* tombstones() const { return tombstones_.get(); }

 private:
  struct LazyPart : Part {
    std::once_flag once;
  };

  void Open(size_t segment, Part* part) const;

  const L0Index& index_;
  const uint32_t begin_;
  const uint32_t end_;
  std::unique_ptr<FragmentedRangeTombstoneList> tombstones_;
  mutable std::vector<LazyPart> parts_;
};

// Files that do not overlap, in key order, for one of stock's level iterators.
struct SortedRun {
  std::vector<FdWithKeyRange> files;
  LevelFilesBrief brief;
};

struct ScanPlan {
  std::deque<std::variant<SortedRun, CellLayer>> layers;
};

std::unique_ptr<ScanPlan> PlanScans(const L0Index& index, bool cells_as_tables);

}  // namespace ROCKSDB_NAMESPACE::shale
