// A position in an EntryTree, which stays valid under inserts.
//
// While its leaf is unchanged, a step is to the slot beside. Otherwise it is a
// search for the entry's key. Either way it passes over no entry that was
// inserted before the step began, or before the entry that it ends at was. So a
// reader that tails ascending keys skips none.

#pragma once

#include "shale/db/write/tree.h"

namespace ROCKSDB_NAMESPACE::shale {

class TreeCursor {
 public:
  explicit TreeCursor(const EntryTree* tree) : tree_(tree) {}

  // Null if it is at none.
  const char* entry() const { return entry_; }

  // To the first entry that is not before `key`; the last that is not after it.
  void Seek(const EntryKey& key) { MoveAfter(tree_->Find(key.JustBefore())); }
  void SeekForPrev(const EntryKey& key) { MoveBefore(tree_->Find(key)); }

  // As Seek, but may end at none if that entry has another user key. This saves
  // the caller a cache miss.
  void SeekVersion(const EntryKey& key) {
    const TreeNode::Place place = tree_->Find(key.JustBefore());
    if (place.apart) {
      entry_ = nullptr;
    } else {
      MoveAfter(place);
    }
  }

  void SeekToFirst() { MoveToStart(tree_->first_leaf()); }
  void SeekToLast();

  // To an entry that `random` chooses. Those of emptier nodes are likelier.
  void SeekAtRandom(uint64_t random);

  // These require an entry.
  void Next() {
    const int index = index_ + 1;
    if (index < state_.count()) {
      const void* const slot = leaf_->slot(index);
      if (leaf_->Unchanged(state_)) {
        index_ = index;
        entry_ = static_cast<const char*>(slot);
        PrefetchAhead();
        return;
      }
    }
    NextSlowly();
  }
  void Prev();

 private:
  // How many entries a scan asks for before it needs them.
  static constexpr int kLead = 8;

  static void PrefetchEntry(const void* entry) {
    if (entry != nullptr) {
      __builtin_prefetch(entry);
      __builtin_prefetch(static_cast<const char*>(entry) + 64);
    }
  }

  void PrefetchAhead() {
    if (fetched_ == index_ + kLead - 1 && fetched_ + 1 < state_.count()) {
      PrefetchEntry(leaf_->slot(++fetched_));
    } else {
      PrefetchSlowly();
    }
  }

  void PrefetchSlowly();
  void NextSlowly();
  void Move(TreeNode* leaf, NodeState state, int index, const void* slot);
  void MoveToStart(TreeNode* leaf);
  void MoveAfter(const TreeNode::Place& place);
  void MoveBefore(const TreeNode::Place& place);

  const EntryTree* tree_;
  const char* entry_ = nullptr;
  TreeNode* leaf_ = nullptr;
  NodeState state_;  // Loaded before `entry_` was.
  int index_ = 0;
  int fetched_ =
      0;  // The last index prefetched; it runs on into the next leaf.
};

}  // namespace ROCKSDB_NAMESPACE::shale
