#include "shale/db/layer_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {

// Returns whether the segment has cells to read. If not, there is no position.
bool LayerIterator::Open(size_t segment) {
  const CellLayer::Column& column = layer_.column(segment);
  segment_ = segment;
  overhangs_ = column.overhangs;
  Invalidate(column.status);
  SwitchTo(column.stack ? &*column.stack : nullptr);
  return column.stack.has_value();
}

void LayerIterator::SeekToFirst() {
  if (Open(0)) {
    StackIterator::SeekToFirst();
  }
  SkipForward();
}

void LayerIterator::SeekToLast() {
  if (Open(index_.num_segments() - 1)) {
    StackIterator::SeekToLast();
  }
  SkipBackward();
}

void LayerIterator::Seek(const Slice& target) {
  if (Open(index_.FindSegment(order_.Bare(target)))) {
    StackIterator::Seek(target);
  }
  SkipForward();
}

void LayerIterator::SeekForPrev(const Slice& target) {
  if (Open(index_.FindSegment(order_.Bare(target)))) {
    StackIterator::SeekForPrev(target);
  }
  SkipBackward();
}

void LayerIterator::Next() {
  StackIterator::Next();
  SkipForward();
}

void LayerIterator::Prev() {
  StackIterator::Prev();
  SkipBackward();
}

// A cell that overhangs its segment is in the next one too, and is read there.
void LayerIterator::SkipForward() {
  while (segment_ + 1 < index_.num_segments()) {
    const Slice& end = index_.start(segment_ + 1);
    if (Valid() ? !overhangs_ || order_.CompareBare(order_.Bare(key()), end) < 0
                : !status().ok()) {
      return;
    }
    const Slice* bound = options_.iterate_upper_bound;
    if (bound != nullptr && order_.CompareBare(end, *bound) >= 0) {
      Invalidate(Status::OK());
      return;
    }
    if (!Open(segment_ + 1)) {
      continue;
    }
    if (overhangs_) {
      StackIterator::Seek(order_.Before(end));
    } else {
      StackIterator::SeekToFirst();
    }
  }
}

void LayerIterator::SkipBackward() {
  while (segment_ > 0) {
    const Slice& start = index_.start(segment_);
    if (Valid()
            ? !overhangs_ || order_.CompareBare(order_.Bare(key()), start) >= 0
            : !status().ok()) {
      return;
    }
    const Slice* bound = options_.iterate_lower_bound;
    if (bound != nullptr && order_.CompareBare(start, *bound) <= 0) {
      Invalidate(Status::OK());
      return;
    }
    if (!Open(segment_ - 1)) {
      continue;
    }
    if (overhangs_) {
      StackIterator::SeekForPrev(order_.Before(start));
    } else {
      StackIterator::SeekToLast();
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
