// What the two kinds of cell have in common: one that is read in its mapping,
// and a guided one on a disk. Stock's reader stays underneath both, for
// properties, range tombstones and size estimates.

#pragma once

#include <memory>

#include "shale/table/cell_notes.h"
#include "table/table_reader.h"

namespace ROCKSDB_NAMESPACE::shale {

class Cell : public TableReader {
 public:
  // Null if `reader` is null or of another kind.
  static const Cell* From(const TableReader* reader);

  bool has_range_tombstones() const { return has_range_tombstones_; }
  const TableProperties& properties() const { return *properties_; }
  const CellNotes& notes() const { return notes_; }

  // Whether it has an entry for the user key of `internal_key`. It does no IO,
  // so a guided cell may very rarely be wrong to say yes.
  virtual bool Holds(const Slice& internal_key) const = 0;

  // How many merge operands this thread's Gets have taken from cells.
  static uint64_t OperandsRead();

  FragmentedRangeTombstoneIterator* NewRangeTombstoneIterator(
      const ReadOptions& options) final {
    return has_range_tombstones_ ? stock_->NewRangeTombstoneIterator(options)
                                 : nullptr;
  }
  FragmentedRangeTombstoneIterator* NewRangeTombstoneIterator(
      SequenceNumber read_seqno, const Slice* timestamp) final {
    return stock_->NewRangeTombstoneIterator(read_seqno, timestamp);
  }
  uint64_t ApproximateOffsetOf(const ReadOptions& options, const Slice& key,
                               TableReaderCaller caller) final {
    return stock_->ApproximateOffsetOf(options, key, caller);
  }
  uint64_t ApproximateSize(const ReadOptions& options, const Slice& start,
                           const Slice& end, TableReaderCaller caller) final {
    return stock_->ApproximateSize(options, start, end, caller);
  }
  Status ApproximateKeyAnchors(const ReadOptions& options,
                               std::vector<Anchor>& anchors) final {
    return stock_->ApproximateKeyAnchors(options, anchors);
  }
  std::shared_ptr<const TableProperties> GetTableProperties() const final {
    return properties_;
  }
  size_t ApproximateMemoryUsage() const final {
    return stock_->ApproximateMemoryUsage() + sizeof(*this);
  }
  Status DumpTable(WritableFile* out) final { return stock_->DumpTable(out); }
  Status VerifyChecksum(const ReadOptions& options,
                        TableReaderCaller caller) final {
    return stock_->VerifyChecksum(options, caller);
  }
  void MarkObsolete(uint32_t uncache_aggressiveness) final {
    stock_->MarkObsolete(uncache_aggressiveness);
  }
  void SetupForCompaction() final {}

 protected:
  Cell(std::unique_ptr<TableReader> stock, const CellNotes& notes);

  TableReader& stock() const { return *stock_; }
  static void CountOperands(uint64_t operands);

 private:
  const std::unique_ptr<TableReader> stock_;
  const std::shared_ptr<const TableProperties> properties_;
  const bool has_range_tombstones_;
  const CellNotes notes_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
