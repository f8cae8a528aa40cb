// Writes a cell for a mapping: a block-based table that any RocksDB reads, with
// a RowTable index beside the stock one.
//
//   data blocks | padding | row index | index | range deletions | properties |
//   metaindex | footer
//
// It is uncompressed, has CRC32C checksums and whole keys, and has no stock
// filter. The row index lies before the tail that a stock open reads ahead.

#pragma once

#include "shale/table/cell_options.h"

namespace ROCKSDB_NAMESPACE::shale {

TableBuilder* NewCellBuilder(const TableBuilderOptions& table,
                             const CellOptions& cell, WritableFileWriter* file);

}  // namespace ROCKSDB_NAMESPACE::shale
