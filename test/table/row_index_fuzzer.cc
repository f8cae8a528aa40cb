// A libFuzzer target for the row index: `make fuzz`.
//
// The block's checksum is left out, so that the fuzzer reaches the parser and
// every search with indexes that lie. They must stay in bounds and terminate.
//
//   input: options u8 | entries u8 | common_size u8 | filter_blocks u8 |
//          the index after its header | the data

#include <vector>

#include "shale/table/column_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

void Search(const RowTable& table, const Slice& target, uint8_t options) {
  SearchPolicy policy;
  policy.use_filters = (options & 4) != 0;
  const Column column({&table, &table, &table}, &policy);
  std::vector<uint32_t> holders;
  column.FindHolders(target, &holders);
  ColumnIterator it(&column, (options & 8) != 0, (options & 16) != 0);
  it.Seek(target);
  for (int step = 0; step < 100 && it.Valid() && it.PrepareValue(); ++step) {
    FilterKey::Hash(it.value());
    step % 7 == 6 ? it.Prev() : it.Next();
  }
  it.SeekToLast();
  while (it.Valid()) {
    it.Prev();
  }
}

void Fuzz(Slice input) {
  const auto byte = [&](size_t i) { return static_cast<uint8_t>(input[i]); };
  const uint8_t options = byte(0);
  const KeyOrder order((options & 1) != 0 ? ReverseBytewiseComparator()
                                          : BytewiseComparator());
  std::string block;
  size_t size = input.size() / 2;
  // Half the time the header is well-formed, and the rest is not.
  if ((options & 2) != 0) {
    const RowIndexHeader header{kRowIndexVersion,
                                byte(1),
                                1,
                                byte(3) % 4U,
                                static_cast<uint16_t>(byte(2) % 16),
                                static_cast<uint8_t>(order.kind()),
                                static_cast<uint8_t>(options >> 5),
                                0};
    block.assign(reinterpret_cast<const char*>(&header), sizeof(header));
    size = header.entries * sizeof(RowEntry) + header.common_size +
           header.filter_blocks * sizeof(FilterBlock);
  }
  input.remove_prefix(4);
  size = std::min(size, input.size());
  block.append(input.data(), size);
  // Exact allocations, so that ASan sees a read past either end.
  const std::vector<char> index(block.begin(), block.end());
  const std::vector<char> data(input.data() + size,
                               input.data() + input.size());
  RowTable table(order, {Slice(data.data(), data.size()),
                         Slice(index.data(), index.size()), 1, "fuzz"});
  if (table.Parse().ok()) {
    const Slice tail(data.data(), std::min<size_t>(data.size(), 6));
    Search(table, order.Before(table.common() + tail.ToString()), options);
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size >= 4) {
    ROCKSDB_NAMESPACE::shale::Fuzz({reinterpret_cast<const char*>(data), size});
  }
  return 0;
}
