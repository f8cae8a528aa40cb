#include "shale/table/cell.h"

#include "shale/table/cell_reader.h"
#include "shale/table/guided_cell.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

thread_local uint64_t operands_read = 0;

}  // namespace

Cell::Cell(std::unique_ptr<TableReader> stock, const CellNotes& notes)
    : stock_(std::move(stock)),
      properties_(stock_->GetTableProperties()),
      has_range_tombstones_(properties_->num_range_deletions > 0),
      notes_(notes) {}

const Cell* Cell::From(const TableReader* reader) {
  const Cell* mapped = CellReader::From(reader);
  return mapped != nullptr ? mapped : GuidedCell::From(reader);
}

uint64_t Cell::OperandsRead() { return operands_read; }

void Cell::CountOperands(uint64_t operands) { operands_read += operands; }

}  // namespace ROCKSDB_NAMESPACE::shale
