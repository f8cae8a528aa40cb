#include "shale/db/flush/cell_sizes.h"

#include <algorithm>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// So many are free, as stock's L0 files are: a DB may have thousands of
// families.
constexpr uint64_t kFreeCells = 4;

// More columns make smaller jobs, which hold less of L0 back while they run.
// But a deep matrix would have too many cells, and stacks too many files.
constexpr uint64_t kDeepColumns = 32;

// On a disk a cell takes milliseconds to sync and again to delete. So it is
// this many times larger, as long as that leaves a few columns.
constexpr uint64_t kDiskCellFactor = 8;
constexpr uint64_t kFewColumns = 8;

// A column has room for at least this many of the smallest cells, and holds
// about this many SSTs' worth at most, however small the rows.
constexpr uint64_t kMinColumnCells = 16;
constexpr uint64_t kMaxColumnFiles = 8;

// With no fixed budget, in multiples of the floor: the smallest cell, and about
// the most that a column holds.
constexpr uint64_t kOpenMinCell = 4;
constexpr uint64_t kOpenColumn = 8192;

}  // namespace

uint64_t CellSizes::MinCell() const {
  return medium_ == Medium::kOpenDisk
             ? kOpenMinCell * floor_
             : std::max(floor_, ceiling_ / kMaxCells / 2);
}

size_t CellSizes::FairColumns(const Flow& flow) const {
  const auto cells_of = [&](uint64_t size) {
    return (flow.row + size / 4) / size;
  };
  const uint64_t good = 2 * MinCell();
  uint64_t columns = cells_of(good);
  if (medium_ == Medium::kOpenDisk) {
    return std::clamp<uint64_t>(std::max(std::min(columns, kFewColumns),
                                         flow.held / (kOpenColumn * floor_)),
                                1, kDeepColumns);
  }
  if (medium_ == Medium::kDisk) {
    columns = std::max(cells_of(kDiskCellFactor * good),
                       std::min(columns, kFewColumns));
  }
  columns = std::max(
      columns, flow.held / kMaxColumnFiles / std::max(flow.target_file, good));
  const uint64_t rows = flow.share / std::max<uint64_t>(flow.row, 1);
  const uint64_t most = std::min<uint64_t>(
      !flow.stacks && rows * kMaxFairColumns <= kMaxCells / 2 ? kMaxFairColumns
                                                              : kDeepColumns,
      std::max(flow.share, 3 * flow.row) / (kMinColumnCells * floor_));
  return std::max<uint64_t>(std::min(columns, most), 1);
}

uint64_t CellSizes::Weight(uint64_t bytes, uint64_t cells) const {
  const uint64_t least =
      medium_ == Medium::kOpenDisk ? floor_ : ceiling_ / kMaxCells;
  return std::max(bytes, (cells - std::min(cells, kFreeCells)) * least);
}

uint64_t CellSizes::TypicalRow(uint64_t typical, uint64_t row) {
  if (row == 0) {
    return typical;
  }
  const auto was = static_cast<double>(typical);
  const auto now = static_cast<double>(row);
  return static_cast<uint64_t>(was + (now - was) * now / (now + 2 * was));
}

}  // namespace ROCKSDB_NAMESPACE::shale
