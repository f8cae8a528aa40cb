// One column family's matrix: its columns, and what they adapt to.
// Flushes and compactions use it without the DB mutex, so it has its own.

#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "shale/db/compaction/budget.h"
#include "shale/db/compaction/census.h"
#include "shale/db/read/read_rent.h"

namespace ROCKSDB_NAMESPACE {

class ColumnFamilyData;
class Compaction;

namespace shale {

class Fold;
class Instance;
class Scheduler;
struct RowSurvey;

class Matrix {
 public:
  Matrix(const Instance& db, const Comparator* comparator);
  ~Matrix();

  Scheduler& scheduler() const { return *scheduler_; }
  const KeyOrder& order() const { return order_; }
  ReadRent& read_rent() { return read_rent_; }
  ReadRent& run_rent() { return run_rent_; }  // For the runs under L0.
  SketchBook& sketches() { return sketches_; }
  CellSizes sizes() const;
  Budget budget(const MutableCFOptions& options) const;
  uint64_t BaseLevelBytes(const MutableCFOptions& options) const;
  size_t fair_columns() const { return fair_columns_; }
  uint64_t typical_row() const { return typical_row_; }

  // Null if the tree under L0 is stacks of runs. Otherwise it is leveled.
  const char* WhyNoStacks(const ImmutableOptions& ioptions,
                          const MutableCFOptions& options) const;

  // For a Version that is being built. The first with cells gives the columns.
  Census TakeCensus(const VersionStorageInfo& version,
                    const ImmutableOptions& ioptions,
                    const MutableCFOptions& options);

  // Null before the first row.
  std::shared_ptr<const Boundaries> columns() const;

  // Adapts the columns to a row that is about to be written, and of which that
  // many samples were taken.
  size_t SamplesPerRow() const;
  std::shared_ptr<const Boundaries> PlanRow(const RowSurvey& row,
                                            const VersionStorageInfo& version,
                                            const MutableCFOptions& options);

  // The bytes of a cell on a disk, for each that it would have in a mapping.
  double stored_part() const { return stored_part_; }
  void RowStored(uint64_t surveyed_bytes, uint64_t stored_bytes);

  // A family runs one fold at a time. Null ends it.
  void SetFold(std::unique_ptr<Fold> fold);
  Fold* FoldOf(const Compaction& compaction) const;
  bool folding() const;

  // The part of the base level's entries that replace deeper ones, as its
  // compactions have shown.
  std::optional<double> base_overwrites() const;

  // The rest needs the DB mutex.

  void CompactionDone(Compaction* compaction);

  // Whether a job for RocksDB's "bottommost files" wrote it. Timestamps can
  // keep its sequence numbers from being zeroed, and RocksDB then marks it for
  // ever.
  bool WasSwept(uint64_t file) const { return swept_.count(file) > 0; }

  // Whether so much has come into the base level since, that they may be many.
  bool OverwritesAreStale(const Holdings& held) const;

  // Called about once a second.
  void WatchWrites(ColumnFamilyData* cfd,
                   std::chrono::steady_clock::time_point now);
  bool idle() const { return idle_; }
  // False once writes rest for a moment, or somebody waits for compactions.
  bool writing() const;

  // A manual compaction is waiting for columns to end.
  bool manual_waiting = false;

 private:
  SketchBook::Terms StackTerms(const VersionStorageInfo& version,
                               const ImmutableOptions& ioptions,
                               const MutableCFOptions& options);
  void ObserveLevels(const VersionStorageInfo& version);
  std::shared_ptr<const Boundaries> KnownBoundaries(
      const VersionStorageInfo& version, bool stacks);
  void ChooseFairColumns(const Census& census, const MutableCFOptions& options);

  const std::shared_ptr<Scheduler> scheduler_;
  const KeyOrder order_;
  const bool one_column_;
  const bool wide_levels_;
  const bool stacks_;
  ReadRent read_rent_;
  ReadRent run_rent_;
  SketchBook sketches_;

  // Held for a whole plan, and taken first.
  std::mutex plan_mutex_;
  WriteWindow window_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Boundaries> columns_;
  std::unique_ptr<Fold> fold_;

  std::atomic<uint64_t> typical_row_{0};
  std::atomic<size_t> fair_columns_{1};
  std::atomic<double> stored_part_{1};
  std::atomic<double> compression_{1};
  std::atomic<uint64_t> largest_bytes_{0};
  std::atomic<double> base_overwrites_{-1};

  uint64_t drained_since_overwrites_ = 0;
  std::set<uint64_t> swept_;
  std::chrono::steady_clock::time_point quiet_since_;
  std::optional<uint64_t> quiet_memtable_;
  uint64_t quiet_bytes_ = 0;
  bool idle_ = false;
  bool resting_ = false;
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
