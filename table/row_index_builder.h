// Builds the block of table/row_format.h in one pass over a cell's entries.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shale/table/column.h"

namespace ROCKSDB_NAMESPACE::shale {

class RowIndexBuilder {
 public:
  // Hints point into `predecessor`, which is parsed, or null for none. The
  // filter takes whole keys with `filter_keys`, and the prefixes that
  // `extractor` gives unless that is null.
  RowIndexBuilder(const KeyOrder& order, const RowTable* predecessor,
                  size_t expected_entries, bool filter_keys,
                  const SliceTransform* extractor);

  // `offset` has kFirstInBlock set where that holds. Keys come in order.
  void Add(const Slice& internal_key, uint32_t offset, uint32_t key_crc,
           uint32_t crc);

  void Finish(std::string* out);

 private:
  // From entry `first` on, prefixes were taken after `skip` bytes.
  struct Run {
    size_t first;
    size_t skip;
  };

  void AddToFilter(const Slice& bytes, std::optional<uint64_t>* last_hash);
  uint64_t TakePrefix(const Slice& key);
  void SettlePrefixes();
  void HintByPrefixes();

  const KeyOrder& order_;
  const RowTable* const predecessor_;
  const bool filter_keys_;
  const SliceTransform* const extractor_;
  std::optional<uint64_t> last_key_hash_;
  std::optional<uint64_t> last_prefix_hash_;
  std::optional<Column> opaque_predecessor_;
  uint32_t hint_ = 0;
  uint8_t hint_shift_ = 0;

  std::string first_key_;  // Cut to kMaxCommonSize.
  std::vector<Run> runs_;
  std::vector<RowEntry> entries_;
  std::vector<uint64_t> hashes_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
