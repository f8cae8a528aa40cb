// What memory holds of a cell on a disk, so that a read opens only the cells
// that it needs: the table property shale.guide. Integers are little-endian.
//
//   version        u32
//   filter_blocks  u32
//   groups         u32
//   common_size    u32
//   filter         filter_blocks x 32 bytes, as in table/row_format.h
//   offsets        groups x u32, of each group among the stems
//   common         common_size bytes that every stem starts with
//   stems          one for each user key, in the cell's order, in groups of 16
//
// A stem is the start of a user key, without its timestamp: enough to tell it
// from its neighbours, and a byte more. A comparator that does not order by
// bytes gets none. A stem is written as a change to the one before, or at the
// start of a group to `common`:
//
//   head   u8      drop << 4 | add << 1 | alone
//   drop   varint  only if head has 15: how many bytes to cut off
//   add    varint  only if head has 7: how many follow
//   bytes
//
// `alone` says that exactly one entry of the cell starts with the stem.

#pragma once

#include <algorithm>
#include <cstring>
#include <string>

#include "rocksdb/status.h"
#include "shale/table/filter_probe.h"
#include "shale/table/key_order.h"

namespace ROCKSDB_NAMESPACE::shale {

constexpr char kGuideProperty[] = "shale.guide";
constexpr uint32_t kGuideVersion = 1;
constexpr size_t kStemsPerGroup = 16;
constexpr uint32_t kLongDrop = 15;
constexpr uint32_t kLongAdd = 7;

class Guide {
 public:
  class Cursor;

  explicit Guide(const KeyOrder& order)
      : sign_(order.kind() == KeyOrder::Kind::kDescending ? -1 : 1) {}

  // `bytes` outlive the guide. Once this is OK, no cursor can leave them.
  Status Parse(Slice bytes, const std::string& file_name);

  const Filter& filter() const { return filter_; }  // May have no blocks.
  bool has_stems() const { return groups_ > 0; }

  // Negative or positive if all keys that start with `stem` come before or
  // after `key`, and 0 if `key` is one of them.
  int Side(const Slice& stem, const Slice& key) const {
    const int bytes =
        std::memcmp(stem.data(), key.data(), std::min(stem.size(), key.size()));
    return sign_ * (bytes != 0 ? bytes : stem.size() > key.size() ? 1 : 0);
  }

 private:
  bool AreStemsSound() const;
  const char* GroupStart(uint32_t group) const;

  // The group before the first whose first stem has a Side of `least` or more.
  uint32_t GroupBefore(const Slice& key, int least) const;

  const int sign_;
  Filter filter_{nullptr, 0};
  uint32_t groups_ = 0;
  const char* offsets_ = nullptr;
  Slice common_;
  Slice stems_;
};

// REQUIRES: a guide with stems. Keys are user keys without timestamps.
class Guide::Cursor {
 public:
  explicit Cursor(const Guide* guide) : guide_(guide) {}

  void SeekToFirst() { Start(0); }
  void SeekToLast();

  // All entries before the stem are before `key`; backward, all after it are
  // after. If that holds of every entry, the cursor is not valid.
  void Seek(const Slice& key);
  void SeekForPrev(const Slice& key);

  void Next();

  bool Valid() const { return valid_; }
  Slice stem() const { return stem_; }
  bool alone() const { return alone_; }

 private:
  void Start(uint32_t group);

  const Guide* guide_;
  const char* next_ = nullptr;
  std::string stem_;
  uint8_t in_group_ = 0;
  bool alone_ = false;
  bool valid_ = false;
};

}  // namespace ROCKSDB_NAMESPACE::shale
