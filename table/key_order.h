// What a comparator lets the index assume about keys.

#pragma once

#include <cstdint>

#include "db/dbformat.h"

namespace ROCKSDB_NAMESPACE::shale {

class KeyOrder {
 public:
  enum class Kind : uint8_t { kOpaque = 0, kAscending = 1, kDescending = 2 };

  explicit KeyOrder(const Comparator* user_comparator);

  Kind kind() const { return kind_; }
  const InternalKeyComparator& icmp() const { return icmp_; }
  const Comparator* ucmp() const { return icmp_.user_comparator(); }

  // Whether equal keys have equal bytes, which a filter needs.
  bool hashable() const { return hashable_; }

  // Prefixes are in key order once they are XORed with this.
  uint64_t flip() const { return kind_ == Kind::kDescending ? ~0ULL : 0; }

  // The shortest valid internal key.
  size_t suffix_size() const { return suffix_size_; }

  // The user key without its timestamp.
  Slice Bare(const Slice& internal_key) const {
    return {internal_key.data(), internal_key.size() - suffix_size_};
  }

  int CompareBare(const Slice& a, const Slice& b) const {
    return ucmp()->CompareWithoutTimestamp(a, false, b, false);
  }

  // The internal key that sorts before every entry of the bare key `key`.
  std::string Before(const Slice& key) const;

 private:
  InternalKeyComparator icmp_;
  Kind kind_;
  bool hashable_;
  size_t suffix_size_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
