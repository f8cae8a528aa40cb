// A node of the memtable's tree, which readers search without ever waiting.
//
//   | state | next | low | level | head 0 ... head 31 | slot 0 ... slot 31 |
//
// The slots are in key order, and unused ones are null. A leaf's are entries.
// An inner node's are nodes, whose key is their `low`. A node covers the keys
// from its `low` up to that of `next`, its right neighbour on the same level.
//
// A head is the four bytes of a slot's key that follow the node's prefix, so a
// search reads an entry only where heads tie. The prefix is not stored. Mostly
// it is what the two bounds share, which any key between them has too. Where
// the slots share much more, as at the ends of the tree, it is theirs, and a
// search checks it against one of them.
//
// The rules:
//
// 1. Nodes and entries are never freed. `low` and `level` never change, and a
//    node with a `low` keeps that key in slot 0.
// 2. A writer locks `state` before it stores to a node, and unlocks it with a
//    new version. So a reader that loads the same unlocked state before and
//    after its other loads has seen no store, and may trust heads and indexes.
// 3. An insert copies slots to the right, the last one first. So the slots are
//    always in order, none is ever missing, and each only gets lesser keys.
// 4. A split fills a new node, makes it `next`, and only then clears the slots
//    that moved. Both stay locked until that is done.
//
// A reader that meets a writer ignores the heads, and reads the slots from left
// to right. By 3, the last that is not after its key and the first that is were
// neighbours when each was loaded. By 4, none has left unless `next` changed.

#pragma once

#include <cstdint>

#include "shale/db/write/entry_key.h"
#include "shale/db/write/published.h"

namespace ROCKSDB_NAMESPACE::shale {

//   | version: 38 | prefix bytes: 16 | count: 8 | checked: 1 | locked: 1 |
class NodeState {
 public:
  static constexpr size_t kMaxPrefix = 0xffff;

  bool locked() const { return (bits_ & 1) != 0; }
  // Whether a key that the node covers may lack the prefix.
  bool checked() const { return (bits_ & 2) != 0; }
  int count() const { return static_cast<int>(bits_ >> 2 & 0xff); }
  size_t prefix() const { return bits_ >> 10 & kMaxPrefix; }

  bool operator==(NodeState other) const { return bits_ == other.bits_; }

  NodeState Locked() const { return NodeState(bits_ | 1); }

  // The next version, unlocked.
  NodeState Then(int count, size_t prefix, bool checked) const {
    return NodeState(((bits_ >> 26) + 1) << 26 | prefix << 10 |
                     static_cast<uint64_t>(count) << 2 | (checked ? 2 : 0));
  }

  NodeState() = default;

 private:
  explicit NodeState(uint64_t bits) : bits_(bits) {}

  uint64_t bits_ = 0;
};

class TreeNode {
 public:
  static constexpr int kSlots = 32;

  // The gap between two slots in which a key falls.
  struct Place {
    TreeNode* node;
    TreeNode* next;      // Of `node`.
    NodeState state;     // Locked if `index` may already be wrong.
    int index;           // Of `after`.
    const void* before;  // The last slot that is not after the key, or null.
    const void* after;   // The first slot that is, or null.
    bool equal;          // `before` has the key.
    bool apart;          // `after` is known to have another user key.
    bool outside;        // The key is known to lack the node's prefix.
  };

  // The first node of a level: an empty leaf, or the parent of `child` alone.
  explicit TreeNode(const TreeNode* child);

  int level() const { return level_; }
  const char* low() const { return low_; }  // Null in the first of a level.
  TreeNode* next() const { return next_.Load(); }
  NodeState state() const { return state_.Load(); }
  const void* slot(int index) const { return slots_[index].Load(); }

  static TreeNode* Child(const void* slot) {
    return static_cast<TreeNode*>(const_cast<void*>(slot));
  }

  // Whether nothing has been stored since the node had `seen`.
  bool Unchanged(NodeState seen) const {
    return !seen.locked() && state() == seen;
  }

  void Prefetch() const {
    const char* const bytes = reinterpret_cast<const char*>(this);
#pragma GCC unroll 16
    for (size_t offset = 0; offset < sizeof(*this); offset += 64) {
      __builtin_prefetch(bytes + offset);
    }
    __builtin_prefetch(bytes + sizeof(*this) - 1);
  }

  // Searches this node, or the one to its right that covers `key`. `bound` is
  // null or a node that starts after `key`, which saves a comparison.
  // REQUIRES: `key` is not before `low`.
  Place Search(const EntryKey& key, const TreeNode* bound);

  // False if the node has changed since `seen`. Without other writers, it has
  // not, and no locked instruction is needed.
  bool Lock(NodeState seen, bool other_writers);

  // Puts `slot` at `place`, and unlocks. REQUIRES: the lock, and a free slot.
  void Add(const Place& place, const EntryKey& key, const void* slot);

  // The same for a full node. Returns its new neighbour, made in `memory`.
  TreeNode* Split(const Place& place, const void* slot, void* memory);

 private:
  TreeNode(int level, const char* low, TreeNode* next);

  // An inner node's slot 0 takes all that is before slot 1, so is not compared.
  int first_key() const { return level_ > 0 ? 1 : 0; }

  const char* EntryOf(const void* slot) const {
    return level_ > 0 ? Child(slot)->low_ : static_cast<const char*>(slot);
  }

  // A slot that was cleared under the reader counts as after any key.
  int CompareWithSlot(const EntryKey& key, int index) const {
    const void* const other = slot(index);
    return other == nullptr ? -1 : key.Compare(EntryKey(EntryOf(other)));
  }

  void SearchHeads(const EntryKey& key, Place* place) const;
  void SearchTies(const EntryKey& key, uint32_t head, Place* place) const;
  void SearchSlots(const EntryKey& key, Place* place) const;

  // These require the lock.
  void NoteInsert(int index);
  int SlotsToKeep(int index) const;
  void Shift(int count, int index, const void* slot);
  NodeState MakeHeads(int count);

  Published<NodeState> state_;
  Published<TreeNode*> next_;
  const char* const low_;
  const uint8_t level_;

  // Under the lock: where the last insert went, and how many in a row went just
  // after the one before them, or if negative just before it.
  uint8_t last_index_ = 0;
  int8_t run_ = 0;

  Published<uint32_t> heads_[kSlots];  // Unused ones are all ones.
  Published<const void*> slots_[kSlots];
};

}  // namespace ROCKSDB_NAMESPACE::shale
