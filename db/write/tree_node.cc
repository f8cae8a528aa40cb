// How a node is changed.

#include "shale/db/write/tree_node.h"

#include <new>
#include <utility>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// So many inserts side by side are taken to be the start of more.
constexpr int kLongRun = 8;

constexpr uint32_t kNoHead = UINT32_MAX;

size_t SharedBytes(const char* one, const char* other) {
  return EntryKey(one).SharedBytes(EntryKey(other), NodeState::kMaxPrefix);
}

}  // namespace

TreeNode::TreeNode(const TreeNode* child)
    : low_(nullptr), level_(child == nullptr ? 0 : child->level_ + 1) {
  slots_[0].Store(child);
  state_.Store(MakeHeads(child == nullptr ? 0 : 1));
}

TreeNode::TreeNode(int level, const char* low, TreeNode* next)
    : state_(NodeState().Locked()), next_(next), low_(low), level_(level) {}

bool TreeNode::Lock(NodeState seen, bool other_writers) {
  if (other_writers) {
    return !seen.locked() && state_.Replace(seen, seen.Locked());
  }
  state_.Store(seen.Locked());
  return true;
}

void TreeNode::Add(const Place& place, const EntryKey& key, const void* slot) {
  const NodeState old = place.state;
  const int count = old.count();
  NoteInsert(place.index);
  Shift(count, place.index, slot);
  if (place.outside || count == first_key()) {
    state_.Store(MakeHeads(count + 1));
    return;
  }
  for (int i = count; i > place.index; --i) {
    heads_[i].Store(heads_[i - 1].Load());
  }
  heads_[place.index].Store(key.Head(old.prefix()));
  state_.Store(old.Then(count + 1, old.prefix(), old.checked()));
}

TreeNode* TreeNode::Split(const Place& place, const void* slot, void* memory) {
  const int index = place.index;
  const void* all[kSlots + 1];
  for (int i = 0; i <= kSlots; ++i) {
    all[i] = i == index ? slot : this->slot(i < index ? i : i - 1);
    __builtin_prefetch(all[i]);
  }
  NoteInsert(index);
  const int kept = SlotsToKeep(index);
  const int moved = kSlots + 1 - kept;

  auto* const right = new (memory) TreeNode(level_, EntryOf(all[kept]), next());
  for (int i = 0; i < moved; ++i) {
    right->slots_[i].Store(all[kept + i]);
  }
  const NodeState right_state = right->MakeHeads(moved);
  if (index >= kept) {
    right->last_index_ = index - kept;
    right->run_ = std::exchange(run_, 0);
  }

  next_.Store(right);
  const int stayed = index < kept ? kept - 1 : kept;
  for (int i = kSlots - 1; i >= stayed; --i) {
    slots_[i].Store(nullptr);
  }
  if (index < kept) {
    Shift(stayed, index, slot);
  }
  state_.Store(MakeHeads(kept));
  right->state_.Store(right_state);
  return right;
}

void TreeNode::NoteInsert(int index) {
  const int run = index == last_index_ + 1 ? std::max<int>(run_, 0) + 1
                  : index == last_index_   ? std::min<int>(run_, 0) - 1
                                           : 0;
  run_ = static_cast<int8_t>(std::clamp(run, -kLongRun, kLongRun));
  last_index_ = index;
}

// How many of its slots and the new one a full node keeps. Half is best for
// random keys, but a run never comes back to fill the half that it has left.
// At least one old slot stays, so a reader never finds the node empty.
int TreeNode::SlotsToKeep(int index) const {
  if (run_ == kLongRun) {
    return std::clamp(index + 1, kSlots / 2, kSlots);
  }
  if (run_ == -kLongRun) {
    // The run stays behind the slot before it, so first bring that to the
    // front.
    return index <= kSlots / 8 ? std::max(index, 1) + 1 : index - 1;
  }
  // Ascending keys from several threads arrive a little out of order.
  if (index > kSlots * 3 / 4 && next() == nullptr) {
    return kSlots * 7 / 8;
  }
  return kSlots / 2;
}

void TreeNode::Shift(int count, int index, const void* slot) {
  for (int i = count; i > index; --i) {
    slots_[i].Store(slots_[i - 1].Load());
  }
  slots_[index].Store(slot);
}

// Chooses the prefix for `count` slots. Returns the state to unlock with.
NodeState TreeNode::MakeHeads(int count) {
  const TreeNode* const right = next();
  const size_t of_bounds =
      low_ != nullptr && right != nullptr ? SharedBytes(low_, right->low_) : 0;
  const size_t of_slots =
      count > first_key()
          ? SharedBytes(EntryOf(slot(first_key())), EntryOf(slot(count - 1)))
          : 0;
  // One more byte of head is not worth a cache miss in each search.
  const bool checked = of_slots > of_bounds + 1;
  const size_t prefix = checked ? of_slots : of_bounds;
  for (int i = first_key(); i < count; ++i) {
    heads_[i].Store(EntryKey(EntryOf(slot(i))).Head(prefix));
  }
  for (int i = count; i < kSlots; ++i) {
    heads_[i].Store(kNoHead);
  }
  return state().Then(count, prefix, checked);
}

}  // namespace ROCKSDB_NAMESPACE::shale
