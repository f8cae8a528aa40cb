// How rows show in epoch numbers, which is all that the MANIFEST knows of them.
//
// Each cell needs its own epoch, and a flush must take them all under the DB
// mutex, before it knows how many. So it takes a whole odd-numbered block.
// Other files follow in the even block after it.

#pragma once

#include <cstdint>

#include "shale/db/compaction/boundaries.h"

namespace ROCKSDB_NAMESPACE::shale {

constexpr uint64_t kEpochsPerRow = 4096;
static_assert(kEpochsPerRow >= kMaxColumns);

// The first epoch of the next row, where `next` is the first unused epoch.
constexpr uint64_t NextRowEpoch(uint64_t next) {
  return ((next + kEpochsPerRow - 1) / kEpochsPerRow | 1) * kEpochsPerRow;
}

constexpr bool IsInRow(uint64_t epoch) {
  return epoch / kEpochsPerRow % 2 == 1;
}

// The same for all cells of a row. Any other file is a row of its own.
constexpr uint64_t RowOf(uint64_t epoch) {
  return IsInRow(epoch) ? epoch - epoch % kEpochsPerRow : epoch;
}

}  // namespace ROCKSDB_NAMESPACE::shale
