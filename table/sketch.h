// A sample of a run's keys, from which its dead bytes are estimated: the table
// property shale.sketch. Every table samples by the same hash, so a key that is
// in two of them is in both samples, unless its hash is past one's limit.
//
//   version     u32
//   limit       u32  every key with a hash up to this is listed
//   blob bytes  u64  of the values that it points to in blob files
//   then, by rising hash, for at most 256 keys:
//     hash      u32  the low half of XXH3 of the user key, without its
//     timestamp bytes     u32  of the key's entries, and of its blobs

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "db/table_properties_collector.h"

namespace ROCKSDB_NAMESPACE::shale {

constexpr char kSketchProperty[] = "shale.sketch";

struct Sketch {
  struct Key {
    uint32_t hash;
    uint32_t bytes;
  };

  static uint32_t Hash(const Slice& bare_key);

  // NotFound if the table has none.
  Status Read(const TableProperties& table);

  bool Lists(uint32_t hash) const;

  // The part of its bytes whose keys are in some of `newer`.
  double PartIn(const std::vector<const Sketch*>& newer) const;

  uint32_t limit = UINT32_MAX;
  uint64_t blob_bytes = 0;
  std::vector<Key> keys;
};

std::unique_ptr<InternalTblPropCollFactory> NewSketchCollectors(
    size_t timestamp_size);

}  // namespace ROCKSDB_NAMESPACE::shale
