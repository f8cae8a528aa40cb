// The key of a memtable entry, in the order of the bytewise comparator.
//
//   | varint32 n + 8 | user key, n bytes | sequence << 8 | type | value ...
//                                        '------ 8 bytes -------'
//
// User keys ascend, then sequence numbers descend. The type does not count.

#pragma once

#include <algorithm>
#include <cstdint>

#include "rocksdb/slice.h"
#include "util/coding_lean.h"

namespace ROCKSDB_NAMESPACE::shale {

class EntryKey {
 public:
  explicit EntryKey(const Slice& internal_key)
      : user_key_(internal_key.data(), internal_key.size() - kTagBytes) {}

  explicit EntryKey(const char* entry) : EntryKey(Decode(entry)) {}

  Slice user_key() const { return user_key_; }
  Slice internal_key() const {
    return {user_key_.data(), user_key_.size() + kTagBytes};
  }

  // A key that is less than this one, with no entry between them.
  EntryKey JustBefore() const {
    EntryKey key = *this;
    key.on_tie_ = -1;
    return key;
  }

  // REQUIRES: `other` is not from JustBefore.
  int Compare(const EntryKey& other) const {
    if (const int order = user_key_.compare(other.user_key_); order != 0) {
      return order;
    }
    const uint64_t mine = sequence();
    const uint64_t theirs = other.sequence();
    return mine == theirs ? on_tie_ : mine > theirs ? -1 : 1;
  }

  // Of the first `bytes` of the user keys.
  int ComparePrefix(const EntryKey& other, size_t bytes) const {
    return Prefix(bytes).compare(other.Prefix(bytes));
  }

  // How many bytes the user keys start with alike, up to `limit`.
  size_t SharedBytes(const EntryKey& other, size_t limit) const {
    return Prefix(limit).difference_offset(other.user_key_);
  }

  // The four bytes of the user key after the first `skip`, padded with zeros.
  // Of keys that agree in those first bytes, a lesser head means a lesser key.
  uint32_t Head(size_t skip) const {
    skip = std::min(skip, user_key_.size());
    const size_t bytes = std::min<size_t>(user_key_.size() - skip, 4);
    // The tag follows, so there are always four bytes to load.
    const uint32_t word =
        __builtin_bswap32(DecodeFixed32(user_key_.data() + skip));
    return word & ~static_cast<uint32_t>(uint64_t{UINT32_MAX} >> (8 * bytes));
  }

 private:
  static constexpr size_t kTagBytes = 8;

  static Slice Decode(const char* entry) {
    uint32_t size = 0;
    for (int shift = 0; shift < 32; shift += 7) {
      const uint32_t byte = static_cast<uint8_t>(*entry++);
      size |= (byte & 0x7f) << shift;
      if (byte < 0x80) {
        break;
      }
    }
    // Only a damaged entry is shorter than its tag.
    return {entry, std::max<size_t>(size, kTagBytes)};
  }

  Slice Prefix(size_t bytes) const {
    return {user_key_.data(), std::min(bytes, user_key_.size())};
  }

  uint64_t sequence() const {
    return DecodeFixed64(user_key_.data() + user_key_.size()) >> 8;
  }

  Slice user_key_;
  int on_tie_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
