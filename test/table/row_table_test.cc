// The RowTable index and its searches, against a plain sorted vector.

#include <random>

#include "shale/table/column_iterator.h"
#include "shale/test/harness.h"
#include "shale/test/table/cell_fixture.h"
#include "table/get_context.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

std::string Internal(const std::string& key, SequenceNumber sequence) {
  return InternalKey(key, sequence, kTypeValue).Encode().ToString();
}

Status Get(TableReader* reader, const Comparator* comparator,
           const std::string& key, SequenceNumber sequence,
           PinnableSlice* value) {
  GetContext context(comparator, nullptr, nullptr, nullptr,
                     GetContext::kNotFound, key, value, nullptr, nullptr,
                     nullptr, nullptr, true, nullptr, nullptr);
  const Status s =
      reader->Get(ReadOptions(), LookupKey(key, sequence).internal_key(),
                  &context, nullptr);
  return s.ok() && context.State() != GetContext::kFound ? Status::NotFound()
                                                         : s;
}

// Equal keys may differ in their bytes, so there are no prefixes and no filter.
class CaseBlindComparator : public Comparator {
 public:
  const char* Name() const override { return "test.CaseBlind"; }
  int Compare(const Slice& a, const Slice& b) const override {
    for (size_t i = 0; i < a.size() && i < b.size(); ++i) {
      if ((a[i] | 0x20) != (b[i] | 0x20)) {
        return (a[i] | 0x20) < (b[i] | 0x20) ? -1 : 1;
      }
    }
    return static_cast<int>(a.size()) - static_cast<int>(b.size());
  }
  void FindShortestSeparator(std::string*, const Slice&) const override {}
  void FindShortSuccessor(std::string*) const override {}
};

// One random column: its rows, their readers, and all entries in order.
class RandomColumn {
 public:
  explicit RandomColumn(uint64_t seed)
      : random_(seed),
        shape_(seed % 6),
        cells_(ComparatorFor(seed / 6 % 3)),
        policy_(std::make_unique<SearchPolicy>()) {
    policy_->use_filters = Below(2) == 0;
    policy_->use_vectors = Below(2) == 0;
    const RowTable* predecessor = nullptr;
    for (row_ = 0, rows_ = 2 + Below(20); row_ < rows_; ++row_) {
      Entries entries(Below(5) == 0 ? Below(3) : Below(300));
      for (auto& [key, value] : entries) {
        key = Internal(NextKey(), ++sequence_);
        value = Value(sequence_, Below(200));
      }
      Sort(&entries);
      all_.insert(all_.end(), entries.begin(), entries.end());
      // Now and then the hints are missing, or point into another row.
      const uint64_t number = Below(8) == 0 ? 1 : row_ + 1;
      std::unique_ptr<TableReader>& reader = readers_.emplace_back();
      EXPECT_OK(
          cells_.Open(cells_.Build(entries, predecessor), number, &reader));
      const CellReader& cell = *CellReader::From(reader.get());
      EXPECT_OK(cell.Load());
      tables_.insert(tables_.begin(), &cell.table());
      predecessor = Below(8) == 0 ? predecessor : &cell.table();
    }
    Sort(&all_);
  }

  uint64_t CheckScans() {
    const Column column(tables_, policy_.get());
    ColumnIterator it(&column, /*verify=*/true, /*lazy_values=*/Below(2) == 0);
    size_t at = all_.size();
    for (int step = 0; step < 1000 && !testing::Test::HasFailure(); ++step) {
      const uint64_t roll = at < all_.size() ? Below(20) : Below(6);
      const std::string target = NextTarget();
      if (roll < 2) {
        it.Seek(target);
        at = Rank(target, 0);
      } else if (roll < 4) {
        it.SeekForPrev(target);
        at = Rank(target, 1) - 1;
      } else if (roll < 6) {
        roll == 4 ? it.SeekToFirst() : it.SeekToLast();
        at = roll == 4 ? 0 : all_.size() - 1;
      } else {
        roll < 13 ? it.Next() : it.Prev();
        at += roll < 13 ? 1 : -1;
      }
      EXPECT_OK(it.status());
      EXPECT_EQ(it.Valid(), at < all_.size());
      if (it.Valid() && at < all_.size()) {
        EXPECT_TRUE(it.PrepareValue() && it.key() == all_[at].first &&
                    it.value() == all_[at].second);
      }
    }
    return policy_->hinted_searches.Sum();
  }

  void CheckLookups() {
    const Column column(tables_, policy_.get());
    const Comparator* order = cells_.icmp.user_comparator();
    for (int step = 0; step < 200; ++step) {
      const std::string target = NextTarget();
      const std::string key = ExtractUserKey(target).ToString();
      std::vector<uint32_t> holders;
      column.FindHolders(target, &holders);
      PinnableSlice value;
      Status s = Status::NotFound();
      for (size_t i = 0; i < holders.size() && s.IsNotFound(); ++i) {
        s = Get(readers_[rows_ - 1 - holders[i]].get(), order, key,
                GetInternalKeySeqno(target), &value);
      }
      const size_t at = Rank(target, 0);
      if (at < all_.size() &&
          order->Equal(ExtractUserKey(all_[at].first), key)) {
        ASSERT_OK(s);
        ASSERT_TRUE(value == all_[at].second && value.IsPinned());
      } else {
        ASSERT_TRUE(s.IsNotFound());
      }
    }
  }

 private:
  static const Comparator* ComparatorFor(uint64_t choice) {
    static const CaseBlindComparator kCaseBlind;
    return choice == 0   ? BytewiseComparator()
           : choice == 1 ? ReverseBytewiseComparator()
                         : &kCaseBlind;
  }

  uint64_t Below(uint64_t n) { return random_() % n; }

  std::string NextKey() {
    switch (shape_) {
      case 0:
        return Value(Below(3000), 16);
      case 1:  // A long common prefix.
        return Key(Below(3000));
      case 2:  // Many versions of few keys.
        return Key(Below(4));
      case 3:  // Nearly disjoint rows.
        return Key(row_ % rows_ * 1000 + Below(1010));
      case 4:  // Prefixes that tie.
        return (Below(2) == 0 ? "a" : "b") + std::string(30, 'x') +
               Key(Below(500));
      default:  // Empty keys, and keys that differ only by trailing zeros.
        std::string key(Below(12), '\0');
        for (char& c : key) {
          c = "\0\0\0aA\xff"[Below(6)];
        }
        return key;
    }
  }

  std::string NextTarget() {
    row_ = Below(rows_);
    const uint64_t roll = Below(10);
    if (roll < 4 && !all_.empty()) {
      return all_[Below(all_.size())].first;
    }
    const std::string key = NextKey();
    return Internal(roll == 4 ? key.substr(0, Below(key.size() + 1)) : key,
                    Below(sequence_ + 2));
  }

  void Sort(Entries* entries) const {
    std::sort(entries->begin(), entries->end(), [&](auto& a, auto& b) {
      return cells_.icmp.Compare(a.first, b.first) < 0;
    });
  }

  // How many entries compare below `limit` against `target`.
  size_t Rank(const std::string& target, int limit) const {
    return std::partition_point(all_.begin(), all_.end(),
                                [&](const auto& entry) {
                                  return cells_.icmp.Compare(entry.first,
                                                             target) < limit;
                                }) -
           all_.begin();
  }

  std::mt19937_64 random_;
  const uint64_t shape_;
  CellFixture cells_;
  const std::unique_ptr<SearchPolicy> policy_;
  uint64_t row_ = 0;
  uint64_t rows_ = 0;
  SequenceNumber sequence_ = 0;
  std::vector<std::unique_ptr<TableReader>> readers_;  // Oldest first.
  std::vector<const RowTable*> tables_;                // Newest first.
  Entries all_;
};

TEST(RowTableTest, SearchesAgreeWithASortedModel) {
  uint64_t hinted = 0;
  for (uint64_t seed = 0; seed < 180 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RandomColumn column(seed);
    hinted += column.CheckScans();
    column.CheckLookups();
  }
  EXPECT_GT(hinted, 10'000U);
}

Entries Sequence(uint64_t count, uint64_t step, size_t value_size) {
  Entries entries;
  for (uint64_t i = 0; i < count; ++i) {
    entries.emplace_back(Internal(Key(i * step), 1), Value(i, value_size));
  }
  return entries;
}

TEST(RowTableTest, HintsPointAtTheFirstEntryNotLess) {
  const CaseBlindComparator opaque;
  for (const Comparator* order :
       {BytewiseComparator(), static_cast<const Comparator*>(&opaque)}) {
    CellFixture cells(order);
    std::unique_ptr<TableReader> older;
    std::unique_ptr<TableReader> newer;
    // Too many entries for a 16-bit hint.
    ASSERT_OK(
        cells.Open(cells.Build(Sequence(70'000, 3, 0), nullptr), 7, &older));
    ASSERT_OK(CellReader::From(older.get())->Load());
    const RowTable& predecessor = CellReader::From(older.get())->table();
    ASSERT_OK(cells.Open(cells.Build(Sequence(2000, 110, 0), &predecessor), 8,
                         &newer));
    ASSERT_OK(CellReader::From(newer.get())->Load());
    const RowTable& table = CellReader::From(newer.get())->table();
    EXPECT_EQ(table.header().predecessor, 7U);
    ASSERT_EQ(table.header().hint_shift, 1);
    for (uint32_t i = 0; i < table.size(); ++i) {
      const uint32_t hint = table.entries()[i].hint;
      ASSERT_EQ(hint, std::min((i * 110 + 2) / 3, 70'000U) / 2);
    }
  }
}

TEST(RowTableTest, IndexTakesAtMost24BytesAKeyAndFiltersWell) {
  CellFixture cells(BytewiseComparator());
  std::unique_ptr<TableReader> reader;
  ASSERT_OK(cells.Open(cells.Build(Sequence(500, 2, 10), nullptr), 1, &reader));
  EXPECT_LE(reader->GetTableProperties()->filter_size, 24 * 500U);
  ASSERT_OK(CellReader::From(reader.get())->Load());
  const Column column({&CellReader::From(reader.get())->table()}, nullptr);
  std::vector<uint32_t> false_positives;
  for (uint64_t i = 0; i < 100'000; ++i) {
    column.FindHolders(Internal(Key(2 * i + 1), 1), &false_positives);
  }
  EXPECT_LT(false_positives.size(), 300U);
}

// Whether all answers are right. Any that is not must be Corruption.
bool ReadsRight(TableReader* reader, const Entries& entries) {
  bool right = true;
  for (const auto& [key, value] : entries) {
    PinnableSlice found;
    const Status s = Get(reader, BytewiseComparator(),
                         ExtractUserKey(key).ToString(), 9, &found);
    EXPECT_TRUE(s.ok() ? found == value : s.IsCorruption()) << s.ToString();
    right &= s.ok();
  }
  const ReadOptions options;
  const std::unique_ptr<InternalIterator> it(reader->NewIterator(
      options, nullptr, nullptr, false, TableReaderCaller::kUserIterator));
  size_t at = 0;
  for (it->SeekToFirst(); it->Valid() && at < entries.size();
       it->Next(), ++at) {
    EXPECT_TRUE(it->key() == entries[at].first &&
                it->value() == entries[at].second);
  }
  EXPECT_TRUE(it->status().ok() ? at == entries.size() && !it->Valid()
                                : it->status().IsCorruption());
  return right && it->status().ok();
}

TEST(RowTableTest, StockReadsAndVerifiesACell) {
  CellFixture cells(BytewiseComparator());
  const Entries entries = Sequence(3000, 1, 100);
  std::unique_ptr<TableReader> reader;
  ASSERT_OK(cells.OpenAsStock(cells.Build(entries, nullptr), 1, &reader));
  EXPECT_OK(
      reader->VerifyChecksum(ReadOptions(), TableReaderCaller::kSSTDumpTool));
  EXPECT_TRUE(ReadsRight(reader.get(), entries));
}

// This far from its end, a flip leaves the low half of a key's CRC as it was.
TEST(RowTableTest, CellFillsAFileThatIsALittleLonger) {
  CellFixture cells(BytewiseComparator());
  const Entries entries = Sequence(300, 1, 100);
  const size_t size = cells.Build(entries, nullptr).size();
  for (const size_t length : {size - 1, size + size / 8 + 1}) {
    EXPECT_EQ(cells.Build(entries, nullptr, length).size(), size);
  }
  for (const size_t length : {size + 1, size + size / 8}) {
    const std::string bytes = cells.Build(entries, nullptr, length);
    EXPECT_EQ(bytes.size(), length);
    std::unique_ptr<TableReader> reader;
    ASSERT_OK(cells.OpenAsStock(bytes, 1, &reader));
    EXPECT_OK(
        reader->VerifyChecksum(ReadOptions(), TableReaderCaller::kSSTDumpTool));
    ASSERT_OK(cells.Open(bytes, 1, &reader));
    EXPECT_TRUE(ReadsRight(reader.get(), entries));
  }
}

TEST(RowTableTest, FlippedBitInALongKeyIsNoticed) {
  CellFixture cells(BytewiseComparator());
  const Entries entries = {{Internal(std::string(9000, 'k'), 1), "value"}};
  const std::string bytes = cells.Build(entries, nullptr);
  const size_t key_end = bytes.find("value");
  for (size_t bit = 67'240; bit < 67'272; ++bit) {
    std::string damaged = bytes;
    char& byte = damaged[key_end - 1 - bit / 8];
    byte = static_cast<char>(byte ^ 1 << bit % 8);
    std::unique_ptr<TableReader> reader;
    ASSERT_OK(cells.Open(damaged, 1, &reader));
    EXPECT_FALSE(ReadsRight(reader.get(), entries));
  }
}

TEST(RowTableTest, EveryFlippedBitGivesCorruptionOrTheRightAnswer) {
  CellFixture cells(BytewiseComparator());
  Entries entries = Sequence(12, 1, 20);
  entries[5].second.clear();
  // Ties with its neighbour's prefix, so that searches read keys too.
  entries.emplace_back(Internal(Key(11) + std::string(9, '\0'), 1), "last");
  std::string bytes = cells.Build(entries, nullptr);
  // Stock parses the properties before it verifies them, and with assertions on
  // it trips over their last bit. The metaindex follows their trailer.
  [[maybe_unused]] const size_t properties_end =
      bytes.rfind(kRowIndexBlockName) - 3 - 5;
  size_t noticed = 0;
  for (size_t bit = 0; bit < 8 * bytes.size() && !HasFailure(); ++bit) {
    SCOPED_TRACE("bit " + std::to_string(bit));
#ifndef NDEBUG
    if (bit == properties_end * 8 - 1) {
      continue;
    }
#endif
    const auto flip = [&] {
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ 1 << bit % 8);
    };
    flip();
    std::unique_ptr<TableReader> reader;
    const Status s = cells.Open(bytes, 1, &reader);
    // Stock calls a footer with an unknown version or checksum NotSupported.
    EXPECT_TRUE(s.ok() || s.IsCorruption() ||
                (s.IsNotSupported() && bit / 8 + 53 >= bytes.size()))
        << s.ToString();
    noticed += !s.ok() || !ReadsRight(reader.get(), entries) ? 1 : 0;
    flip();
  }
  EXPECT_GT(noticed, 7 * bytes.size());
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
