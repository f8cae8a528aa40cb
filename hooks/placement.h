// Which tier a table goes to, by the level that it is written for.

#pragma once

#include <memory>
#include <optional>

#include "options/cf_options.h"
#include "table/table_builder.h"

namespace ROCKSDB_NAMESPACE {
class Compaction;
class DB;
class InstrumentedMutex;
struct FileMetaData;
}  // namespace ROCKSDB_NAMESPACE

namespace ROCKSDB_NAMESPACE::shale {

class Fold;
class RunRecipe;
class TableRequest;

// Lives while the table with this number is created.
class TablePlacement {
 public:
  TablePlacement(const ImmutableOptions& ioptions,
                 const MutableCFOptions& options, int level, uint64_t number);
  ~TablePlacement();

 private:
  std::unique_ptr<TableRequest> request_;
};

// The same for a compaction's output, which in a fold is a cell.
class OutputPlacement {
 public:
  OutputPlacement(const Compaction& compaction, uint64_t number,
                  FileOptions* options);
  OutputPlacement(const OutputPlacement&) = delete;
  OutputPlacement& operator=(const OutputPlacement&) = delete;
  ~OutputPlacement();

  // What to build the file with, now that it has been created.
  TableBuilderOptions Format(const TableBuilderOptions& stock);

  // Its epoch number, in place of stock's. Called once.
  uint64_t Epoch(uint64_t stock) const;

 private:
  Fold* const fold_;
  std::optional<TablePlacement> table_;
  std::unique_ptr<RunRecipe> run_;
};

// Makes a compaction's outputs durable, where their own syncs have not.
IOStatus SyncOutputs(const Compaction& compaction);

// Whether a table must be written anew to go from one level to another. A cell
// would stay uncompressed and keep its persistent memory, and a local table
// would stay local.
bool MustRewrite(const ImmutableOptions& ioptions,
                 const MutableCFOptions& options, int from, int to);

// PromoteL0 would move cells down as they are, so this compacts them to
// `level`. Nothing if `files` has none. REQUIRES: `db_mutex`, which it lets go
// meanwhile.
std::optional<Status> PromoteCells(DB* db, ColumnFamilyHandle* family,
                                   const std::vector<FileMetaData*>& files,
                                   int level, InstrumentedMutex* db_mutex);

}  // namespace ROCKSDB_NAMESPACE::shale
