// Writes a cell: a block-based table that any RocksDB reads, with a RowTable
// index beside the stock one.
//
//   data blocks | padding | row index | index | range deletions | properties |
//   metaindex | footer
//
// It is uncompressed, has CRC32C checksums and whole keys, and has no stock
// filter. The row index lies before the tail that a stock open reads ahead.

#pragma once

#include <memory>

#include "shale/table/row_table.h"
#include "table/table_builder.h"

namespace ROCKSDB_NAMESPACE::shale {

struct CellOptions {
  const RowTable* predecessor = nullptr;  // Parsed; null for no hints.
  size_t expected_entries = 0;
  uint32_t format_version = 6;  // Of the block-based format.
  bool row_index = true;        // Off only to measure what it costs.
  // A cell that falls a little short of this length is padded to it. It is read
  // at Finish, and may be null.
  const uint64_t* length_to_fill = nullptr;
};

// Stands in for the column family's factory while one cell is built. It is
// never part of any options that RocksDB keeps.
std::shared_ptr<TableFactory> NewCellFactory(
    std::shared_ptr<TableFactory> users, const CellOptions& options);

}  // namespace ROCKSDB_NAMESPACE::shale
