// A fold: a compaction within L0 that turns loose rows into one row of cells.
//
// Stock's compaction job runs it. Its inputs are neighbours in L0, each alone
// in its row, and its outputs take their epochs from the block of one of those
// rows. So they keep that place, and each has its own: stock's compactions
// within L0 fail on part of a group that shares one. A fold of files that are
// in no row has one output, with the oldest one's epoch.

#pragma once

#include <memory>
#include <optional>

#include "shale/db/compaction/boundaries.h"
#include "shale/db/flush/cell_recipe.h"
#include "shale/env/requests.h"
#include "shale/env/row_sync.h"

namespace ROCKSDB_NAMESPACE {

class Compaction;

namespace shale {

// Only the job's one thread uses it.
class Fold {
 public:
  // The inputs of `compaction` start at `position` of `version`. The outputs
  // are cut at `columns` unless that is null, into about `cells`.
  Fold(const Compaction& compaction, const VersionStorageInfo& version,
       size_t position, std::shared_ptr<const Boundaries> columns,
       size_t cells);

  // A compaction service would write ordinary tables.
  static bool IsPossible(const ImmutableOptions& ioptions) {
    return ioptions.compaction_service == nullptr;
  }

  // Null if `compaction` is no fold.
  static Fold* Of(const Compaction& compaction);

  const Compaction& compaction() const { return compaction_; }
  const std::shared_ptr<const Boundaries>& columns() const { return columns_; }

  // The router places the next file that is created, until EndCreation.
  void BeginCell(uint64_t number, FileOptions* options);
  TableBuilderOptions EndCreation(const TableBuilderOptions& stock);
  void AbandonCreation() { request_.reset(); }

  uint64_t TakeEpoch() { return next_epoch_++; }

  // Makes the cells ready for the MANIFEST.
  IOStatus Sync();

 private:
  const Compaction& compaction_;
  Instance& db_;
  const std::shared_ptr<const Boundaries> columns_;
  const uint64_t cell_bytes_;
  uint64_t next_epoch_;
  CellRecipe recipe_;
  RowSync sync_;
  IOStatus sync_status_;
  std::optional<TableRequest> request_;
  uint64_t length_to_fill_ = 0;
  std::string link_dir_;
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
