// The RowTable index: one meta block that makes a block-based table searchable
// in place. Integers are little-endian.
//
//   header   version       u32
//            entries       u32
//            predecessor   u64  file number that the hints point into, or 0
//            filter_blocks u32
//            common_size   u16
//            key_order     u8   a KeyOrder::Kind
//            hint_shift    u8
//            zero          u64
//   filter   filter_blocks x 32 bytes
//   entries  entries x {prefix u64, offset u32, crc u32, key_crc u16, hint u16}
//   common   common_size bytes that every user key starts with
//
// prefix   The 8 bytes of the user key after `common`, as a big-endian number
//          padded with zeros. 0 if the comparator does not order by bytes.
// offset   Where the entry starts in the file. The top bit marks the first of a
//          data block. No entry shares key bytes with its neighbour.
// crc      CRC32C of the data block from its start to the end of this entry, so
//          the block's own checksum comes at no extra cost.
// key_crc  The low half of that CRC at the end of the key. A search can trust a
//          key without reading its value.
// hint     The first entry of the predecessor that is not less than this one,
//          shifted right by hint_shift. It is a guess, and is always checked.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "rocksdb/slice.h"
#include "util/fastrange.h"
#include "util/hash.h"

namespace ROCKSDB_NAMESPACE::shale {

constexpr uint32_t kRowIndexVersion = 1;

// Stock RocksDB verifies and otherwise ignores blocks named "filter.*".
constexpr char kRowIndexBlockName[] = "filter.shale.row_index";

// A table property: the version, offset and size of the block, a u64 each.
constexpr char kRowIndexProperty[] = "shale.row_index";

// The block starts on a cache line, so that no filter block straddles two.
constexpr size_t kRowIndexAlignment = 64;

constexpr size_t kMaxCommonSize = 1024;
constexpr uint32_t kFirstInBlock = uint32_t{1} << 31;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

struct RowIndexHeader {
  uint32_t version;
  uint32_t entries;
  uint64_t predecessor;
  uint32_t filter_blocks;
  uint16_t common_size;
  uint8_t key_order;
  uint8_t hint_shift;
  uint64_t zero;
};
static_assert(sizeof(RowIndexHeader) == 32);

struct __attribute__((packed, may_alias)) RowEntry {
  uint64_t prefix;
  uint32_t offset;
  uint32_t crc;
  uint16_t key_crc;
  uint16_t hint;
};
static_assert(sizeof(RowEntry) == 20);

// A key sets two bits in each word of one block, and there are 16 bits a key:
// about one false positive in 700. Its bits are the same in every cell, so one
// FilterKey probes a whole column.
using FilterBlock = std::array<uint64_t, 4>;
constexpr size_t kKeysPerFilterBlock = 16;

// What an entry takes in a cell, beside its key and value.
constexpr uint64_t kCellEntryOverhead =
    4 + sizeof(RowEntry) + sizeof(FilterBlock) / kKeysPerFilterBlock;

class FilterKey {
 public:
  static uint64_t Hash(const Slice& key) { return GetSliceHash64(key); }

  explicit FilterKey(uint64_t hash) : place_(Upper32of64(hash)) {
    uint64_t choices = hash * 0x9e3779b97f4a7c15;
    for (uint64_t& word : bits_) {
      word = uint64_t{1} << (choices >> 58) | uint64_t{1}
                                                  << (choices >> 52 & 63);
      choices <<= 12;
    }
  }

  // The byte offset of this key's block in a filter of `blocks`.
  size_t Offset(uint32_t blocks) const {
    return FastRange32(place_, blocks) * sizeof(FilterBlock);
  }

  const FilterBlock& bits() const { return bits_; }

  bool IsIn(const char* block) const {
    FilterBlock words;
    std::memcpy(words.data(), block, sizeof(words));
    return ((bits_[0] & ~words[0]) | (bits_[1] & ~words[1]) |
            (bits_[2] & ~words[2]) | (bits_[3] & ~words[3])) == 0;
  }

  void AddTo(char* block) const {
    FilterBlock words;
    std::memcpy(words.data(), block, sizeof(words));
    for (size_t i = 0; i < words.size(); ++i) {
      words[i] |= bits_[i];
    }
    std::memcpy(block, words.data(), sizeof(words));
  }

 private:
  uint32_t place_;
  FilterBlock bits_{};
};

// The prefix of `key` for a common part of `skip` bytes.
inline uint64_t PrefixAfter(const Slice& key, size_t skip) {
  uint64_t bytes = 0;
  if (key.size() >= skip + sizeof(bytes)) {
    std::memcpy(&bytes, key.data() + skip, sizeof(bytes));
  } else if (key.size() > skip) {
    std::memcpy(&bytes, key.data() + skip, key.size() - skip);
  }
  return __builtin_bswap64(bytes);
}

// Turns prefixes taken after `common` into those taken after only `skip` of it.
class Rebase {
 public:
  Rebase(const Slice& common, size_t skip)
      : head_(PrefixAfter(common, skip)),
        shift_(std::min<size_t>(8 * (common.size() - skip), 64)) {}

  uint64_t operator()(uint64_t prefix) const {
    return shift_ == 64 ? head_ : head_ | prefix >> shift_;
  }

 private:
  uint64_t head_;
  size_t shift_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
