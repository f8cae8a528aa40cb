// A cell's index and entries, read where they are mapped.
//
// Nothing here trusts the bytes: every offset and length is checked against the
// mapping, and every key and value against its checksum.

#pragma once

#include <string>

#include "rocksdb/status.h"
#include "shale/table/key_order.h"
#include "shale/table/row_format.h"

namespace ROCKSDB_NAMESPACE {

class SeqnoToTimeMapping;

namespace shale {

// An entry whose key has been verified, and its value not yet.
struct RowItem {
  Slice key;
  Slice value;
  uint32_t key_crc = 0;
  uint32_t crc = 0;
};

class RowTable {
 public:
  struct Source {
    Slice data;   // The file up to the index.
    Slice index;  // The block, without its trailer.
    uint64_t file_number = 0;
    std::string file_name;
    const SeqnoToTimeMapping* write_times = nullptr;  // Null if unknown.
    bool filters_keys = false;  // Even if the order is not hashable.
    Slice prefix_extractor{};   // That of the filter's prefixes, if it has any.
  };

  RowTable(const KeyOrder& order, Source source)
      : order_(order), source_(std::move(source)) {}

  // Must succeed before anything below is used.
  Status Parse();

  // Both return false if the bytes are damaged.
  bool ReadKey(uint32_t i, bool verify, RowItem* item) const;
  static bool VerifyValue(const RowItem& item);
  Status Damaged() const;

  void PrefetchEntry(uint32_t i) const {
    __builtin_prefetch(source_.data.data() +
                       (entries_[i].offset & ~kFirstInBlock));
  }

  // With its value, or the start of a long one.
  void PrefetchWholeEntry(uint32_t i) const;

  // The part of its bytes that lie before entry `i`, which may be size().
  double PartBefore(uint32_t i) const {
    return i >= size()
               ? 1
               : std::min(
                     static_cast<double>(entries_[i].offset & ~kFirstInBlock) /
                         static_cast<double>(source_.data.size()),
                     1.0);
  }

  uint32_t size() const { return header_.entries; }
  const RowEntry* entries() const { return entries_; }
  // Null unless it has a filter of whole keys, or of that extractor's prefixes.
  const char* filter() const {
    return order_.hashable() || source_.filters_keys ? filter_ : nullptr;
  }
  const char* prefix_filter(const Slice& extractor) const {
    return source_.prefix_extractor == extractor ? filter_ : nullptr;
  }
  const RowIndexHeader& header() const { return header_; }
  const std::string& common() const { return common_; }
  const KeyOrder& order() const { return order_; }
  const Source& source() const { return source_; }

 private:
  RowIndexHeader header_{};
  const RowEntry* entries_ = nullptr;
  const char* filter_ = nullptr;
  std::string common_;
  const KeyOrder order_;
  const Source source_;
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
