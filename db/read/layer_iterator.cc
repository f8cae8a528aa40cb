#include "shale/db/read/layer_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {

// Returns whether the segment has cells to read. If not, there is no position.
bool LayerIterator::Open(size_t segment) {
  const CellLayer::Part& part = layer_.part(segment);
  segment_ = segment;
  overhangs_ = part.overhangs;
  Invalidate(part.status);
  SwitchTo(part.column ? &*part.column : nullptr);
  return part.column.has_value();
}

// As in stock's tables, whose results past the prefix are then undefined.
bool LayerIterator::SeeksWithinPrefix(const Slice& prefix,
                                      bool backward) const {
  if (!options_.auto_prefix_mode) {
    return !options_.total_order_seek || options_.prefix_same_as_start;
  }
  const Prefixes& prefixes = *index_.prefixes();
  const Slice* bound = options_.iterate_upper_bound;
  size_t length = 0;
  return !backward && bound != nullptr &&
         (prefixes.Has(*bound, prefix) ||
          (prefixes.extractor->FullLengthEnabled(&length) &&
           bound->size() == length &&
           order_.ucmp()->IsSameLengthImmediateSuccessor(prefix, *bound)));
}

bool LayerIterator::MayHavePrefix(const Slice& target, bool backward) const {
  const Prefixes* prefixes = index_.prefixes();
  const Slice key = order_.Bare(target);
  if (prefixes == nullptr || !prefixes->extractor->InDomain(key)) {
    return true;
  }
  const Slice prefix = prefixes->extractor->Transform(key);
  // A prefix that goes on in another segment is in some cell anyway.
  if (!SeeksWithinPrefix(prefix, backward) ||
      (segment_ > 0 && prefixes->Has(index_.start(segment_), prefix)) ||
      (segment_ + 1 < index_.num_segments() &&
       prefixes->Has(index_.start(segment_ + 1), prefix))) {
    return true;
  }
  const auto& column = layer_.part(segment_).column;
  const bool matched = column && column->HoldsPrefix(target, prefix);
  index_.tickers().Sought(matched);
  return matched;
}

bool LayerIterator::OpenAt(const Slice& target, bool backward) {
  const bool has_cells = Open(index_.FindSegment(order_.Bare(target)));
  const size_t lanes = has_cells ? layer_.part(segment_).column->size() : 0;
  const bool wanted = status().ok() && MayHavePrefix(target, backward);
  index_.PayRent(segment_, lanes * (wanted ? kLaneNanos : kFilterNanos),
                 wanted ? kFreeSeekNanos : kFreeGetNanos);
  if (wanted && has_cells) {
    Position(target, backward, /*inclusive=*/true);
  }
  return wanted;
}

// A tombstone also stands for the entry that it hides below.
inline void LayerIterator::PayIfDead(const Slice& passed) const {
  const ValueType type = ExtractValueType(passed);
  const Slice bare = order_.Bare(passed);
  if (type == kTypeDeletion || type == kTypeSingleDeletion ||
      type == kTypeDeletionWithTimestamp) {
    index_.rent().Pay(2 * kDeadEntryNanos, bare);
  } else if (Valid() && order_.Bare(key()) == bare) {
    index_.rent().Pay(kDeadEntryNanos, bare);
  }
}

void LayerIterator::SeekToFirst() {
  if (Open(0)) {
    ColumnIterator::SeekToFirst();
  }
  SkipForward();
}

void LayerIterator::SeekToLast() {
  if (Open(index_.num_segments() - 1)) {
    ColumnIterator::SeekToLast();
  }
  SkipBackward();
}

void LayerIterator::Seek(const Slice& target) {
  if (OpenAt(target, /*backward=*/false)) {
    SkipForward();
  }
}

void LayerIterator::SeekForPrev(const Slice& target) {
  if (OpenAt(target, /*backward=*/true)) {
    SkipBackward();
  }
}

void LayerIterator::Next() {
  const Slice passed = key();
  ColumnIterator::Next();
  SkipForward();
  PayIfDead(passed);
}

void LayerIterator::Prev() {
  const Slice passed = key();
  ColumnIterator::Prev();
  SkipBackward();
  PayIfDead(passed);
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
      ColumnIterator::Seek(order_.Before(end));
    } else {
      ColumnIterator::SeekToFirst();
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
      ColumnIterator::SeekForPrev(order_.Before(start));
    } else {
      ColumnIterator::SeekToLast();
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
