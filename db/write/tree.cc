#include "shale/db/write/tree.h"

#include <chrono>
#include <new>
#include <thread>

#include "port/port.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A node is held for tens of nanoseconds, unless its writer has lost its core.
void AwaitUnlock(const TreeNode& node) {
  constexpr int kSpins = 100;
  constexpr int kYields = 100;
  for (int tries = 0; node.state().locked();) {
    Interleave(/*waiting=*/true);
    if (tries < kSpins) {
      port::AsmVolatilePause();
      ++tries;
    } else if (tries < kSpins + kYields) {
      std::this_thread::yield();
      ++tries;
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

}  // namespace

EntryTree::EntryTree(Allocator* allocator)
    : allocator_(allocator),
      first_leaf_(new (NodeMemory()) TreeNode(nullptr)),
      root_(first_leaf_) {}

TreeNode::Place EntryTree::Find(const EntryKey& key, int level) const {
  TreeNode* node = root();
  const TreeNode* bound = nullptr;
  while (node->level() > level) {
    const TreeNode::Place place = node->Search(key, bound);
    node = TreeNode::Child(place.before);
    node->Prefetch();
    bound = TreeNode::Child(place.after);
  }
  return node->Search(key, bound);
}

TreeNode::Place EntryTree::FindFrom(TreeNode* leaf, const EntryKey& key) const {
  if (leaf != nullptr &&
      (leaf->low() == nullptr || key.Compare(EntryKey(leaf->low())) >= 0)) {
    const TreeNode* const next = leaf->next();
    if (next == nullptr || key.Compare(EntryKey(next->low())) < 0) {
      return leaf->Search(key, next);
    }
  }
  return Find(key);
}

bool EntryTree::Insert(const char* entry, Writers writers, TreeNode** leaf) {
  const EntryKey key(entry);
  TreeNode::Place place = FindFrom(*leaf, key);
  TreeNode* const right = Put(key, entry, writers, &place);
  *leaf = place.node;
  if (right != nullptr) {
    Adopt(right, writers);
    *leaf = key.Compare(EntryKey(right->low())) < 0 ? place.node : right;
  }
  return !place.equal;
}

// Does nothing if the key is there. Returns the node that a split made, if any.
TreeNode* EntryTree::Put(const EntryKey& key, const void* slot, Writers writers,
                         TreeNode::Place* place) {
  while (!place->equal) {
    TreeNode* const node = place->node;
    if (!node->Lock(place->state, writers == Writers::kMany)) {
      AwaitUnlock(*node);
      *place = node->Search(key, place->next);
    } else if (place->state.count() < TreeNode::kSlots) {
      node->Add(*place, key, slot);
      break;
    } else {
      return node->Split(*place, slot, NodeMemory());
    }
  }
  return nullptr;
}

// Gives a parent to `node`, and to each node that this splits off in turn.
void EntryTree::Adopt(TreeNode* node, Writers writers) {
  while (node != nullptr) {
    if (TreeNode* const top = root(); top->level() == node->level()) {
      // If this fails, another writer has added the level.
      root_.Replace(top, new (NodeMemory()) TreeNode(top));
    }
    const EntryKey key(node->low());
    TreeNode::Place place = Find(key, node->level() + 1);
    node = Put(key, node, writers, &place);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
