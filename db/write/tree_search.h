// How a node is searched. It is inline, since each operation does it for each
// level. tree_node.h has the rules.

#pragma once

#include "shale/db/write/tree_node.h"

namespace ROCKSDB_NAMESPACE::shale {

[[gnu::always_inline]] inline TreeNode::Place TreeNode::Search(
    const EntryKey& key, const TreeNode* bound) {
  for (TreeNode* node = this;;) {
    Place place{};
    place.node = node;
    place.state = node->state();
    place.next = node->next();
    if (place.next != bound && place.next != nullptr &&
        key.Compare(EntryKey(place.next->low_)) >= 0) {
      node = place.next;
      continue;
    }
    if (!place.state.locked()) {
      node->SearchHeads(key, &place);
      if (node->state() == place.state) {
        return place;
      }
    }
    node->SearchSlots(key, &place);
    if (node->next() == place.next) {
      return place;
    }
  }
}

// A writer may make the answer wrong, but cannot make this read out of bounds.
[[gnu::always_inline]] inline void TreeNode::SearchHeads(const EntryKey& key,
                                                         Place* place) const {
  const int count = place->state.count();
  const size_t prefix = place->state.prefix();
  const void* const any = place->state.checked() ? slot(first_key()) : nullptr;
  const int side =
      any == nullptr ? 0 : key.ComparePrefix(EntryKey(EntryOf(any)), prefix);
  if (side != 0) {
    place->index = side < 0 ? first_key() : count;
    place->outside = true;
    place->apart = side < 0;
  } else {
    const uint32_t head = key.Head(prefix);
    // Two rounds of loads that do not wait for each other, and no branch.
    int index = 0;
#pragma GCC unroll 8
    for (int i = 3; i < kSlots - 1; i += 4) {
      index += heads_[i].Load() < head ? 1 : 0;
    }
    index *= 4;
    const Published<uint32_t>* const four = &heads_[index];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      index += four[i].Load() < head ? 1 : 0;
    }
    place->index = std::max(index, first_key());
    if (place->index < count) {
      place->apart = heads_[place->index].Load() != head;
      if (!place->apart) {
        SearchTies(key, head, place);
      }
    }
  }
  place->before = place->index > 0 ? slot(place->index - 1) : nullptr;
  place->after = place->index < count ? slot(place->index) : nullptr;
}

[[gnu::always_inline]] inline void TreeNode::SearchTies(const EntryKey& key,
                                                        uint32_t head,
                                                        Place* place) const {
  // Ties are mostly versions of one key, and the newest is mostly the one.
  int order = CompareWithSlot(key, place->index);
  if (order < 0) {
    return;
  }
  int low = place->index + 1;
  int high = low;
  for (; high < place->state.count() && heads_[high].Load() == head; ++high) {
    __builtin_prefetch(slot(high));
  }
  while (order != 0 && low < high) {
    const int middle = (low + high) / 2;
    order = CompareWithSlot(key, middle);
    if (order < 0) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  place->index = low;
  place->equal = order == 0;
}

inline void TreeNode::SearchSlots(const EntryKey& key, Place* place) const {
  place->state = place->state.Locked();
  place->before = level_ > 0 ? slot(0) : nullptr;
  place->after = nullptr;
  place->equal = place->apart = place->outside = false;
  for (place->index = first_key(); place->index < kSlots; ++place->index) {
    const void* const other = slot(place->index);
    const int order =
        other == nullptr ? -1 : key.Compare(EntryKey(EntryOf(other)));
    if (order < 0) {
      place->after = other;
      return;
    }
    place->before = other;
    place->equal = order == 0;
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
