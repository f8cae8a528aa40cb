// How a compaction reads its cells.

#include <algorithm>

#include "shale/db/compaction/room.h"
#include "shale/hooks/reads.h"
#include "shale/table/cell_reader.h"
#include "shale/table/column_iterator.h"
#include "shale/table/guided_cell.h"
#include "table/merging_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Stock's readahead for each of hundreds of cells would take a gigabyte. They
// share the room that guides have, as page cache; or under direct reads, where
// it is the process's own, this part of it.
constexpr size_t kMostReadahead = 2 << 20;
constexpr size_t kLeastReadahead = 16 << 10;
constexpr size_t kDirectParts = 6;

class OwningColumnIterator : private Column, public ColumnIterator {
 public:
  OwningColumnIterator(const std::vector<const RowTable*>& tables, bool verify)
      : Column(tables, nullptr),
        ColumnIterator(this, verify, /*lazy_values=*/false) {}
};

}  // namespace

bool ColumnInput::Absorb(const FileMetaData& file) {
  const Cell* cell = Cell::From(file.fd.table_reader);
  const CellReader* mapped = CellReader::From(cell);
  if (cell == nullptr || cell->has_range_tombstones() ||
      (mapped != nullptr && !mapped->Load().ok())) {
    return false;
  }
  files_.push_back(&file);
  return true;
}

InternalIterator* ColumnInput::NewIterator(const ReadOptions& options) const {
  std::vector<const RowTable*> tables;
  std::vector<InternalIterator*> parts;
  const InternalKeyComparator* order = nullptr;
  for (const FileMetaData* file : files_) {
    if (const auto* mapped = CellReader::From(file->fd.table_reader)) {
      tables.push_back(&mapped->table());
      continue;
    }
    const GuidedCell& cell = *GuidedCell::From(file->fd.table_reader);
    const size_t room = Room::guides() / (cell.direct() ? kDirectParts : 1);
    order = &cell.order().icmp();
    parts.push_back(cell.NewPlainIterator(
        options, TableReaderCaller::kCompaction,
        std::clamp(room / files_.size(), kLeastReadahead, kMostReadahead)));
  }
  if (!tables.empty()) {
    parts.push_back(new OwningColumnIterator(tables, options.verify_checksums));
  }
  return NewMergingIterator(order, parts.data(),
                            static_cast<int>(parts.size()));
}

}  // namespace ROCKSDB_NAMESPACE::shale
