// A cell's table properties: stock's, and those of the user's collectors.

#pragma once

#include <memory>
#include <vector>

#include "db/table_properties_collector.h"
#include "table/table_builder.h"

namespace ROCKSDB_NAMESPACE::shale {

using Collectors = std::vector<std::unique_ptr<InternalTblPropColl>>;

// A second set of the user's collectors, which see a whole row as they would
// see stock's one file. They only say whether it is to be compacted.
class RowCollectors {
 public:
  explicit RowCollectors(const TableBuilderOptions& options);

  void AddEntry(const Slice& key, const Slice& value, uint64_t cell_size);
  void AddDataBlock(uint64_t size);
  void EndCell(uint64_t size) { earlier_bytes_ += size; }

  // Returns whether any marks the row.
  bool Finish();

 private:
  Logger* const logger_;
  const Collectors collectors_;
  uint64_t earlier_bytes_ = 0;
};

class CellProperties {
 public:
  // `row` may be null.
  CellProperties(const TableBuilderOptions& options, uint32_t format_version,
                 RowCollectors* row);

  void AddEntry(const Slice& key, const Slice& value, uint64_t file_size);
  void AddDataBlock(uint64_t size);

  // Returns the properties block, with `ours` among the collected ones.
  std::string Finish(UserCollectedProperties ours);

  TableProperties& table() { return table_; }
  const TableProperties& table() const { return table_; }
  bool NeedCompact() const;

 private:
  Logger* const logger_;
  RowCollectors* const row_;
  TableProperties table_;
  Collectors collectors_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
