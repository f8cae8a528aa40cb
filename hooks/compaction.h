// Everything that the patches call, apart from the flush (db/row_writer.h),
// the reads of L0 (db/l0_reads.h), the gauges (db/gauges.h), repair
// (db/repair_guard.h) and the file system (env/routed.h).
//
// A DB has an Instance when it has settings, and a column family has a Family
// when its L0 is a matrix. Without them every hook here does nothing.

#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "db/compaction/compaction.h"
#include "options/cf_options.h"
#include "rocksdb/db.h"
#include "rocksdb/sst_partitioner.h"

namespace ROCKSDB_NAMESPACE {

class ColumnFamilySet;
class CompactionPicker;
class InstrumentedCondVar;
class InstrumentedMutex;
class InternalStats;

namespace shale {

// ---- The life of a DB ----

// Finds bad settings before a writable open has created anything.
Status CheckOpen(const DBOptions& options, const std::string& dbname);

// Gives the DB its Instance. A writable open must hold the LOCK file.
Status Attach(const ImmutableDBOptions& options, const std::string& dbname,
              const std::vector<ColumnFamilyDescriptor>& families,
              bool read_only);

// Called every few seconds, without the DB mutex.
void OnTick(const ImmutableDBOptions& options);

// Between these, both called without the DB mutex, Shale's thread may call
// `schedule` under it for a family that has something to compact.
Status StartUpkeep(const ImmutableDBOptions& options,
                   InstrumentedMutex* db_mutex, ColumnFamilySet* families,
                   std::function<void(ColumnFamilyData*)> schedule);
void StopUpkeep(const ImmutableDBOptions& options);

// Called before the LOCK file is released.
void OnClose(const ImmutableDBOptions& options);

// Answer "shale.stats". They return false for any other property.
bool GetStats(const ImmutableDBOptions& options, const Slice& property,
              InstrumentedMutex* db_mutex,
              std::map<std::string, std::string>* value);
bool GetStats(const ImmutableDBOptions& options, const Slice& property,
              InstrumentedMutex* db_mutex, std::string* value);

// ---- The shape of the tree ----

// Turns the matrix on for `cfd`, if it can be, by replacing its picker.
void AdoptFamily(ColumnFamilyData* cfd,
                 std::unique_ptr<CompactionPicker>* picker);

// `options` with the base level sized from the L0 budget.
MutableCFOptions WidenLevels(const ImmutableOptions& ioptions,
                             const MutableCFOptions& options);

// Keeps the readers of new cells open, whatever max_open_files is.
void PinCells(ColumnFamilyData* cfd, const VersionStorageInfo& version,
              const MutableCFOptions& options, const ReadOptions& read_options);

// Builds the L0 index of a new Version and restates its stall trigger.
void FinishVersion(const ImmutableOptions& ioptions,
                   const MutableCFOptions& options,
                   VersionStorageInfo* version);

// How full the matrix is, kept below 1 so that stock's picker leaves L0 alone.
double L0Score(const Family& family, uint64_t l0_bytes);

// The part of `l0_bytes` that counts as compaction debt.
uint64_t L0Debt(const Family& family, uint64_t l0_bytes);

// ---- Column compaction; all but the partitioner need the DB mutex ----

// Hands over the job that `picker` has just chosen, if there is one.
bool TakeColumn(CompactionPicker* picker,
                std::vector<CompactionInputFiles>* inputs,
                std::vector<FileMetaData*>* grandparents, int* output_level,
                CompactionReason* reason, double* score);

// Cuts the outputs of a drain or a fold at column boundaries, as well as where
// `users` does.
std::unique_ptr<SstPartitioner> CutAtColumns(
    const Compaction& compaction, std::unique_ptr<SstPartitioner> users);

void OnCompactionReleased(const ImmutableOptions& ioptions,
                          Compaction* compaction, const Status& status);

// Returns whether columns may have been held back, and need scheduling.
bool OnManualCompactionEnd(const ImmutableOptions& ioptions);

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

// Sets the DB's write rate. Returns `condition`, or a worse one.
WriteStallCondition Pace(ColumnFamilyData* cfd, WriteStallCondition condition);

// Holds a write to that rate, without the DB mutex. The wait counts as a stall.
Status AwaitTurn(const Instance& db, const WriteOptions& options,
                 const WriteBatch& batch, Statistics* statistics,
                 InternalStats* internal_stats);

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
