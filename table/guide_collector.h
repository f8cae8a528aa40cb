// Makes a table of stock's builder a guided cell, by its properties.

#pragma once

#include "shale/table/cell_options.h"

namespace ROCKSDB_NAMESPACE::shale {

// For the one table that is about to be built under `table`.
std::unique_ptr<InternalTblPropCollFactory> NewGuideCollectors(
    const TableBuilderOptions& table, const CellOptions& cell);

}  // namespace ROCKSDB_NAMESPACE::shale
