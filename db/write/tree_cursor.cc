#include "shale/db/write/tree_cursor.h"

namespace ROCKSDB_NAMESPACE::shale {

void TreeCursor::Move(TreeNode* leaf, NodeState state, int index,
                      const void* slot) {
  leaf_ = leaf;
  state_ = state;
  index_ = fetched_ = index;
  entry_ = static_cast<const char*>(slot);
}

void TreeCursor::MoveToStart(TreeNode* leaf) {
  if (leaf == nullptr) {
    entry_ = nullptr;
    return;
  }
  const NodeState state = leaf->state();
  Move(leaf, state, 0, leaf->slot(0));
}

void TreeCursor::MoveAfter(const TreeNode::Place& place) {
  if (place.after != nullptr) {
    Move(place.node, place.state, place.index, place.after);
  } else {
    MoveToStart(place.next);
  }
}

// Only the first leaf can have nothing before a key that it covers.
void TreeCursor::MoveBefore(const TreeNode::Place& place) {
  Move(place.node, place.state, place.index - 1, place.before);
}

void TreeCursor::SeekToLast() {
  for (TreeNode* node = tree_->root();;) {
    const NodeState state = node->state();
    int index = std::max(state.count() - 1, 0);
    const void* last = nullptr;
    for (; index < TreeNode::kSlots; ++index) {
      const void* const slot = node->slot(index);
      if (slot == nullptr) {
        break;
      }
      last = slot;
    }
    // Without a neighbour the node has never split, so has lost no slot.
    if (TreeNode* const next = node->next()) {
      node = next;
    } else if (node->level() > 0) {
      node = TreeNode::Child(last);
    } else {
      Move(node, state, index - 1, last);
      return;
    }
  }
}

void TreeCursor::SeekAtRandom(uint64_t random) {
  for (TreeNode* node = tree_->root();;) {
    const NodeState state = node->state();
    const uint64_t count = std::max(state.count(), 1);
    int index = static_cast<int>(random % count);
    random /= count;
    const void* slot = node->slot(index);
    if (slot == nullptr) {
      index = 0;
      slot = node->slot(0);
    }
    if (node->level() == 0) {
      Move(node, state, index, slot);
      return;
    }
    node = TreeNode::Child(slot);
  }
}

void TreeCursor::NextSlowly() {
  TreeNode* const next = leaf_->next();
  if (!leaf_->Unchanged(state_)) {
    MoveAfter(leaf_->Search(EntryKey(entry_), nullptr));
    return;
  }
  const int fetched = fetched_ - state_.count();
  MoveToStart(next);
  if (next != nullptr) {
    fetched_ = std::max(fetched, 0);
    if (const TreeNode* const following = next->next()) {
      following->Prefetch();
    }
    PrefetchAhead();
  }
}

// The lead builds up over a few steps, as many scans take no more.
void TreeCursor::PrefetchSlowly() {
  const int count = state_.count();
  const TreeNode* const next = leaf_->next();
  fetched_ = std::max(fetched_, index_);
  const int last = std::min(index_ + kLead, fetched_ + 3);
  while (fetched_ < last) {
    ++fetched_;
    if (fetched_ < count) {
      PrefetchEntry(leaf_->slot(fetched_));
    } else if (next != nullptr) {
      PrefetchEntry(next->slot(fetched_ - count));
    }
  }
}

void TreeCursor::Prev() {
  if (index_ > 0) {
    const void* const slot = leaf_->slot(index_ - 1);
    if (leaf_->Unchanged(state_)) {
      Move(leaf_, state_, index_ - 1, slot);
      PrefetchEntry(leaf_->slot(std::max(index_ - kLead / 2, 0)));
      return;
    }
  }
  MoveBefore(tree_->Find(EntryKey(entry_).JustBefore()));
}

}  // namespace ROCKSDB_NAMESPACE::shale
