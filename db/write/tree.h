// A memtable's entries in key order: a B-link tree, after Lehman and Yao.
//
// Any number of threads may read while any number insert. A reader takes no
// lock, stores nothing and never waits. It sees each entry whose insert has
// returned. A writer locks one node at a time, and waits only for that node.
//
// A split links the new node to its left neighbour, unlocks, and then inserts
// it in the level above like any key. Until then searches come to the neighbour
// and go right. So the upper levels affect only speed.

#pragma once

#include "memory/allocator.h"
#include "shale/db/write/tree_search.h"

namespace ROCKSDB_NAMESPACE::shale {

class EntryTree {
 public:
  // Whether other threads may be inserting at the same time.
  enum class Writers { kOne, kMany };

  // Takes all of its memory from `allocator`, which must outlive it.
  explicit EntryTree(Allocator* allocator);
  EntryTree(const EntryTree&) = delete;
  EntryTree& operator=(const EntryTree&) = delete;

  // False if an entry has the same user key and sequence number. `*leaf` is
  // null or a leaf of this tree to try first, and then the one that took it.
  bool Insert(const char* entry, Writers writers, TreeNode** leaf);

  // REQUIRES: the tree has such a level.
  TreeNode::Place Find(const EntryKey& key, int level = 0) const;

  TreeNode* root() const { return root_.Load(); }
  TreeNode* first_leaf() const { return first_leaf_; }

 private:
  void* NodeMemory() { return allocator_->AllocateAligned(sizeof(TreeNode)); }
  TreeNode::Place FindFrom(TreeNode* leaf, const EntryKey& key) const;
  TreeNode* Put(const EntryKey& key, const void* slot, Writers writers,
                TreeNode::Place* place);
  void Adopt(TreeNode* node, Writers writers);

  Allocator* const allocator_;
  TreeNode* const first_leaf_;
  Published<TreeNode*> root_;  // The first node of the top level.
};

}  // namespace ROCKSDB_NAMESPACE::shale
