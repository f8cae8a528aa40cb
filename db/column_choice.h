// Which cells a column compaction takes, as pure functions of L0.
// `l0` is always newest first, as RocksDB keeps it.

#pragma once

#include <vector>

#include "db/version_edit.h"
#include "shale/db/budget.h"
#include "shale/nvm_l0/columns.h"
#include "shale/table/key_order.h"

namespace ROCKSDB_NAMESPACE::shale {

// A file belongs to the column of its first key.
struct ColumnCells {
  size_t column = 0;
  uint64_t weight = 0;
  std::vector<size_t> positions;  // In `l0`, ascending.
};

// The columns with files that no compaction has, fullest first.
std::vector<ColumnCells> RankColumns(const KeyOrder& order,
                                     const Columns& columns,
                                     const Budget& budget,
                                     const std::vector<FileMetaData*>& l0);

// The files at `positions` with every older file that overlaps them: the one
// rule that keeps reads right. Then only the oldest `max_bytes` of those, which
// still obey it, and at least one file. Empty if a compaction has any of them.
std::vector<FileMetaData*> ChooseCells(const KeyOrder& order,
                                       const std::vector<FileMetaData*>& l0,
                                       const std::vector<size_t>& positions,
                                       uint64_t max_bytes);

// How many of `spare` threads a job with so much input should be split among.
// At least one.
int ChooseThreads(uint64_t input_bytes, uint64_t target_file_size, int spare);

}  // namespace ROCKSDB_NAMESPACE::shale
