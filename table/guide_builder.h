// Builds the guide that table/guide.h draws.

#pragma once

#include <string>
#include <vector>

#include "rocksdb/slice_transform.h"
#include "shale/table/key_order.h"

namespace ROCKSDB_NAMESPACE::shale {

class GuideBuilder {
 public:
  // The filter gets whole keys with `filter_keys`, and the prefixes of
  // `extractor` unless that is null.
  GuideBuilder(const KeyOrder& order, bool filter_keys,
               const SliceTransform* extractor)
      : ordered_(order.kind() != KeyOrder::Kind::kOpaque),
        filter_keys_(filter_keys),
        extractor_(extractor) {}

  // The user key of each entry in turn, without its timestamp.
  void Add(const Slice& key);

  std::string Finish();

 private:
  struct Stem {
    uint32_t end;  // In `stem_bytes_`.
    bool alone;
  };

  void EndKey(size_t shared_with_next);
  Slice StemAt(size_t i) const;

  const bool ordered_;
  const bool filter_keys_;
  const SliceTransform* const extractor_;
  std::vector<uint64_t> hashes_;
  uint64_t prefix_hash_ = 0;

  // The last key, whose stem depends on the next.
  std::string key_;
  size_t versions_ = 0;
  size_t shared_with_previous_ = 0;

  std::string stem_bytes_;
  std::vector<Stem> stems_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
