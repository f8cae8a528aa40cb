#include "shale/db/write/memtable_samples.h"

#include "shale/db/write/rep_iterator.h"
#include "shale/db/write/tree_ranks.h"
#include "shale/hooks/memtable.h"

namespace ROCKSDB_NAMESPACE::shale {

std::optional<std::vector<MemTableSample>> SampleMemTable(
    const InternalIterator& iterator, size_t count) {
  const auto* outer = dynamic_cast<const IteratorOverRep*>(&iterator);
  const auto* inner =
      outer == nullptr
          ? nullptr
          : dynamic_cast<const TreeRepIterator*>(outer->rep_iterator());
  if (inner == nullptr) {
    return std::nullopt;
  }
  const std::vector<TreeSample> taken =
      SampleEntries(inner->tree(), count, /*seed=*/0);
  std::vector<MemTableSample> samples;
  samples.reserve(taken.size());
  for (const TreeSample& sample : taken) {
    const EntryKey key(sample.entry);
    const Slice internal_key = key.internal_key();
    samples.push_back(
        {internal_key,
         GetLengthPrefixedSlice(internal_key.data() + internal_key.size()),
         sample.entries,
         sample.previous != nullptr &&
             EntryKey(sample.previous).user_key() == key.user_key()});
  }
  return samples;
}

}  // namespace ROCKSDB_NAMESPACE::shale
