// Reads a GuidedColumn as one sorted run, in both directions.
//
// A block costs a read, and a column may have hundreds of cells. So a cell
// waits, known only by a stem from its guide, until nothing at hand is sure to
// come before that stem. Where each entry has its own block, a cell goes back
// to waiting after each. A short scan then reads the blocks that it returns.

#pragma once

#include <optional>
#include <vector>

#include "db/pinned_iterators_manager.h"
#include "shale/table/guided_column.h"
#include "table/iterator_wrapper.h"

namespace ROCKSDB_NAMESPACE::shale {

class GuidedIterator : public InternalIterator {
 public:
  // What `options` point to outlives the iterator.
  explicit GuidedIterator(const ReadOptions& options);
  ~GuidedIterator() override { SwitchTo(nullptr); }

  bool Valid() const final { return !open_.empty(); }
  void SeekToFirst() override { Start(std::nullopt, /*backward=*/false); }
  void SeekToLast() override { Start(std::nullopt, /*backward=*/true); }
  void Seek(const Slice& target) override { Start(target, false); }
  void SeekForPrev(const Slice& target) override { Start(target, true); }
  void Next() override { Step(/*backward=*/false); }
  void Prev() override { Step(/*backward=*/true); }

  Slice key() const final { return current().key(); }
  Slice value() const final { return current().value(); }
  Status status() const final { return status_; }
  uint64_t write_unix_time() const final { return current().write_unix_time(); }

  void SetPinnedItersMgr(PinnedIteratorsManager* manager) final;
  bool IsKeyPinned() const final { return Pins() && current().IsKeyPinned(); }
  bool IsValuePinned() const final {
    return Pins() && current().IsValuePinned();
  }

  // For an iterator that goes from column to column. `column` may be null.
  void SwitchTo(const GuidedColumn* column);
  void Invalidate(Status status);

  // Returns whether any cell may have keys with `prefix`. If so, the next seek
  // reads only those cells.
  bool NarrowTo(const Slice& prefix);

  // The time spent on cells since the last call, but for the first few after a
  // seek: one run would have needed those too.
  uint64_t TakeLostNanos() { return std::exchange(lost_nanos_, 0); }

 private:
  struct Lane {
    explicit Lane(const GuidedCell* of) : cell(of), cursor(&of->guide()) {}

    const GuidedCell* cell;
    Guide::Cursor cursor;
    IteratorWrapper entries;  // Null until it is first opened.
    bool sought = false;      // Since Start. If it waits, it needs a step.
  };

  const IteratorWrapper& current() const { return open_.front()->entries; }
  bool Pins() const { return pinning_ && pinning_->PinningEnabled(); }

  void Start(const std::optional<Slice>& target, bool backward);
  void Enter(Lane* lane);
  void Step(bool backward);
  bool WaitsAgain(Lane* lane) const;
  void Wait(Lane* lane);
  void Settle();
  void Open(Lane* lane);
  void Offer(Lane* lane);
  bool KeyIsLater(const Lane* a, const Lane* b) const;
  bool StemIsLater(const Lane* a, const Lane* b) const;

  ReadOptions options_;
  const size_t readahead_;  // The user's, for the whole column.
  const GuidedColumn* column_ = nullptr;
  PinnedIteratorsManager* pinning_ = nullptr;
  std::vector<Lane> lanes_;  // Made at the first seek in a column.
  std::optional<std::vector<uint32_t>> narrowed_;

  bool backward_ = false;
  std::optional<std::string> target_;  // Of the last seek.
  Status status_;

  // Heaps, with the first in the iterator's direction on top.
  std::vector<Lane*> open_;
  std::vector<Lane*> waiting_;

  size_t opened_ = 0;  // Since the last seek.
  uint64_t lost_nanos_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
