// One column family's matrix: its columns, and what they adapt to.
// Flushes and compactions use it without the DB mutex, so it has its own.

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "shale/db/budget.h"
#include "shale/nvm_l0/columns.h"
#include "shale/table/key_order.h"

namespace ROCKSDB_NAMESPACE {

class VersionStorageInfo;
struct MutableCFOptions;

namespace shale {

class Instance;
class Matrix;

class Family {
 public:
  Family(const Instance& db, const Comparator* comparator);

  Matrix& matrix() const { return *matrix_; }
  const KeyOrder& order() const { return order_; }
  Budget budget(const MutableCFOptions& options) const;
  uint64_t BaseLevelBytes(const MutableCFOptions& options) const;

  // Notes, for BaseLevelBytes, what a Version that is being built holds.
  void Observe(const VersionStorageInfo& version);

  // The first call recovers the columns from the gaps between files.
  std::shared_ptr<const Columns> columns(const VersionStorageInfo& version);

  // Null before that.
  std::shared_ptr<const Columns> columns() const;

  // Adapts the columns to a row that is about to be written.
  std::shared_ptr<const Columns> PlanRow(const std::vector<Sample>& row,
                                         const VersionStorageInfo& version,
                                         const MutableCFOptions& options);

  // A manual compaction is waiting for columns to end. Under the DB mutex.
  bool manual_waiting = false;

 private:
  void RecoverColumns(const VersionStorageInfo& version);

  const std::shared_ptr<Matrix> matrix_;
  const KeyOrder order_;
  const bool one_column_;
  const bool wide_levels_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Columns> columns_;
  WriteWindow window_;

  // Apart from `mutex_`, so that a Version does not wait for a row's plan.
  std::atomic<double> compression_{1};
  std::atomic<uint64_t> largest_bytes_{0};
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
