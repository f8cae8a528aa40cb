// The user keys that a file can affect, without timestamps.

#pragma once

#include "db/version_edit.h"
#include "shale/table/key_order.h"

namespace ROCKSDB_NAMESPACE::shale {

// A file that ends in a range tombstone does not include its last key. Stock's
// L0 code says that it does, which would chain each column to the next.
struct FileRange {
  FileRange(const KeyOrder& order, const FileMetaData& file)
      : first(order.Bare(file.smallest.Encode())),
        last(order.Bare(file.largest.Encode())),
        last_excluded(ExtractInternalKeyFooter(file.largest.Encode()) ==
                      kRangeTombstoneSentinel) {}

  bool EndsBefore(const KeyOrder& order, const Slice& key) const {
    return order.CompareBare(last, key) < (last_excluded ? 1 : 0);
  }

  bool EndsBefore(const KeyOrder& order, const FileRange& other) const {
    return order.CompareBare(last, other.last) <
           (last_excluded && !other.last_excluded ? 1 : 0);
  }

  bool Overlaps(const KeyOrder& order, const FileRange& other) const {
    return !EndsBefore(order, other.first) && !other.EndsBefore(order, first);
  }

  void Cover(const KeyOrder& order, const FileRange& other) {
    if (order.CompareBare(other.first, first) < 0) {
      first = other.first;
    }
    if (EndsBefore(order, other)) {
      last = other.last;
      last_excluded = other.last_excluded;
    }
  }

  Slice first;
  Slice last;
  bool last_excluded;
};

}  // namespace ROCKSDB_NAMESPACE::shale
