#include "shale/table/guided_iterator.h"

#include <algorithm>
#include <chrono>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// About as many files as stock's L0 has.
constexpr size_t kFreeOpens = 2;

// A thread that was put off the CPU must not pay for a drain by itself.
constexpr uint64_t kMaxOpenNanos = 1'000'000;

constexpr uint64_t kGuideSearchNanos = 250;

// The user's readahead_size is for each file of a tree, which has about so many
// over a key.
constexpr size_t kReadaheadFiles = 8;

}  // namespace

GuidedIterator::GuidedIterator(const ReadOptions& options)
    : options_(options), readahead_(options.readahead_size) {
  // A seek must end with its entry at hand.
  options_.async_io = false;
  options_.total_order_seek = true;
  options_.auto_prefix_mode = false;
  options_.prefix_same_as_start = false;
}

void GuidedIterator::SetPinnedItersMgr(PinnedIteratorsManager* manager) {
  pinning_ = manager;
  for (Lane& lane : lanes_) {
    if (lane.entries.iter() != nullptr) {
      lane.entries.SetPinnedItersMgr(manager);
    }
  }
}

void GuidedIterator::SwitchTo(const GuidedColumn* column) {
  open_.clear();
  waiting_.clear();
  narrowed_.reset();
  if (std::exchange(column_, column) == column) {
    return;
  }
  for (Lane& lane : lanes_) {
    if (InternalIterator* entries = lane.entries.iter(); entries && Pins()) {
      pinning_->PinIterator(entries);
    } else {
      delete entries;
    }
  }
  lanes_.clear();
}

void GuidedIterator::Invalidate(Status status) {
  open_.clear();
  waiting_.clear();
  status_ = std::move(status);
}

bool GuidedIterator::NarrowTo(const Slice& prefix) {
  column_->FindPrefix(prefix, &narrowed_.emplace());
  column_->policy().prefix_filtered_seeks.Add(narrowed_->empty() ? 1 : 0);
  return !narrowed_->empty();
}

bool GuidedIterator::KeyIsLater(const Lane* a, const Lane* b) const {
  const int order =
      column_->order().icmp().Compare(a->entries.key(), b->entries.key());
  return backward_ ? order < 0 : order > 0;
}

// A stem stands for all keys that start with it, so in either direction it
// comes before a longer one.
bool GuidedIterator::StemIsLater(const Lane* a, const Lane* b) const {
  Slice first = a->cursor.stem();
  const Slice second = b->cursor.stem();
  const bool longer = first.size() > second.size();
  first.remove_suffix(longer ? first.size() - second.size() : 0);
  const int side = a->cell->guide().Side(first, second);
  return side == 0 ? longer : (side > 0) != backward_;
}

void GuidedIterator::Start(const std::optional<Slice>& target, bool backward) {
  // It may be the present key.
  target_ = target ? std::optional(target->ToString()) : std::nullopt;
  Invalidate(Status::OK());
  backward_ = backward;
  opened_ = 0;
  if (lanes_.empty()) {
    lanes_.reserve(column_->size());
    for (size_t i = 0; i < column_->size(); ++i) {
      lanes_.emplace_back(&column_->cell(i));
    }
    options_.readahead_size =
        readahead_ / std::max<size_t>(lanes_.size() / kReadaheadFiles, 1);
  }
  column_->policy().hinted_searches.Add(column_->policy().use_hints ? 1 : 0);
  const size_t count = narrowed_ ? narrowed_->size() : lanes_.size();
  for (size_t i = 0; i < count && status_.ok(); ++i) {
    Enter(&lanes_[narrowed_ ? (*narrowed_)[i] : i]);
  }
  narrowed_.reset();
  lost_nanos_ += (count - std::min(count, kFreeOpens)) * kGuideSearchNanos;
  Settle();
}

void GuidedIterator::Enter(Lane* lane) {
  lane->sought = false;
  if (!lane->cell->guide().has_stems() || !column_->policy().use_hints) {
    Open(lane);
    return;
  }
  if (target_) {
    const Slice key = column_->order().Bare(*target_);
    backward_ ? lane->cursor.SeekForPrev(key) : lane->cursor.Seek(key);
  } else {
    backward_ ? lane->cursor.SeekToLast() : lane->cursor.SeekToFirst();
  }
  Wait(lane);
}

void GuidedIterator::Wait(Lane* lane) {
  if (lane->cursor.Valid()) {
    waiting_.push_back(lane);
    std::push_heap(waiting_.begin(), waiting_.end(),
                   [this](Lane* a, Lane* b) { return StemIsLater(a, b); });
  }
}

void GuidedIterator::Settle() {
  const Slice* bound =
      backward_ ? options_.iterate_lower_bound : options_.iterate_upper_bound;
  while (!waiting_.empty()) {
    Lane* const lane = waiting_.front();
    const auto comes_after = [&](const Slice& key) {
      const int side = lane->cell->guide().Side(lane->cursor.stem(), key);
      return backward_ ? side < 0 : side > 0;
    };
    if (Valid() && comes_after(column_->order().Bare(key()))) {
      return;
    }
    if (bound != nullptr && comes_after(*bound)) {
      waiting_.clear();
      return;
    }
    std::pop_heap(waiting_.begin(), waiting_.end(),
                  [this](Lane* a, Lane* b) { return StemIsLater(a, b); });
    waiting_.pop_back();
    Open(lane);
  }
}

void GuidedIterator::Open(Lane* lane) {
  using Clock = std::chrono::steady_clock;
  const auto start =
      ++opened_ > kFreeOpens ? Clock::now() : Clock::time_point();
  IteratorWrapper& entries = lane->entries;
  if (entries.iter() == nullptr) {
    entries.Set(lane->cell->NewPlainIterator(
        options_, TableReaderCaller::kUserIterator, 0));
    entries.SetPinnedItersMgr(pinning_);
  }
  if (std::exchange(lane->sought, true)) {
    entries.Next();
  } else if (target_) {
    backward_ ? entries.SeekForPrev(*target_) : entries.Seek(*target_);
  } else {
    backward_ ? entries.SeekToLast() : entries.SeekToFirst();
  }
  if (opened_ > kFreeOpens) {
    lost_nanos_ += std::min<uint64_t>(
        (Clock::now() - start) / std::chrono::nanoseconds(1), kMaxOpenNanos);
  }
  Offer(lane);
}

void GuidedIterator::Offer(Lane* lane) {
  if (lane->entries.Valid()) {
    open_.push_back(lane);
    std::push_heap(open_.begin(), open_.end(),
                   [this](Lane* a, Lane* b) { return KeyIsLater(a, b); });
  } else if (Status s = lane->entries.status(); !s.ok()) {
    Invalidate(std::move(s));
  }
}

// True if the guide knows what follows the lane's entry. Its cursor is then
// there.
bool GuidedIterator::WaitsAgain(Lane* lane) const {
  if (backward_ || !lane->cell->sparse() || lanes_.size() <= kFreeOpens) {
    return false;
  }
  const Slice key = column_->order().Bare(lane->entries.key());
  for (Guide::Cursor& cursor = lane->cursor; cursor.Valid(); cursor.Next()) {
    const int side = lane->cell->guide().Side(cursor.stem(), key);
    if (side == 0 && cursor.alone()) {
      cursor.Next();
      return true;
    }
    if (side >= 0) {
      break;
    }
  }
  return false;
}

void GuidedIterator::Step(bool backward) {
  if (backward != backward_) {
    Start(key(), backward);
    if (!Valid() || column_->order().icmp().Compare(key(), *target_) != 0) {
      return;
    }
  }
  std::pop_heap(open_.begin(), open_.end(),
                [this](Lane* a, Lane* b) { return KeyIsLater(a, b); });
  Lane* const lane = open_.back();
  open_.pop_back();
  if (WaitsAgain(lane)) {
    Wait(lane);
  } else {
    backward ? lane->entries.Prev() : lane->entries.Next();
    Offer(lane);
  }
  Settle();
}

}  // namespace ROCKSDB_NAMESPACE::shale
