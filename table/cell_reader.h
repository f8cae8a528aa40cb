// Reads a cell in place: no copy, no system call and no block cache. Stock's
// reader stays underneath for properties, range tombstones and size estimates.

#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "shale/table/cell_notes.h"
#include "shale/table/column.h"
#include "shale/table/filter_tickers.h"
#include "table/table_reader.h"

namespace ROCKSDB_NAMESPACE {

class BlockBasedTable;

namespace shale {

class CellReader final : public TableReader {
 public:
  // Wraps `*reader` if it has a row index, and leaves it alone if not. `file`
  // is the table's bytes, valid while `owner` lives. `policy` may be null.
  static Status Wrap(const Slice& file, std::shared_ptr<const void> owner,
                     uint64_t file_number, std::shared_ptr<SearchPolicy> policy,
                     std::unique_ptr<TableReader>* reader);

  // Null if `reader` is null or of another kind.
  static const CellReader* From(const TableReader* reader);

  ~CellReader() override;

  // Verifies the index at the first call, so that opening a DB need not.
  const Status& Load() const;
  const RowTable& table() const { return table_; }  // After Load.
  SearchPolicy* policy() const { return policy_.get(); }
  bool has_range_tombstones() const { return has_range_tombstones_; }
  const TableProperties& properties() const { return *properties_; }
  const CellNotes& notes() const { return notes_; }

  // Whether it has an entry for the user key of `internal_key`.
  bool Holds(const Slice& internal_key) const;

  // How many merge operands this thread's Gets have taken from cells.
  static uint64_t OperandsRead();

  InternalIterator* NewIterator(const ReadOptions& options,
                                const SliceTransform* prefix_extractor,
                                Arena* arena, bool skip_filters,
                                TableReaderCaller caller,
                                size_t compaction_readahead_size,
                                bool allow_unprepared_value) override;
  Status Get(const ReadOptions& options, const Slice& key, GetContext* context,
             const SliceTransform* prefix_extractor,
             bool skip_filters) override;

  FragmentedRangeTombstoneIterator* NewRangeTombstoneIterator(
      const ReadOptions& options) override {
    return has_range_tombstones_ ? stock_->NewRangeTombstoneIterator(options)
                                 : nullptr;
  }
  FragmentedRangeTombstoneIterator* NewRangeTombstoneIterator(
      SequenceNumber read_seqno, const Slice* timestamp) override {
    return stock_->NewRangeTombstoneIterator(read_seqno, timestamp);
  }
  uint64_t ApproximateOffsetOf(const ReadOptions& options, const Slice& key,
                               TableReaderCaller caller) override {
    return stock_->ApproximateOffsetOf(options, key, caller);
  }
  uint64_t ApproximateSize(const ReadOptions& options, const Slice& start,
                           const Slice& end,
                           TableReaderCaller caller) override {
    return stock_->ApproximateSize(options, start, end, caller);
  }
  Status ApproximateKeyAnchors(const ReadOptions& options,
                               std::vector<Anchor>& anchors) override {
    return stock_->ApproximateKeyAnchors(options, anchors);
  }
  std::shared_ptr<const TableProperties> GetTableProperties() const override {
    return stock_->GetTableProperties();
  }
  size_t ApproximateMemoryUsage() const override {
    return stock_->ApproximateMemoryUsage() + sizeof(*this);
  }
  Status DumpTable(WritableFile* out) override {
    return stock_->DumpTable(out);
  }
  Status VerifyChecksum(const ReadOptions& options,
                        TableReaderCaller caller) override {
    return stock_->VerifyChecksum(options, caller);
  }
  void MarkObsolete(uint32_t uncache_aggressiveness) override {
    stock_->MarkObsolete(uncache_aggressiveness);
  }
  void SetupForCompaction() override {}

 private:
  struct Pin;

  CellReader(std::unique_ptr<TableReader> stock, const KeyOrder& order,
             RowTable::Source source, const CellNotes& notes,
             const FilterTickers& tickers, std::shared_ptr<const void> owner,
             std::shared_ptr<SearchPolicy> policy);

  bool FilterRejects(const Slice& bare_key) const;

  const std::unique_ptr<TableReader> stock_;
  const std::shared_ptr<SearchPolicy> policy_;
  const std::shared_ptr<const TableProperties> properties_;
  const bool has_range_tombstones_;
  const CellNotes notes_;
  const FilterTickers tickers_;

  mutable std::once_flag load_once_;
  mutable Status load_status_;
  mutable RowTable table_;
  mutable std::optional<Column> column_;
  Pin* const pin_;
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
