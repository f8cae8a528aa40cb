// Which files a job under L0 takes. REQUIRES: the DB mutex.
//
// One rule keeps reads right: a job takes every file that its inputs overlap in
// the levels that they pass, and in the one that they go to. Each function here
// gives files that obey it.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "db/compaction/compaction_picker.h"
#include "shale/db/compaction/stack_census.h"

namespace ROCKSDB_NAMESPACE::shale {

// By rising level, and none is empty.
using Inputs = std::vector<CompactionInputFiles>;

struct KeySpan {
  InternalKey smallest;
  InternalKey largest;
};

struct Slicing {
  Inputs inputs;
  int into = 0;
  // It is short of its goal, and must cut its outputs at every slice below.
  bool prepares = false;
};

class Slicer {
 public:
  Slicer(const CompactionPicker& picker, const VersionStorageInfo& version);

  // `inputs` must not be empty.
  // The census's bound, or less on a disk that has filled since.
  uint64_t job_bytes() const { return job_bytes_; }

  KeySpan SpanOf(const Inputs& inputs) const;
  std::vector<FileMetaData*> FilesIn(const KeySpan& span, int level) const;

  // What must go along if the files of `top` in `span` go down to `into`; or if
  // `cells` do.
  Inputs Closure(KeySpan span, int top, int into) const;
  Inputs Closure(const CompactionInputFiles& cells, int into) const;

  // Whether no other job has any of them, or writes where they pass.
  bool AreFree(const Inputs& inputs, int into) const;

  // The runs of `inputs`, less L0.
  Stack StackOf(const Inputs& inputs) const;

  // The next job of a merge of `span`, within job_bytes if any job can be.
  // `*cut` has the files that were cut before, which is tried only once.
  std::optional<Slicing> NextSlice(const KeySpan& span, int top, int into,
                                   std::set<std::string>* cut) const;

  // A move of the newest run that has a gap under it. `inputs` reach down to
  // the last level.
  std::optional<Slicing> Lowering(const Inputs& inputs,
                                  const ImmutableOptions& ioptions,
                                  const MutableCFOptions& options) const;

  // The most files from the start of `files` that go to `into` within `most`
  // bytes, and at least one.
  Inputs Leading(const std::vector<FileMetaData*>& files, int top, int into,
                 uint64_t most) const;

 private:
  uint64_t BytesOf(const Inputs& inputs) const;
  std::optional<Slicing> Prepare(Inputs inputs, int into,
                                 std::set<std::string>* cut) const;

  const CompactionPicker& picker_;
  const VersionStorageInfo& version_;
  const StackCensus& census_;
  const uint64_t job_bytes_;
};

// Whether a job obeys that rule: in L0, when it has been picked from `version`;
// and under L0, when it has just been installed as `version`.
bool TakesTheOlderCells(const Compaction& job,
                        const VersionStorageInfo& version);
bool KeptTheOrder(Compaction* job, const VersionStorageInfo& version);

}  // namespace ROCKSDB_NAMESPACE::shale
