// Reads a Column as one sorted run, in both directions.
//
// A loser tree picks the next lane with one comparison a level, nearly always
// of two prefixes. Keys and values point into the cells' mappings.

#pragma once

#include <vector>

#include "db/pinned_iterators_manager.h"
#include "shale/table/column.h"
#include "table/internal_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {

class ColumnIterator : public InternalIterator {
 public:
  // With `lazy_values`, a value is verified only by PrepareValue.
  ColumnIterator(const Column* column, bool verify, bool lazy_values)
      : column_(column), verify_(verify), lazy_values_(lazy_values) {}

  bool Valid() const final { return valid_; }
  void SeekToFirst() override;
  void SeekToLast() override;
  void Seek(const Slice& target) override;
  void SeekForPrev(const Slice& target) override;
  void Next() override;
  void Prev() override;
  bool NextAndGetResult(IterateResult* result) final;
  bool PrepareValue() final;

  Slice key() const final { return current().key; }
  Slice value() const final { return current().value; }
  Status status() const final { return status_; }
  uint64_t write_unix_time() const final;

  void SetPinnedItersMgr(PinnedIteratorsManager* manager) final {
    pinning_ = manager;
  }
  bool IsKeyPinned() const final {
    return pinning_ != nullptr && pinning_->PinningEnabled();
  }
  bool IsValuePinned() const final { return IsKeyPinned(); }

 protected:
  // For an iterator that goes from column to column.
  void SwitchTo(const Column* column) { column_ = column; }
  void Invalidate(Status status);

  // Goes to the first entry from `target` on, or backward to the last up to it.
  void Position(const Slice& target, bool backward, bool inclusive);

 private:
  // A lane's standing in the tree. The least rank wins in either direction.
  struct Player {
    uint64_t rank;
    uint32_t lane;
  };

  const RowItem& current() const { return items_[tree_[0].lane]; }
  bool IsSpent(uint32_t lane) const {
    return positions_[lane] >= column_->lane(lane).size;
  }

  void Start(bool backward);
  Player Enter(uint32_t lane);
  bool Load(uint32_t lane);
  bool Beats(const Player& a, const Player& b);
  bool WinsTie(uint32_t a, uint32_t b);
  void BuildTree();
  void Step();
  void PrefetchRunnerUp() const;
  void Settle();

  const Column* column_;
  const bool verify_;
  const bool lazy_values_;
  uint32_t steps_ = 0;  // Since the last seek.
  bool backward_ = false;
  bool valid_ = false;
  bool value_verified_ = false;
  Status status_;
  PinnedIteratorsManager* pinning_ = nullptr;

  // By lane. A position past the end, which is also one before the start, is
  // spent. An item has an empty key until it is loaded.
  std::vector<uint32_t> positions_;
  std::vector<RowItem> items_;

  // [0] is the winner, [1, lanes) the losers; the rest is scratch for building.
  std::vector<Player> tree_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
