// Takes range tombstones apart and puts them together again.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "db/range_tombstone_fragmenter.h"
#include "util/vector_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {

// Visits every fragment at every sequence number. `fragments` may be null.
template <class Visitor>
void ForEachTombstone(FragmentedRangeTombstoneIterator* fragments,
                      const Visitor& visit) {
  if (fragments == nullptr) {
    return;
  }
  for (fragments->SeekToFirst(); fragments->Valid(); fragments->Next()) {
    visit(fragments->Tombstone());
  }
}

class TombstoneList {
 public:
  // Both are user keys, with the tombstone's timestamp. Any order will do.
  void Add(const Slice& start, const Slice& end, SequenceNumber sequence) {
    keys_.push_back(
        InternalKey(start, sequence, kTypeRangeDeletion).Encode().ToString());
    ends_.push_back(end.ToString());
  }

  size_t size() const { return keys_.size(); }

  // Null if the list is empty.
  std::unique_ptr<FragmentedRangeTombstoneList> Fragment(
      const InternalKeyComparator& icmp) && {
    if (keys_.empty()) {
      return nullptr;
    }
    return std::make_unique<FragmentedRangeTombstoneList>(
        std::make_unique<VectorIterator>(std::move(keys_), std::move(ends_),
                                         &icmp),
        icmp);
  }

 private:
  std::vector<std::string> keys_;
  std::vector<std::string> ends_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
