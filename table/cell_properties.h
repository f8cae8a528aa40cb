// A cell's table properties: stock's, and those of the user's collectors.

#pragma once

#include <memory>
#include <vector>

#include "db/table_properties_collector.h"
#include "table/table_builder.h"

namespace ROCKSDB_NAMESPACE::shale {

class CellProperties {
 public:
  CellProperties(const TableBuilderOptions& options, uint32_t format_version);

  void AddEntry(const Slice& key, const Slice& value, uint64_t file_size);
  void AddDataBlock(uint64_t size);

  // Returns the properties block, with `ours` among the collected ones.
  std::string Finish(UserCollectedProperties ours);

  TableProperties& table() { return table_; }
  const TableProperties& table() const { return table_; }
  bool NeedCompact() const;

 private:
  Logger* const logger_;
  TableProperties table_;
  std::vector<std::unique_ptr<InternalTblPropColl>> collectors_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
