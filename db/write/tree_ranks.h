// What the nodes' counts tell of an EntryTree, with no walk over its entries.
// Inserts at the same time make the answers less exact.

#pragma once

#include <vector>

#include "shale/db/write/tree.h"

namespace ROCKSDB_NAMESPACE::shale {

// The entries from `start` up to `end`: exact for some dozens, and beyond that
// an estimate from a few nodes of each level.
uint64_t CountEntries(const EntryTree& tree, const EntryKey& start,
                      const EntryKey& end);

struct TreeSample {
  const char* entry;
  const char* previous;  // The entry before it, or null.
  uint64_t entries;      // How many it stands for.
};

// Cuts the entries into `count` equal stretches, or single ones if they are
// fewer, and takes one from each, in order. `seed` chooses which, so that no
// period in the keys can bias them. It reads the count of every leaf.
std::vector<TreeSample> SampleEntries(const EntryTree& tree, uint64_t count,
                                      uint64_t seed);

}  // namespace ROCKSDB_NAMESPACE::shale
