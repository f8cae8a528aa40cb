// Carries out db/compaction/stacks.h for one family: where its drains land, and
// the merges that are under way. REQUIRES: the DB mutex.
//
// While writes go on, a merge takes only the bytes that drains have earned for
// it. So a large one is spread over many drains, and holds up none of them.

#pragma once

#include <list>

#include "shale/db/compaction/slices.h"

namespace ROCKSDB_NAMESPACE::shale {

class Matrix;

struct StackJob {
  Move move;
  Slicing files;
  CompactionReason reason = CompactionReason::kLevelL0FilesNum;
  uint64_t file_bytes = UINT64_MAX;  // The most for one output.
};

class StackWork {
 public:
  // All outlive it. Each method takes a Version with stacks.
  StackWork(const CompactionPicker* picker, Matrix* matrix,
            SstFileManager* quota)
      : picker_(*picker), matrix_(*matrix), quota_(quota) {}

  bool HasWork(const VersionStorageInfo& version);

  // What goes ahead of drains; and what does not, for when no drain can start.
  std::optional<StackJob> Pick(const VersionStorageInfo& version, bool ahead,
                               bool nearly_full);

  // The drain of `cells`, or a move that makes room for it.
  std::optional<StackJob> Drain(const Move& move,
                                const CompactionInputFiles& cells,
                                const VersionStorageInfo& version,
                                const ImmutableOptions& ioptions,
                                const MutableCFOptions& options);

 private:
  struct Active {
    Merge merge;
    KeySpan span;  // What is left of it.
    bool has_idle_file = true;
    bool in_the_way = false;  // A drain waits for it.
  };

  StackMoment Observe(const VersionStorageInfo& version);
  void Align(const std::shared_ptr<const Boundaries>& boundaries);
  bool MayRun(const Active& active, const StackMoment& now,
              double garbage) const;
  void Begin(size_t column, const Merge& merge, const StackMoment& now,
             const VersionStorageInfo& version);
  Active* Begin(const Merge& merge, Inputs inputs, const Slicer& slicer);
  std::optional<StackJob> DueJob(const VersionStorageInfo& version);
  void Earn(uint64_t drained, const StackCensus& census);

  const CompactionPicker& picker_;
  Matrix& matrix_;
  SstFileManager* const quota_;  // May be null.
  std::shared_ptr<const Boundaries> boundaries_;
  std::vector<Credits> credits_;  // By column.
  std::list<Active> active_;      // Oldest first.
  std::set<std::string> cut_;
  double earned_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
