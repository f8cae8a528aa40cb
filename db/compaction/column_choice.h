// Which cells a column compaction takes, as pure functions of L0.
// `l0` is always newest first, as RocksDB keeps it.

#pragma once

#include <vector>

#include "db/version_edit.h"
#include "shale/db/compaction/census.h"
#include "shale/table/key_order.h"

namespace ROCKSDB_NAMESPACE::shale {

// The files at `positions` with every older file that overlaps them: the one
// rule that keeps reads right. Then only the oldest `max_bytes` of those, which
// still obey it, and at least one file. Empty if a compaction has any of them.
std::vector<FileMetaData*> ChooseCells(const KeyOrder& order,
                                       const std::vector<FileMetaData*>& l0,
                                       const std::vector<size_t>& positions,
                                       uint64_t max_bytes);

// The same for a column, in time that follows its depth and not all of L0.
// `max_wide_bytes` holds in place of `max_bytes` if the files tie all columns.
std::vector<FileMetaData*> ChooseColumn(const KeyOrder& order,
                                        const std::vector<FileMetaData*>& l0,
                                        const Census& census, const Move& move,
                                        uint64_t max_bytes,
                                        uint64_t max_wide_bytes);

// How many of `spare` threads a job with so much input should be split among.
// At least one.
int ChooseThreads(uint64_t input_bytes, uint64_t target_file_size, int spare);

}  // namespace ROCKSDB_NAMESPACE::shale
