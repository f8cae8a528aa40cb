// Plans one row, and builds its cells.
//
// Each thread that builds has an iterator, a recipe and a RowSync of its own,
// and takes the next column that is free. A column's result is written only by
// the thread that took it, and read once all have ended.

#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "db/version_edit.h"
#include "shale/db/flush/row_survey.h"
#include "shale/table/cell_properties.h"

namespace ROCKSDB_NAMESPACE {
class VersionSet;
class VersionStorageInfo;
}  // namespace ROCKSDB_NAMESPACE

namespace ROCKSDB_NAMESPACE::shale {

class Matrix;

using FlushedMemTables = autovector<ReadOnlyMemTable*>;
using FlushedTombstones =
    std::vector<std::unique_ptr<FragmentedRangeTombstoneIterator>>;

// What upstream's BuildTable reports, of a cell or summed over a row.
struct FlushedTable {
  FileMetaData meta;
  std::vector<BlobFileAddition> blob_files;
  TableProperties properties;
  uint64_t input_entries = 0;
  uint64_t payload_bytes = 0;
  uint64_t garbage_bytes = 0;
  IOStatus io_status;
  std::string link_dir;  // Empty unless it was routed.
};

using BuildTableOfFlush =
    std::function<Status(const TableBuilderOptions&, InternalIterator*,
                         FlushedTombstones, FlushedTable*)>;

class RowCutter {
 public:
  struct Flush {
    const TableBuilderOptions& options;
    VersionSet* versions;
    const VersionStorageInfo& version;
    InternalIterator* entries;
    const FlushedMemTables* memtables;  // May be null.
    const FlushedTombstones& tombstones;
    const BuildTableOfFlush& build;
    const FileMetaData& blank;  // The one file that stock would write.
  };

  explicit RowCutter(const Flush& flush);

  Status Cut();

  // By column, whatever Cut returned. One that was not written has no bytes.
  std::vector<FlushedTable>& cells() { return cells_; }

  // Whether a collector has marked the row; nothing if each cell has its own.
  std::optional<bool> marked() const { return marked_; }

 private:
  // What the survey says of one column.
  struct Forecast {
    uint64_t bytes = 0;
    std::vector<const std::string*> keys;
  };
  class Builder;

  std::vector<Forecast> ForecastCells() const;
  bool ShouldCut() const;
  bool ShouldBePlain() const;
  size_t SharedColumns() const;
  void Help(size_t shared, Env::Priority pool);

  const Flush flush_;
  Matrix& matrix_;
  RowSurvey survey_;
  std::shared_ptr<const Boundaries> columns_;
  bool plain_ = false;
  std::vector<Forecast> forecasts_;
  std::vector<TombstoneList> clipped_;
  std::optional<RowCollectors> collectors_;
  std::optional<bool> marked_;

  std::vector<FlushedTable> cells_;
  std::atomic<size_t> next_column_{0};
  std::atomic<bool> first_number_taken_{false};
  std::atomic<bool> failed_{false};
  Status failure_;  // Stored by whoever sets `failed_`.
};

}  // namespace ROCKSDB_NAMESPACE::shale
