// RocksDB's properties, estimates and tickers under a matrix, and the filters
// that those count.

#include "rocksdb/convenience.h"
#include "rocksdb/filter_policy.h"
#include "rocksdb/perf_context.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/statistics.h"
#include "rocksdb/table.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class GaugesTest : public DbTest {
 protected:
  GaugesTest() { options_.statistics = CreateDBStatistics(); }

  void OpenRoomy() { Open(OnNvm("l0_size=64M")); }

  void PutAll(uint64_t keys, uint64_t step = 1) {
    uint64_t i = 0;
    Fill(keys, 1000, [&] { return i++ * 7919 % keys * step; });
    Flush();
    Settle();
  }

  double Property(const std::string& name) {
    std::string value;
    EXPECT_TRUE(db_->GetProperty("rocksdb." + name, &value));
    return std::stod(value);
  }

  double RangeSize(uint64_t first, uint64_t end) {
    const std::string start = Key(first);
    const std::string limit = Key(end);
    const Range range(start, limit);
    uint64_t size = 0;
    EXPECT_OK(db_->GetApproximateSizes(&range, 1, &size));
    return static_cast<double>(size);
  }

  uint64_t TakeTicker(Tickers ticker) {
    return options_.statistics->getAndResetTickerCount(ticker);
  }

  // Ten keys to a prefix.
  void FilterByPrefix(bool whole_keys = true) {
    BlockBasedTableOptions table;
    table.filter_policy.reset(NewBloomFilterPolicy(10));
    table.whole_key_filtering = whole_keys;
    options_.table_factory.reset(NewBlockBasedTableFactory(table));
    options_.prefix_extractor.reset(NewFixedPrefixTransform(Key(0).size() - 1));
  }

  // Every tenth prefix gets its keys.
  void PutPrefixes() {
    uint64_t i = 0;
    Fill(3000, 1000, [&] {
      const uint64_t n = i++ * 7919 % 3000;
      return n / 10 * 100 + n % 10;
    });
    Flush();
  }

  void ExpectPrefixScans(ReadOptions read) {
    read.prefix_same_as_start = true;
    const std::unique_ptr<Iterator> it(db_->NewIterator(read));
    for (uint64_t first = 0; first < 30'000; first += 50) {
      const auto begin = model_.lower_bound(Key(first + 3));
      const auto end = model_.lower_bound(Key(first + 10));
      it->Seek(Key(first + 3));
      for (auto entry = begin; entry != end; ++entry, it->Next()) {
        ASSERT_TRUE(it->Valid() && it->key() == entry->first) << first;
      }
      ASSERT_FALSE(it->Valid()) << first;
      it->SeekForPrev(Key(first + 9));
      ASSERT_EQ(it->Valid(), begin != end) << first;
    }
    ASSERT_OK(it->status());
  }
};

TEST_F(GaugesTest, TheL0CountStaysUnderTheTriggersWhileWritersAreFree) {
  OpenRoomy();
  for (int rows = 1; rows <= 30; ++rows) {
    FillRandom(200, 1000);
    Flush();
    ASSERT_EQ(Property("num-files-at-level0"), std::min(rows, 3));
  }
  EXPECT_GT(Stat("cells"), 200U);
  ASSERT_OK(db_->SetOptions({{"disable_auto_compactions", "true"}}));
  EXPECT_EQ(Property("num-files-at-level0"), 30);
}

TEST_F(GaugesTest, EstimatesCountEachKeyOnce) {
  for (const int max_open_files : {-1, 30}) {
    path_ = disk_ / std::to_string(max_open_files);
    options_.max_open_files = max_open_files;
    OpenRoomy();
    PutAll(4000);
    EXPECT_EQ(Property("estimate-num-keys"), 4000);
    for (int round = 0; round < 6; ++round) {
      SCOPED_TRACE(round);
      EXPECT_NEAR(Property("estimate-num-keys") / 4000, 1, 0.35);
      EXPECT_NEAR(Property("estimate-live-data-size") / 4e6, 1, 0.35);
      EXPECT_NEAR(RangeSize(1000, 2000) / 1e6, 1, 0.5);
      FillRandom(3000, 1000, 4000);
      Flush();
      Settle();
      ASSERT_GT(Stat("cells"), 0U);
      OpenRoomy();
    }
  }
}

TEST_F(GaugesTest, TotalSizeCountsWhatAnIteratorKeepsOnce) {
  options_.disable_auto_compactions = true;
  OpenRoomy();
  PutAll(1000);
  const double cells = Property("live-sst-files-size");
  EXPECT_EQ(Property("total-sst-files-size"), cells);
  const std::unique_ptr<Iterator> first(db_->NewIterator(ReadOptions()));
  PutAll(100);
  const double more_cells = Property("live-sst-files-size");
  const std::unique_ptr<Iterator> second(db_->NewIterator(ReadOptions()));
  EXPECT_EQ(Property("total-sst-files-size"), more_cells);
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  EXPECT_EQ(Property("total-sst-files-size"),
            more_cells + Property("live-sst-files-size"));
}

TEST_F(GaugesTest, SizesAreThoseOfCompressedTables) {
  options_.compression = kLZ4Compression;
  OpenRoomy();
  for (uint64_t i = 0; i < 3000; ++i) {
    Put(Key(i * 7919 % 3000), Value(i, 200) + std::string(800, 'x'));
  }
  Flush();
  ASSERT_GT(Stat("l0_bytes"), 3e6);
  const double range = RangeSize(500, 2500);
  const double live = Property("estimate-live-data-size");
  EXPECT_EQ(RangeSize(5000, 6000), 0);
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  EXPECT_NEAR(range / RangeSize(500, 2500), 1, 0.25);
  EXPECT_NEAR(live / Property("estimate-live-data-size"), 1, 0.25);
}

TEST_F(GaugesTest, ARangeSizeSearchesOnlyTheColumnsAtItsEnds) {
  OpenRoomy();
  PutAll(8000);
  ASSERT_GT(Stat("cells"), 250U);
  SetPerfLevel(PerfLevel::kEnableCount);
  get_perf_context()->Reset();
  EXPECT_NEAR(RangeSize(100, 7100) / 7e6, 1, 0.1);
  EXPECT_LT(get_perf_context()->user_key_comparison_count, 50U);
}

TEST_F(GaugesTest, DeleteFilesInRangeFreesOldCellsAndRevivesNothing) {
  OpenRoomy();
  PutAll(1000, 8);
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  PutAll(8000);
  const double before = Property("live-sst-files-size");
  const std::string first = Key(1000);
  const std::string last = Key(7000);
  const Slice begin(first);
  const Slice end(last);
  ASSERT_OK(
      DeleteFilesInRange(db_.get(), db_->DefaultColumnFamily(), &begin, &end));
  EXPECT_LT(Property("live-sst-files-size"), before * 0.65);
  for (auto it = model_.lower_bound(first); it->first <= last;) {
    std::string value;
    it = db_->Get(ReadOptions(), it->first, &value).IsNotFound()
             ? model_.erase(it)
             : std::next(it);
  }
  ExpectModel();
  OpenRoomy();
  ExpectModel();
}

TEST_F(GaugesTest, BloomTickersCountTheFiltersOfCells) {
  OpenRoomy();
  PutAll(1000, 2);
  std::string value;
  EXPECT_TRUE(db_->Get(ReadOptions(), Key(1001), &value).IsNotFound());
  EXPECT_EQ(TakeTicker(BLOOM_FILTER_USEFUL), 0U) << "without a filter policy";
  FilterByPrefix();
  OpenRoomy();
  for (uint64_t i = 500; i < 700; ++i) {
    EXPECT_EQ(db_->Get(ReadOptions(), Key(i), &value).ok(), i % 2 == 0);
  }
  EXPECT_GE(TakeTicker(BLOOM_FILTER_USEFUL), 100U);
  EXPECT_EQ(TakeTicker(BLOOM_FILTER_FULL_TRUE_POSITIVE), 100U);
  EXPECT_NEAR(static_cast<double>(TakeTicker(BLOOM_FILTER_FULL_POSITIVE)), 105,
              5);
  EXPECT_EQ(TakeTicker(GET_HIT_L0), 100U);
}

TEST_F(GaugesTest, SeeksForAbsentPrefixesOpenNoCell) {
  FilterByPrefix();
  OpenRoomy();
  PutPrefixes();
  const std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
  for (uint64_t first = 50; first < 30'000; first += 100) {
    it->Seek(Key(first));
    ASSERT_FALSE(it->Valid());
  }
  EXPECT_EQ(Stat("prefix_filtered_seeks"), 300U);
  EXPECT_EQ(TakeTicker(NON_LAST_LEVEL_SEEK_FILTERED), 300U);
  EXPECT_EQ(Stat("hinted_searches"), 0U);
  ExpectPrefixScans(ReadOptions());
}

TEST_F(GaugesTest, TotalOrderAndAutoPrefixSeeksKeepTheirMeaning) {
  FilterByPrefix();
  OpenRoomy();
  PutPrefixes();
  ReadOptions read;
  for (bool* mode : {&read.total_order_seek, &read.auto_prefix_mode}) {
    read = ReadOptions();
    *mode = true;
    const std::unique_ptr<Iterator> it(db_->NewIterator(read));
    it->Seek(Key(1050));
    EXPECT_TRUE(it->Valid() && it->key() == Key(1100));
  }
  EXPECT_EQ(Stat("prefix_filtered_seeks"), 0U);
  const std::string limit = Key(1059);
  const Slice bound(limit);
  read.iterate_upper_bound = &bound;
  const std::unique_ptr<Iterator> it(db_->NewIterator(read));
  it->Seek(Key(1050));
  EXPECT_FALSE(it->Valid());
  EXPECT_EQ(Stat("prefix_filtered_seeks"), 1U);
}

TEST_F(GaugesTest, CellsOfAnotherExtractorOrNoneHideNothing) {
  OpenRoomy();
  PutPrefixes();
  FilterByPrefix();
  options_.prefix_extractor.reset(NewFixedPrefixTransform(Key(0).size() - 2));
  OpenRoomy();
  FillRandom(300, 1000, 10);
  Flush();
  FilterByPrefix();
  OpenRoomy();
  ExpectPrefixScans(ReadOptions());
  EXPECT_GT(Stat("prefix_filtered_seeks"), 0U);
}

TEST_F(GaugesTest, GetsUseTheFilterThatACustomComparatorWasGiven) {
  options_.comparator = OpaqueComparator();
  for (const bool whole_keys : {true, false}) {
    path_ = disk_ / (whole_keys ? "keys" : "prefixes");
    FilterByPrefix(whole_keys);
    OpenRoomy();
    PutPrefixes();
    std::string value;
    EXPECT_TRUE(db_->Get(ReadOptions(), Key(1050), &value).IsNotFound());
    EXPECT_EQ(Stat("filtered_searches"), 1U);
    EXPECT_GT(TakeTicker(whole_keys ? BLOOM_FILTER_USEFUL
                                    : BLOOM_FILTER_PREFIX_USEFUL),
              0U);
    ExpectModel();
  }
}

TEST_F(GaugesTest, MappedBytesCoverTheCellsAndTheWal) {
  OpenRoomy();
  PutAll(1000);
  Put("in", "the WAL");
  EXPECT_EQ(Stat("mapped_cells"), Stat("cells"));
  EXPECT_EQ(Stat("mapped_bytes"), Stat("l0_bytes") + Stat("nvm_wal_bytes"));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
