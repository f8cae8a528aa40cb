// What a flush can learn of a memtable without a walk over its entries.

#pragma once

#include <optional>
#include <vector>

#include "table/internal_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {

// The slices point into the memtable.
struct MemTableSample {
  Slice internal_key;
  Slice value;
  uint64_t entries;  // How many it stands for.
  bool repeated;     // The memtable has a newer entry of the same user key.
};

// One entry from each of `count` equal stretches of a memtable, in key order;
// all of them if there are no more than that. Their `entries` add up to the
// memtable's, without range tombstones. The same memtable gives the same ones.
//
// Nothing unless `iterator` is from the NewIterator of a memtable that has the
// index. A merging iterator is not, but RocksDB makes none for a single child.
// The iterator does not move. REQUIRES: the memtable takes no more writes.
std::optional<std::vector<MemTableSample>> SampleMemTable(
    const InternalIterator& iterator, size_t count);

}  // namespace ROCKSDB_NAMESPACE::shale
