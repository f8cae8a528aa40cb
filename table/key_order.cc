#include "shale/table/key_order.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// By name, as RocksDB itself identifies an order.
KeyOrder::Kind KindOf(const Comparator* comparator) {
  const Slice name = comparator->Name();
  if (name == BytewiseComparator()->Name() ||
      name == BytewiseComparatorWithU64Ts()->Name()) {
    return KeyOrder::Kind::kAscending;
  }
  if (name == ReverseBytewiseComparator()->Name() ||
      name == ReverseBytewiseComparatorWithU64Ts()->Name()) {
    return KeyOrder::Kind::kDescending;
  }
  return KeyOrder::Kind::kOpaque;
}

}  // namespace

KeyOrder::KeyOrder(const Comparator* user_comparator)
    : icmp_(user_comparator),
      kind_(KindOf(user_comparator)),
      hashable_(kind_ != Kind::kOpaque ||
                !user_comparator->CanKeysWithDifferentByteContentsBeEqual()),
      suffix_size_(user_comparator->timestamp_size() + kNumInternalBytes) {}

std::string KeyOrder::Before(const Slice& key) const {
  std::string internal_key = key.ToString();
  internal_key.append(ucmp()->timestamp_size(), '\xff');
  AppendInternalKeyFooter(&internal_key, kMaxSequenceNumber, kValueTypeForSeek);
  return internal_key;
}

}  // namespace ROCKSDB_NAMESPACE::shale
