// CompactRange in a family with stacks. Stock goes down one level at a time,
// which would rewrite the newest run once for each older one. REQUIRES: the DB
// mutex.

#pragma once

#include <string>

#include "db/compaction/compaction_picker.h"

namespace ROCKSDB_NAMESPACE::shale {

// Where a manual compaction leaves its range. With dynamic levels that is the
// last. Otherwise stock stops at the deepest level with files, and then moves
// on what is over that level's size. Stacks have no sizes to move files by, so
// the job itself goes to a level that is large enough.
int ManualEndLevel(const VersionStorageInfo& version,
                   const ImmutableOptions& ioptions,
                   const MutableCFOptions& options);

// One of stock's steps, from a level to the next.
struct ManualStep {
  int from;
  int to;
  const CompactRangeOptions& options;
  const InternalKey* begin;
  const InternalKey* end;
  const std::string& trim_ts;
};

// Takes the step's files, with all that is under them, to ManualEndLevel.
// The results are those of CompactionPicker::CompactRange.
Compaction* CompactThroughStacks(CompactionPicker* picker,
                                 VersionStorageInfo* version,
                                 const ImmutableOptions& ioptions,
                                 const MutableCFOptions& options,
                                 const MutableDBOptions& db_options,
                                 const ManualStep& step,
                                 InternalKey** compaction_end, bool* conflict);

// Where L0 goes with dynamic levels. The steps go on from there, so it is no
// deeper than any run. That step is one job, so it stops short of a large
// level.
int ManualLevelUnderL0(const VersionStorageInfo& version, bool jobs_running,
                       uint64_t most_bytes);

}  // namespace ROCKSDB_NAMESPACE::shale
