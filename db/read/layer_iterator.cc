#include "shale/db/read/layer_iterator.h"

#include "memory/arena.h"
#include "shale/table/column_iterator.h"
#include "shale/table/guided_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// What differs between the two kinds of column.

class MappedColumns : public ColumnIterator {
 protected:
  MappedColumns(const ReadOptions& options, bool lazy_values)
      : ColumnIterator(nullptr, options.verify_checksums, lazy_values) {}

  static const Column* In(const CellLayer::Part& part) {
    return part.mapped ? &*part.mapped : nullptr;
  }
  static bool HasPrefix(const Column& column, const Slice& target,
                        const Slice& prefix) {
    return column.HoldsPrefix(target, prefix);
  }
  static uint64_t SeekNanos(size_t lanes) { return lanes * kLaneNanos; }
  static uint64_t TakeLostNanos() { return 0; }

  // The present key, for use after a step.
  Slice KeepKey() const { return key(); }
};

class GuidedColumns : public GuidedIterator {
 protected:
  GuidedColumns(const ReadOptions& options, bool /*lazy_values*/)
      : GuidedIterator(options) {}

  static const GuidedColumn* In(const CellLayer::Part& part) {
    return part.guided ? &*part.guided : nullptr;
  }
  bool HasPrefix(const GuidedColumn&, const Slice&, const Slice& prefix) {
    return NarrowTo(prefix);
  }
  static uint64_t SeekNanos(size_t /*lanes*/) { return 0; }

  Slice KeepKey() { return kept_.assign(key().data(), key().size()); }

 private:
  std::string kept_;
};

template <class Columns>
class LayerIterator final : public Columns {
 public:
  using Columns::Invalidate;
  using Columns::key;
  using Columns::status;
  using Columns::Valid;

  LayerIterator(const CellLayer& layer, const ReadOptions& options,
                bool lazy_values)
      : Columns(options, lazy_values),
        layer_(layer),
        index_(layer.index()),
        order_(index_.order()),
        options_(options) {}

  void SeekToFirst() override {
    if (Open(0)) {
      Columns::SeekToFirst();
    }
    SkipForward();
    PayForCells();
  }

  void SeekToLast() override {
    if (Open(index_.num_segments() - 1)) {
      Columns::SeekToLast();
    }
    SkipBackward();
    PayForCells();
  }

  void Seek(const Slice& target) override {
    if (OpenAt(target, /*backward=*/false)) {
      SkipForward();
      PayForCells();
    }
  }

  void SeekForPrev(const Slice& target) override {
    if (OpenAt(target, /*backward=*/true)) {
      SkipBackward();
      PayForCells();
    }
  }

  void Next() override {
    const Slice passed = this->KeepKey();
    Columns::Next();
    SkipForward();
    PayForStep(passed);
  }

  void Prev() override {
    const Slice passed = this->KeepKey();
    Columns::Prev();
    SkipBackward();
    PayForStep(passed);
  }

 private:
  // Returns whether the segment has cells to read. If not, there is no
  // position.
  bool Open(size_t segment) {
    const CellLayer::Part& part = layer_.part(segment);
    segment_ = segment;
    overhangs_ = part.overhangs;
    Invalidate(part.status);
    this->SwitchTo(Columns::In(part));
    return Columns::In(part) != nullptr;
  }

  // Returns false if the layer has nothing for a seek to `target`.
  bool OpenAt(const Slice& target, bool backward) {
    const bool has_cells = Open(index_.FindSegment(order_.Bare(target)));
    const size_t lanes =
        has_cells ? Columns::In(layer_.part(segment_))->size() : 0;
    const bool wanted = status().ok() && MayHavePrefix(target, backward);
    index_.PayRent(segment_,
                   wanted ? Columns::SeekNanos(lanes) : lanes * kFilterNanos,
                   wanted ? kFreeSeekNanos : kFreeGetNanos);
    if (wanted && has_cells) {
      backward ? Columns::SeekForPrev(target) : Columns::Seek(target);
    }
    return wanted;
  }

  // As in stock's tables, whose results past the prefix are then undefined.
  bool SeeksWithinPrefix(const Slice& prefix, bool backward) const {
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

  bool MayHavePrefix(const Slice& target, bool backward) {
    const Prefixes* prefixes = index_.prefixes();
    const Slice bare = order_.Bare(target);
    if (prefixes == nullptr || !prefixes->extractor->InDomain(bare)) {
      return true;
    }
    const Slice prefix = prefixes->extractor->Transform(bare);
    // A prefix that goes on in another segment is in some cell anyway.
    if (!SeeksWithinPrefix(prefix, backward) ||
        (segment_ > 0 && prefixes->Has(index_.start(segment_), prefix)) ||
        (segment_ + 1 < index_.num_segments() &&
         prefixes->Has(index_.start(segment_ + 1), prefix))) {
      return true;
    }
    const auto* column = Columns::In(layer_.part(segment_));
    const bool matched = column && this->HasPrefix(*column, target, prefix);
    index_.tickers().Sought(matched);
    return matched;
  }

  void PayForCells() { index_.PayRent(segment_, this->TakeLostNanos(), 0); }

  // A tombstone also stands for the entry that it hides below.
  void PayForStep(const Slice& passed) {
    PayForCells();
    const ValueType type = ExtractValueType(passed);
    const Slice bare = order_.Bare(passed);
    if (type == kTypeDeletion || type == kTypeSingleDeletion ||
        type == kTypeDeletionWithTimestamp) {
      index_.rent().Pay(2 * kDeadEntryNanos, bare);
    } else if (Valid() && order_.Bare(key()) == bare) {
      index_.rent().Pay(kDeadEntryNanos, bare);
    }
  }

  // A cell that overhangs its segment is in the next one too, and is read
  // there.
  void SkipForward() {
    while (segment_ + 1 < index_.num_segments()) {
      const Slice& end = index_.start(segment_ + 1);
      if (Valid()
              ? !overhangs_ || order_.CompareBare(order_.Bare(key()), end) < 0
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
        Columns::Seek(order_.Before(end));
      } else {
        Columns::SeekToFirst();
      }
    }
  }

  void SkipBackward() {
    while (segment_ > 0) {
      const Slice& start = index_.start(segment_);
      if (Valid() ? !overhangs_ ||
                        order_.CompareBare(order_.Bare(key()), start) >= 0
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
        Columns::SeekForPrev(order_.Before(start));
      } else {
        Columns::SeekToLast();
      }
    }
  }

  const CellLayer& layer_;
  const L0Index& index_;
  const KeyOrder& order_;
  const ReadOptions& options_;
  size_t segment_ = 0;
  bool overhangs_ = false;
};

template <class Iterator, class... Arguments>
InternalIterator* NewIn(Arena* arena, const Arguments&... arguments) {
  return new (arena->AllocateAligned(sizeof(Iterator))) Iterator(arguments...);
}

}  // namespace

InternalIterator* NewLayerIterator(const CellLayer& layer,
                                   const ReadOptions& options, bool lazy_values,
                                   Arena* arena) {
  return layer.guided() ? NewIn<LayerIterator<GuidedColumns>>(
                              arena, layer, options, lazy_values)
                        : NewIn<LayerIterator<MappedColumns>>(
                              arena, layer, options, lazy_values);
}

}  // namespace ROCKSDB_NAMESPACE::shale
