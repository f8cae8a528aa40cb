// The choice and the scheduling of compactions. All but the partitioner need
// the DB mutex.

#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "db/compaction/compaction.h"
#include "rocksdb/sst_partitioner.h"

namespace ROCKSDB_NAMESPACE {

class CompactionPicker;
class InstrumentedCondVar;

namespace shale {

// Turns the matrix on for `cfd`, if it can be, by replacing its picker.
void AdoptFamily(ColumnFamilyData* cfd,
                 std::unique_ptr<CompactionPicker>* picker);

// What Shale's picker has chosen.
struct ChosenJob {
  std::vector<CompactionInputFiles> inputs;
  std::vector<FileMetaData*> grandparents;
  int output_level = 0;
  CompactionReason reason = CompactionReason::kLevelL0FilesNum;
  double score = 0;
};

// The one hook that a patch defines: it makes and registers the compaction as
// the leveled picker does its own.
Compaction* NewLevelCompaction(CompactionPicker* picker,
                               const std::string& name,
                               VersionStorageInfo* version,
                               const ImmutableOptions& ioptions,
                               const MutableCFOptions& options,
                               const MutableDBOptions& db_options,
                               ChosenJob job);

// Whether stock's picker must leave `file` to Shale's.
bool IsInMatrix(const VersionStorageInfo& version, const FileMetaData& file);

// Cuts a job's outputs at columns and slices, as well as where `users` does.
std::unique_ptr<SstPartitioner> CutAtColumns(
    const Compaction& compaction, std::unique_ptr<SstPartitioner> users);

void OnCompactionReleased(const ImmutableOptions& ioptions,
                          Compaction* compaction, const Status& status);

// Returns whether columns may have been held back, and need scheduling.
bool OnManualCompactionEnd(const ImmutableOptions& ioptions);

class Scheduler;

// While WaitForCompact waits, merges are not held back for writers. It has
// `schedule` look at each family.
class CompactionWait {
 public:
  CompactionWait(const ImmutableDBOptions& options,
                 const std::function<void(ColumnFamilyData*)>& schedule);
  CompactionWait(const CompactionWait&) = delete;
  CompactionWait& operator=(const CompactionWait&) = delete;
  ~CompactionWait();

 private:
  Scheduler* const scheduler_;
};

// Has compactions let go of a family that was dropped, so that its files go
// with its handle. It may wait a moment on `jobs_ended`.
void OnFamilyDropped(ColumnFamilyData* cfd,
                     std::deque<ColumnFamilyData*>* queue,
                     InstrumentedCondVar* jobs_ended);

// The column families that should give up L0 space now.
std::vector<ColumnFamilyData*> FamiliesToDrain(
    const ImmutableDBOptions& options);

// Adds cells to what DeleteFilesInRanges has chosen below L0.
void DeleteCellsInRanges(ColumnFamilyData* cfd,
                         const autovector<UserKeyRangePtr>& ranges,
                         bool include_end, VersionEdit* edit,
                         std::set<FileMetaData*>* deleted);

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
