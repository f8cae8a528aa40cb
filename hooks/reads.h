// How upstream's read paths reach a matrix, and read the tree under it.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "db/version_edit.h"
#include "options/cf_options.h"
#include "table/multiget_context.h"
#include "util/autovector.h"

namespace ROCKSDB_NAMESPACE {

class MergeIteratorBuilder;

namespace shale {

class L0Index;
class MappingRequest;

// A Version's levels, with L0 cut down to the files that may hold some keys.
// Stock's file pickers walk the result, so they still decide what it means.
class NarrowedLevels {
 public:
  // `index` is null where L0 is not a matrix.
  NarrowedLevels(const L0Index* index, autovector<LevelFilesBrief>* levels)
      : index_(index), all_(levels) {}
  NarrowedLevels(const NarrowedLevels&) = delete;
  NarrowedLevels& operator=(const NarrowedLevels&) = delete;
  ~NarrowedLevels() {
    if (narrowed_) {
      PayForOperands();
    }
  }

  // `keys` is an internal key or a MultiGet range.
  template <class Keys>
  autovector<LevelFilesBrief>* For(const Keys& keys) {
    return index_ == nullptr ? all_ : Narrow(keys);
  }

 private:
  autovector<LevelFilesBrief>* Narrow(const Slice& internal_key);
  autovector<LevelFilesBrief>* Narrow(const MultiGetContext::Range& keys);
  autovector<LevelFilesBrief>* Keep(const std::vector<uint32_t>& positions);
  void PayForOperands() const;

  const L0Index* const index_;
  autovector<LevelFilesBrief>* const all_;
  std::vector<FdWithKeyRange> files_;
  std::optional<autovector<LevelFilesBrief>> narrowed_;
  size_t segment_ = 0;  // Of one of the keys.
  size_t keys_ = 0;
  uint64_t operands_before_ = 0;
};

// Adds all of L0 to `builder`, newest first. Files that the hinted iterator
// cannot read go to `add_run` as sorted runs.
void AddL0Iterators(const L0Index& index, const ReadOptions& options,
                    bool allow_unprepared_value, MergeIteratorBuilder* builder,
                    const std::function<void(const LevelFilesBrief*)>& add_run);

// Books what a scan loses to one of a stack's runs, by sampling its moves.
class RunMeter {
 public:
  // Books the time for which it lives.
  class Timer {
   public:
    Timer(const L0Index* index, const Slice& key) : index_(index), key_(key) {
      if (index_ != nullptr) {
        Start();
      }
    }
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() {
      if (index_ != nullptr) {
        Stop();
      }
    }

   private:
    void Start();
    void Stop() const;

    const L0Index* index_;
    const Slice key_;
    uint64_t start_ = 0;
  };

  // Does nothing unless `level` is over another of stacks. `index` may be null.
  void Watch(const L0Index* index, int level);

  Timer Seek(const Slice& target) const { return {index_, target}; }

  template <class Iterator>
  void Step(const Iterator& from) {
    if (index_ != nullptr && --until_sample_ == 0) {
      PayForSteps(from.key());
    }
  }

 private:
  void PayForSteps(const Slice& key);

  const L0Index* index_ = nullptr;
  uint32_t until_sample_ = 0;
};

// A tailing iterator seeks in every file of L0. `index` may be null.
void OnTailingSeek(const L0Index* index);

// Gathers a compaction's cells into one input.
class ColumnInput {
 public:
  // Returns false if `file` needs an iterator of its own.
  bool Absorb(const FileMetaData& file);
  bool empty() const { return files_.empty(); }
  InternalIterator* NewIterator(const ReadOptions& options) const;

 private:
  std::vector<const FileMetaData*> files_;
};

// Lives while the table cache opens one file, and maps it if it is in L0.
class CellOpener {
 public:
  CellOpener(const ImmutableOptions& ioptions, int level);
  ~CellOpener();

  // The factory to read it with, in place of the one in `options`.
  std::shared_ptr<TableFactory> Factory(const MutableCFOptions& options) const;

  // Wraps stock's reader in one that reads in place, if the file is a cell.
  Status Upgrade(const FileMetaData& file,
                 std::unique_ptr<TableReader>* reader) const;

 private:
  const ImmutableOptions& ioptions_;
  std::unique_ptr<MappingRequest> request_;
};

// Whether its properties are at hand, without IO.
bool IsOpenCell(const FileMetaData& file);

// What `reader` counts against max_open_files: a cell holds no descriptor.
size_t OpenFileCharge(const TableReader& reader);

// How a scan starts to read ahead in an SST.
uint64_t ReadsBeforeReadahead(const ImmutableOptions& ioptions,
                              uint64_t configured);
size_t FirstReadahead(const ImmutableOptions& ioptions, size_t configured,
                      size_t most, size_t block);

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
