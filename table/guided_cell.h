// A cell on a disk: an ordinary table, which stock's code reads through the
// block cache, and a guide that says when it need not.

#pragma once

#include "shale/table/cell.h"
#include "shale/table/column.h"
#include "shale/table/filter_tickers.h"
#include "shale/table/guide.h"

namespace ROCKSDB_NAMESPACE::shale {

class GuidedCell final : public Cell {
 public:
  // Wraps `*reader` if it has a guide, and leaves it alone if not.
  static Status Wrap(std::unique_ptr<TableReader>* reader);

  // Null if `reader` is null or of another kind.
  static const GuidedCell* From(const TableReader* reader);

  ~GuidedCell() override;

  const Guide& guide() const { return *guide_; }
  const KeyOrder& order() const { return order_; }
  bool direct() const;  // Whether it is read with direct IO.

  // About what it keeps in memory that stock's tree would not.
  uint64_t memory() const { return memory_; }
  static uint64_t MemoryOfAll();

  // Whether nearly each entry is in a block of its own.
  bool sparse() const { return sparse_; }

  // Null unless the guide's filter has whole keys; or else those prefixes.
  const Filter* key_filter() const;
  const Filter* prefix_filter(const Prefixes& prefixes) const;

  // By the stems alone.
  bool MayHold(const Slice& bare_key) const;
  bool Holds(const Slice& internal_key) const override;

  // Reads every entry, whatever the prefixes.
  InternalIterator* NewPlainIterator(const ReadOptions& options,
                                     TableReaderCaller caller,
                                     size_t compaction_readahead) const;

  InternalIterator* NewIterator(const ReadOptions& options,
                                const SliceTransform* prefix_extractor,
                                Arena* arena, bool skip_filters,
                                TableReaderCaller caller,
                                size_t compaction_readahead_size,
                                bool allow_unprepared_value) override {
    return stock().NewIterator(options, prefix_extractor, arena, skip_filters,
                               caller, compaction_readahead_size,
                               allow_unprepared_value);
  }
  Status Get(const ReadOptions& options, const Slice& key, GetContext* context,
             const SliceTransform* prefix_extractor,
             bool skip_filters) override;

 private:
  GuidedCell(std::unique_ptr<TableReader> stock, const CellNotes& notes,
             const KeyOrder& order, std::unique_ptr<const Guide> guide,
             const FilterTickers& tickers);

  bool FilterRejects(const Slice& bare_key) const;

  const KeyOrder order_;
  const std::unique_ptr<const Guide> guide_;
  const FilterTickers tickers_;
  const uint64_t memory_;
  const bool sparse_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
