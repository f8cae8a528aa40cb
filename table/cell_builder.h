// Writes a cell: a block-based table that any RocksDB reads, with a RowTable
// index beside the stock one.
//
//   data blocks | padding | row index | index | range deletions | properties |
//   metaindex | footer
//
// It is uncompressed, has CRC32C checksums and whole keys, and has no stock
// filter. The row index lies before the tail that a stock open reads ahead.

#pragma once

#include <functional>
#include <memory>

#include "shale/table/cell_properties.h"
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

  // What the user's filter policy would be given. Whole keys are filtered
  // anyway if the comparator allows it.
  bool filter_keys = false;
  bool filter_prefixes = false;

  // For the estimates of table/cell_notes.h: whether an older cell has an
  // internal key's user key, which is asked of one entry in `sample_every`; and
  // the base level's compression.
  std::function<bool(const Slice&)> shadows;
  uint64_t sample_every = 1;
  CompressionType packing = kNoCompression;
  CompressionOptions packing_options;

  RowCollectors* row_collectors = nullptr;  // They see its entries too.
  bool marked = false;  // For compaction, whatever its own collectors say.
};

// Stands in for the column family's factory while one cell is built. It is
// never part of any options that RocksDB keeps.
std::shared_ptr<TableFactory> NewCellFactory(
    std::shared_ptr<TableFactory> users, const CellOptions& options);

}  // namespace ROCKSDB_NAMESPACE::shale
