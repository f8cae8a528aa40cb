// What one Version of a family holds, by column.
//
// It is taken while the Version is built, without the DB mutex. Whatever runs
// under the mutex reads its sums, and never walks L0.

#pragma once

#include <memory>
#include <vector>

#include "shale/db/compaction/boundaries.h"
#include "shale/db/compaction/rent.h"
#include "shale/db/compaction/stack_census.h"
#include "shale/db/flush/cell_sizes.h"
#include "shale/table/key_order.h"

namespace ROCKSDB_NAMESPACE {

class VersionStorageInfo;
struct FileMetaData;
struct ImmutableOptions;
struct MutableCFOptions;

namespace shale {

struct Census {
  // A file of L0.
  struct File {
    uint32_t first_column = 0;
    uint32_t last_column = 0;
    bool wide = false;
    // The part of its size that it would take, once compacted.
    float live = 1;
  };

  struct Column {
    std::vector<uint32_t> positions;  // Of all files that overlap it.
    uint64_t cell_bytes = 0;          // Of those that start in it.
  };

  // `columns` may be null if L0 is empty.
  static Census Take(const VersionStorageInfo& version, const KeyOrder& order,
                     std::shared_ptr<const Boundaries> columns,
                     std::shared_ptr<const StackCensus> stacks,
                     const CellSizes& sizes, const ImmutableOptions& ioptions,
                     const MutableCFOptions& options);

  std::shared_ptr<const Boundaries> boundaries;
  std::shared_ptr<const StackCensus> stacks;  // Null in a leveled tree.
  std::vector<File> files;
  std::vector<Column> columns;
  Holdings held;

  uint64_t compensated_bytes = 0;  // Of L0, with what its deletions will free.
  uint64_t largest_row = 0;
  uint64_t guide_bytes = 0;
  uint64_t mapped_cells = 0;
  uint64_t mapped_bytes = 0;
  uint64_t packed_bytes = 0;  // Those, as a deeper level would store them.

  // Estimates for the whole tree, once L0 is compacted. They take the base
  // level to replace nothing deeper.
  double keys = 0;
  double live_bytes = 0;
  double replaceable_keys = 0;  // Those of `held.base_may_replace`.
};

// The columns of a family that has just opened. Cells and base files were cut
// at the old boundaries, so each shows as a gap that no such file crosses.
Boundaries RecoverBoundaries(const VersionStorageInfo& version,
                             const KeyOrder& order, bool stacks);

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
