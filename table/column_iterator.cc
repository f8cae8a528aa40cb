#include "shale/table/column_iterator.h"

#include <limits>

#include "db/seqno_to_time_mapping.h"

namespace ROCKSDB_NAMESPACE::shale {

// Shorter scans would pay for an entry that they never read.
constexpr uint32_t kLongScanSteps = 16;

void ColumnIterator::Invalidate(Status status) {
  status_ = std::move(status);
  valid_ = false;
}

void ColumnIterator::Start(bool backward) {
  backward_ = backward;
  steps_ = 0;
  status_ = Status::OK();
  positions_.resize(column_->size());
  items_.resize(column_->size());
}

void ColumnIterator::SeekToFirst() {
  Start(/*backward=*/false);
  std::fill(positions_.begin(), positions_.end(), 0);
  BuildTree();
}

void ColumnIterator::SeekToLast() {
  Start(/*backward=*/true);
  for (size_t lane = 0; lane < positions_.size(); ++lane) {
    positions_[lane] = column_->lane(lane).size - 1;
  }
  BuildTree();
}

void ColumnIterator::Seek(const Slice& target) {
  Position(target, /*backward=*/false, /*inclusive=*/true);
}

void ColumnIterator::SeekForPrev(const Slice& target) {
  Position(target, /*backward=*/true, /*inclusive=*/true);
}

void ColumnIterator::Position(const Slice& target, bool backward,
                              bool inclusive) {
  Probe probe = column_->MakeProbe(target, backward == inclusive, verify_);
  Start(backward);
  column_->Cascade(&probe, positions_.data());
  if (probe.damaged != nullptr) {
    Invalidate(probe.damaged->Damaged());
    return;
  }
  for (uint32_t& position : positions_) {
    position -= backward ? 1 : 0;
  }
  BuildTree();
}

void ColumnIterator::Next() {
  if (backward_) {
    Position(key(), /*backward=*/false, /*inclusive=*/false);
  } else {
    Step();
  }
}

void ColumnIterator::Prev() {
  if (backward_) {
    Step();
  } else {
    Position(key(), /*backward=*/true, /*inclusive=*/false);
  }
}

bool ColumnIterator::NextAndGetResult(IterateResult* result) {
  Next();
  if (valid_) {
    result->key = key();
    result->bound_check_result = IterBoundCheck::kUnknown;
    result->value_prepared = value_verified_;
  }
  return valid_;
}

inline ColumnIterator::Player ColumnIterator::Enter(uint32_t lane) {
  items_[lane].key.clear();
  if (IsSpent(lane)) {
    return {std::numeric_limits<uint64_t>::max(), lane};
  }
  const uint64_t prefix = column_->lane(lane).Prefix(positions_[lane]);
  return {backward_ ? ~prefix : prefix, lane};
}

bool ColumnIterator::Load(uint32_t lane) {
  const RowTable& table = *column_->lane(lane).table;
  if (!items_[lane].key.empty() ||
      table.ReadKey(positions_[lane], verify_, &items_[lane])) {
    return true;
  }
  items_[lane].key.clear();
  Invalidate(table.Damaged());
  return false;
}

inline bool ColumnIterator::Beats(const Player& a, const Player& b) {
  return a.rank != b.rank ? a.rank < b.rank : WinsTie(a.lane, b.lane);
}

bool ColumnIterator::WinsTie(uint32_t a, uint32_t b) {
  if (IsSpent(a) || IsSpent(b)) {
    return !IsSpent(a);
  }
  if (!Load(a) || !Load(b)) {
    return false;
  }
  const int order =
      column_->order().icmp().Compare(items_[a].key, items_[b].key);
  return (order != 0 ? order < 0 : a < b) != backward_;
}

void ColumnIterator::BuildTree() {
  // Node n has the children 2n and 2n + 1, and the lanes are the last nodes.
  const auto lanes = static_cast<uint32_t>(column_->size());
  tree_.resize(3 * size_t{lanes});
  Player* const winners = tree_.data() + lanes;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    winners[lanes + lane] = Enter(lane);
  }
  for (size_t node = lanes - 1; node > 0; --node) {
    const Player* const pair = winners + 2 * node;
    const bool second = Beats(pair[1], pair[0]);
    winners[node] = pair[second ? 1 : 0];
    tree_[node] = pair[second ? 0 : 1];
  }
  tree_[0] = winners[1];
  Settle();
}

void ColumnIterator::Step() {
  const uint32_t lane = tree_[0].lane;
  positions_[lane] += backward_ ? -1 : 1;
  Player winner = Enter(lane);
  if (!IsSpent(lane)) {
    column_->lane(lane).table->PrefetchEntry(positions_[lane]);
  }
  for (size_t node = (column_->size() + lane) / 2; node > 0; node /= 2) {
    if (Beats(tree_[node], winner)) {
      std::swap(tree_[node], winner);
    }
  }
  tree_[0] = winner;
  if (++steps_ > kLongScanSteps) {
    PrefetchRunnerUp();
  }
  Settle();
}

// Each entry is in another cell's pages, and so a miss in the cache and the
// TLB. The next to win is most likely the best of those that this one beat.
void ColumnIterator::PrefetchRunnerUp() const {
  Player next = {std::numeric_limits<uint64_t>::max(), tree_[0].lane};
  for (size_t node = (column_->size() + next.lane) / 2; node > 0; node /= 2) {
    next = tree_[node].rank < next.rank ? tree_[node] : next;
  }
  if (next.lane != tree_[0].lane) {
    column_->lane(next.lane).table->PrefetchWholeEntry(positions_[next.lane]);
  }
}

void ColumnIterator::Settle() {
  const uint32_t lane = tree_[0].lane;
  value_verified_ = !verify_;
  valid_ = status_.ok() && !IsSpent(lane) && Load(lane);
  if (valid_ && !lazy_values_) {
    PrepareValue();
  }
}

bool ColumnIterator::PrepareValue() {
  value_verified_ = value_verified_ || RowTable::VerifyValue(current());
  if (!value_verified_) {
    Invalidate(column_->lane(tree_[0].lane).table->Damaged());
  }
  return value_verified_;
}

uint64_t ColumnIterator::write_unix_time() const {
  constexpr uint64_t kUnknown = std::numeric_limits<uint64_t>::max();
  const SeqnoToTimeMapping* times =
      column_->lane(tree_[0].lane).table->source().write_times;
  SequenceNumber seqno = GetInternalKeySeqno(key());
  if (seqno == kUnknownSeqnoBeforeAll) {
    return kUnknownTimeBeforeAll;
  }
  if (times == nullptr) {
    return kUnknown;
  }
  if (ExtractValueType(key()) == kTypeValuePreferredSeqno) {
    if (verify_ && !RowTable::VerifyValue(current())) {
      return kUnknown;
    }
    seqno = ParsePackedValueForSeqno(value());
  }
  return times->GetProximalTimeBeforeSeqno(seqno);
}

}  // namespace ROCKSDB_NAMESPACE::shale
