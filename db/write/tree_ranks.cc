#include "shale/db/write/tree_ranks.h"

#include <random>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A range of more nodes than this is counted in the level above.
constexpr int kMaxCountedNodes = 12;

}  // namespace

uint64_t CountEntries(const EntryTree& tree, const EntryKey& start,
                      const EntryKey& end) {
  if (start.Compare(end) >= 0) {
    return 0;
  }
  double entries_in_slot = 1;
  for (int level = 0;; ++level) {
    // In this order, `to` cannot be to the left of `from`.
    const TreeNode::Place from = tree.Find(start.JustBefore(), level);
    const TreeNode::Place to = tree.Find(end.JustBefore(), level);
    const bool top = level == tree.root()->level();
    int nodes = 0;
    int slots = 0;
    const TreeNode* node = from.node;
    for (; node != to.node && node != nullptr &&
           (top || nodes < kMaxCountedNodes);
         node = node->next()) {
      ++nodes;
      slots += node->state().count();
    }
    if (node == to.node || node == nullptr) {
      return static_cast<uint64_t>(entries_in_slot *
                                   std::max(slots - from.index + to.index, 0));
    }
    entries_in_slot *= static_cast<double>(slots) / nodes;
  }
}

std::vector<TreeSample> SampleEntries(const EntryTree& tree, uint64_t count,
                                      uint64_t seed) {
  struct Leaf {
    const TreeNode* node;
    uint64_t start;  // The rank of its first entry.
  };
  std::vector<Leaf> leaves;
  uint64_t total = 0;
  for (const TreeNode* node = tree.first_leaf(); node != nullptr;
       node = node->next()) {
    leaves.push_back({node, total});
    total += node->state().count();
  }

  size_t leaf = 0;
  // REQUIRES: ranks that do not fall from call to call.
  const auto entry_at = [&](uint64_t rank) {
    while (leaf + 1 < leaves.size() && leaves[leaf + 1].start <= rank) {
      ++leaf;
    }
    return static_cast<const char*>(
        leaves[leaf].node->slot(static_cast<int>(rank - leaves[leaf].start)));
  };

  count = std::min({count, total, uint64_t{UINT32_MAX}});
  std::vector<TreeSample> samples;
  samples.reserve(count);
  std::mt19937_64 random(seed);
  for (uint64_t i = 1, start = 0; i <= count; ++i) {
    const uint64_t end = total / count * i + total % count * i / count;
    const uint64_t rank = start + random() % (end - start);
    const char* const previous = rank > 0 ? entry_at(rank - 1) : nullptr;
    if (const char* const entry = entry_at(rank)) {
      samples.push_back({entry, previous, end - start});
    }
    start = end;
  }
  return samples;
}

}  // namespace ROCKSDB_NAMESPACE::shale
