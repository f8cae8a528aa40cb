// Reads a cell in its mapping: no copy, no system call and no block cache.

#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "shale/table/cell.h"
#include "shale/table/column.h"
#include "shale/table/filter_tickers.h"

namespace ROCKSDB_NAMESPACE {

class BlockBasedTable;

namespace shale {

class CellReader final : public Cell {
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

  bool Holds(const Slice& internal_key) const override;

  InternalIterator* NewIterator(const ReadOptions& options,
                                const SliceTransform* prefix_extractor,
                                Arena* arena, bool skip_filters,
                                TableReaderCaller caller,
                                size_t compaction_readahead_size,
                                bool allow_unprepared_value) override;
  Status Get(const ReadOptions& options, const Slice& key, GetContext* context,
             const SliceTransform* prefix_extractor,
             bool skip_filters) override;

 private:
  struct Pin;

  CellReader(std::unique_ptr<TableReader> stock, const KeyOrder& order,
             RowTable::Source source, const CellNotes& notes,
             const FilterTickers& tickers, std::shared_ptr<const void> owner,
             std::shared_ptr<SearchPolicy> policy);

  bool FilterRejects(const Slice& bare_key) const;

  const std::shared_ptr<SearchPolicy> policy_;
  const FilterTickers tickers_;

  mutable std::once_flag load_once_;
  mutable Status load_status_;
  mutable RowTable table_;
  mutable std::optional<Column> column_;
  Pin* const pin_;
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
