#include "shale/table/row_table.h"

#include "shale/table/prefetch.h"
#include "util/coding.h"
#include "util/crc32c.h"

namespace ROCKSDB_NAMESPACE::shale {

// Sixteen bits of the CRC catch every flipped bit in a key of up to 8 KB.
constexpr uint32_t kMaxShortKey = 1024;

Status RowTable::Parse() {
  const Slice& block = source_.index;
  if (block.size() < sizeof(header_)) {
    return Damaged();
  }
  std::memcpy(&header_, block.data(), sizeof(header_));
  const uint64_t filter_size =
      uint64_t{header_.filter_blocks} * sizeof(FilterBlock);
  const uint64_t entries_size = uint64_t{header_.entries} * sizeof(RowEntry);
  if (header_.version != kRowIndexVersion || header_.hint_shift > 16 ||
      header_.key_order != static_cast<uint8_t>(order_.kind()) ||
      block.size() !=
          sizeof(header_) + filter_size + entries_size + header_.common_size) {
    return Damaged();
  }
  const char* const filter = block.data() + sizeof(header_);
  filter_ = filter_size > 0 ? filter : nullptr;
  entries_ = reinterpret_cast<const RowEntry*>(filter + filter_size);
  common_.assign(filter + filter_size + entries_size, header_.common_size);
  return Status::OK();
}

bool RowTable::ReadKey(uint32_t i, bool verify, RowItem* item) const {
  const RowEntry& entry = entries_[i];
  const uint32_t offset = entry.offset & ~kFirstInBlock;
  if (offset >= source_.data.size()) {
    return false;
  }
  const char* const start = source_.data.data() + offset;
  const char* const limit = source_.data.data() + source_.data.size();
  uint32_t key_size = 0;
  uint32_t value_size = 0;
  // The first byte is the length shared with the previous key: zero.
  const char* key = GetVarint32Ptr(start + 1, limit, &key_size);
  key = key == nullptr ? nullptr : GetVarint32Ptr(key, limit, &value_size);
  if (key == nullptr || key_size < order_.suffix_size() ||
      uint64_t{key_size} + value_size > static_cast<uint64_t>(limit - key)) {
    return false;
  }
  item->key = Slice(key, key_size);
  item->value = Slice(key + key_size, value_size);
  item->crc = entry.crc;
  if (!verify) {
    return true;
  }
  const bool first = i == 0 || (entry.offset & kFirstInBlock) != 0;
  item->key_crc = crc32c::Extend(first ? 0 : entries_[i - 1].crc, start,
                                 key + key_size - start);
  // Nobody asks for the value of a deletion, so it gets its full check here.
  return static_cast<uint16_t>(item->key_crc) == entry.key_crc &&
         ((value_size > 0 && key_size <= kMaxShortKey) || VerifyValue(*item));
}

bool RowTable::VerifyValue(const RowItem& item) {
  return crc32c::Extend(item.key_crc, item.value.data(), item.value.size()) ==
         item.crc;
}

void RowTable::PrefetchWholeEntry(uint32_t i) const {
  const uint64_t begin = entries_[i].offset & ~kFirstInBlock;
  const uint64_t end = i + 1 < size() ? entries_[i + 1].offset & ~kFirstInBlock
                                      : source_.data.size();
  PrefetchBytes(source_.data.data() + begin, end - begin);
}

Status RowTable::Damaged() const {
  return Status::Corruption("damaged entry or index in the cell",
                            source_.file_name);
}

}  // namespace ROCKSDB_NAMESPACE::shale
