// The policies, which are pure functions: boundaries, the choice of cells, and
// pacing.

#include <cmath>
#include <deque>
#include <random>
#include <sstream>

#include "shale/db/compaction/boundaries.h"
#include "shale/db/compaction/budget.h"
#include "shale/db/compaction/column_choice.h"
#include "shale/db/epochs.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr size_t kFair = 16;

std::vector<Sample> Row(const std::function<uint64_t()>& next) {
  std::vector<Sample> row(2 * kSamplesPerColumn * kFair);
  for (Sample& sample : row) {
    sample = {Key(next()), 1000};
  }
  return row;
}

Load LoadOf(std::vector<Sample> writes) {
  Load load;
  load.fair_columns = kFair;
  load.writes = std::move(writes);
  return load;
}

// The most samples that any column gets, in fair shares.
double Fullest(const Boundaries& columns, const std::vector<Sample>& row) {
  std::vector<double> counts(columns.size());
  for (const Sample& sample : row) {
    ++counts[columns.Find(sample.key)];
  }
  return *std::max_element(counts.begin(), counts.end()) * kFair /
         static_cast<double>(row.size());
}

TEST(ColumnsTest, AdaptToEveryDistributionUnderAnyComparator) {
  std::mt19937_64 random(1);
  uint64_t time = 0;
  const std::map<std::string, std::function<uint64_t()>> distributions = {
      {"uniform", [&] { return random() % 1'000'000; }},
      {"zipfian",
       [&] {
         return 1000 * static_cast<uint64_t>(std::pow(
                           1e6, static_cast<double>(random() % 1000) / 1000)) +
                random() % 1000;
       }},
      {"sequential", [&] { return ++time; }},
      {"moving", [&] { return ++time * 10 + random() % 20'000; }}};
  for (const Comparator* order :
       {BytewiseComparator(), ReverseBytewiseComparator()}) {
    for (const auto& [name, next] : distributions) {
      Boundaries columns(order);
      for (int i = 0; i < 50; ++i) {
        const std::vector<Sample> row = Row(next);
        columns = Adapt(columns, LoadOf(row));
        ASSERT_LE(Fullest(columns, row), 2.1) << name << " row " << i;
        ASSERT_LE(columns.size(), 3 * kFair) << name << " row " << i;
      }
    }
  }
}

TEST(ColumnsTest, BoundariesHoldStillUnderAnEvenLoad) {
  std::mt19937_64 random(2);
  const auto uniform = [&] { return random() % 1'000'000; };
  const Boundaries first =
      Adapt(Boundaries(BytewiseComparator()), LoadOf(Row(uniform)));
  EXPECT_EQ(first.size(), kFair);
  Boundaries columns = first;
  for (int i = 0; i < 100; ++i) {
    columns = Adapt(columns, LoadOf(Row(uniform)));
  }
  EXPECT_EQ(columns.starts(), first.starts());
}

TEST(ColumnsTest, AColdRangeIsSplitByItsBaseLevel) {
  uint64_t hot = 0;
  Load load = LoadOf(Row([&] { return ++hot; }));
  for (uint64_t file = 1; file <= 64; ++file) {
    load.base_files.push_back({Key(file * 1'000'000), kMiB});
  }
  load.base_capacity = 64 * kMiB;
  EXPECT_LE(
      Fullest(Adapt(Boundaries(BytewiseComparator()), load), load.base_files),
      2);
}

TEST(ColumnsTest, OneHotKeyIsNotSplit) {
  EXPECT_EQ(
      Adapt(Boundaries(BytewiseComparator()), LoadOf(Row([] { return 7; })))
          .size(),
      1U);
}

// Each line draws a row, newest first, over the keys a to z. A run of one
// letter is a file of one byte; a ')' after it excludes the key under the ')'.
// A file in capitals is being compacted. Returns what a compaction of the
// fullest column takes.
std::string Choose(const std::string& picture,
                   std::vector<std::string> boundaries,
                   uint64_t max_bytes = 100) {
  std::deque<FileMetaData> files;
  std::vector<FileMetaData*> l0;
  std::istringstream lines(picture);
  for (std::string line; std::getline(lines, line);) {
    for (size_t at = 0, end = 0;
         (at = line.find_first_not_of(" )", end)) != std::string::npos;) {
      end = std::min(line.find_first_not_of(line[at], at), line.size());
      const auto key = [](size_t i) {
        return std::string(1, static_cast<char>('a' + i));
      };
      FileMetaData& file = files.emplace_back();
      file.fd = FileDescriptor(line[at], 0, 1);
      file.being_compacted = std::isupper(line[at]) != 0;
      file.smallest.Set(key(at), 1, kTypeValue);
      if (end < line.size() && line[end] == ')') {
        file.largest.Set(key(end), kMaxSequenceNumber, kTypeRangeDeletion);
      } else {
        file.largest.Set(key(end - 1), 1, kTypeValue);
      }
      l0.push_back(&file);
    }
  }
  const KeyOrder order(BytewiseComparator());
  const Boundaries columns(order.ucmp(), std::move(boundaries));
  std::vector<std::vector<size_t>> by_column(columns.size());
  for (size_t i = 0; i < l0.size(); ++i) {
    if (!l0[i]->being_compacted) {
      by_column[columns.Find(l0[i]->smallest.user_key())].push_back(i);
    }
  }
  const auto fullest = std::max_element(
      by_column.begin(), by_column.end(),
      [](const auto& a, const auto& b) { return a.size() < b.size(); });
  std::string names;
  for (const FileMetaData* file : ChooseCells(order, l0, *fullest, max_bytes)) {
    names += static_cast<char>(file->fd.GetNumber());
  }
  return names;
}

TEST(ChooseCellsTest, TakesTheFullestColumn) {
  EXPECT_EQ(Choose("aaa bbb\n"
                   "    ccc\n"
                   "ddd eee\n",
                   {"e"}),
            "bce");
}

TEST(ChooseCellsTest, TakesEveryOlderOverlapAndNoNewerOne) {
  EXPECT_EQ(Choose("  a bbb\n"
                   "    ccc\n"
                   "    ddd\n"
                   "eeeeeee\n"
                   "ff     \n",
                   {"c", "e"}),
            "bcdef");
}

TEST(ChooseCellsTest, TombstoneEndDoesNotChainColumns) {
  EXPECT_EQ(Choose("aaaa)\n"
                   "bbbb)\n"
                   "    ccc\n",
                   {"e"}),
            "ab");
}

TEST(ChooseCellsTest, KeepsTheOldestWhenThereIsTooMuch) {
  EXPECT_EQ(Choose("aaa\nbbb\nccc\nddd\n", {}, 2), "cd");
  EXPECT_EQ(Choose("aaa\nbbb\n", {}, 0), "b");
}

TEST(ChooseCellsTest, WaitsForAnOlderCompaction) {
  EXPECT_EQ(Choose("aaa\nBBB\n", {}), "");
}

TEST(ChooseThreadsTest, GivesEachPartAFileAndUsesOnlySpareThreads) {
  EXPECT_EQ(ChooseThreads(200 * kMiB, 64 * kMiB, 8), 3);
  EXPECT_EQ(ChooseThreads(200 * kMiB, 64 * kMiB, 2), 2);
  EXPECT_EQ(ChooseThreads(200 * kMiB, 64 * kMiB, -1), 1);
  EXPECT_EQ(ChooseThreads(70 * kMiB, kMiB, 8), 2);
  EXPECT_EQ(ChooseThreads(kMiB, 0, 8), 1);
}

TEST(EpochsTest, RowsGetDisjointBlocks) {
  for (const uint64_t next : {1, 4095, 4096, 4097, 8192, 8193}) {
    const uint64_t first = NextRowEpoch(next);
    EXPECT_GE(first, next);
    EXPECT_EQ(RowOf(first + kEpochsPerRow - 1), first);
    EXPECT_NE(RowOf(first + kEpochsPerRow), first);
  }
}

TEST(BudgetTest, ACompressedBaseLevelIsNarrowerUntilTheDbIsLarge) {
  const Budget budget(64 * kMiB, kMiB, 8);
  const auto mib = [&](double compression, uint64_t largest_mib) {
    return budget.BaseLevelBytes(1, {compression, largest_mib * kMiB}) / kMiB;
  };
  EXPECT_EQ(mib(1, 0), 224U);
  EXPECT_EQ(mib(1, 100'000), 224U);
  EXPECT_EQ(mib(1.5, 0), 224U);
  EXPECT_EQ(mib(0.5, 100), 112U);
  EXPECT_EQ(mib(0.5, 400), 160U);
  EXPECT_EQ(mib(0.5, 100'000), 224U);
  EXPECT_EQ(budget.BaseLevelBytes(2, {0.5, 0}), 56 * kMiB);
}

// Rows arrive whole and columns leave whole, on a disk of the given speed.
TEST(PacingTest, WritersMatchAnyDrainRateWithinTheBudget) {
  constexpr uint64_t kL0 = 1024 * kMiB;
  constexpr uint64_t kRow = 64 * kMiB;
  constexpr double kColumn = 50.0 * kMiB;
  constexpr double kUnpaced = 800.0 * kMiB;
  for (const double disk : {30.0 * kMiB, 100.0 * kMiB, 400.0 * kMiB}) {
    const Budget budget(kL0, kRow, 64);
    DrainMeter meter(kL0);
    double l0 = 0;
    double memtable = 0;
    double compacted = 0;
    double rate = kUnpaced;
    double slowest = kUnpaced;
    for (uint64_t ms = 1; ms < 200'000; ++ms) {
      const auto bytes = [](double x) { return static_cast<uint64_t>(x); };
      const bool busy =
          compacted > 0 || budget.Urgency(bytes(l0), bytes(memtable)) >= 1;
      meter.SetBusy(ms * 1000, busy);
      memtable += rate / 1000;
      compacted += busy ? disk / 1000 : 0;
      if (memtable >= kRow) {
        l0 += std::exchange(memtable, 0);
      } else if (compacted >= kColumn) {
        l0 -= std::exchange(compacted, 0);
        meter.Drained({bytes(kColumn)});
      } else {
        continue;
      }
      rate = budget.MustPace(bytes(l0), bytes(memtable))
                 ? budget.Throttle(bytes(l0), bytes(memtable)) *
                       meter.BytesPerSecond()
                 : kUnpaced;
      if (ms > 60'000) {
        slowest = std::min(slowest, rate);
        ASSERT_LE(l0, kL0) << disk;
      }
    }
    EXPECT_NEAR(meter.BytesPerSecond() / disk, 1, 0.1);
    EXPECT_GT(slowest, disk * 0.8) << "at any moment";
  }
}

TEST(PacingTest, RateFollowsTheDiskAtOnceAndAFallingCostSlowly) {
  constexpr uint64_t kL0 = 1024 * kMiB;
  constexpr uint64_t kColumn = kL0 / 32;
  DrainMeter meter(kL0);
  uint64_t now = 0;
  const auto drain = [&](uint64_t budgets, uint64_t rewritten, uint64_t ms) {
    for (uint64_t i = 0; i < budgets * 32; ++i) {
      meter.SetBusy(now, true);
      meter.SetBusy(now += ms * 1000, true);
      meter.Drained({kColumn, rewritten});
    }
    return meter.BytesPerSecond() * static_cast<double>(ms) / 1000 / kColumn;
  };
  EXPECT_NEAR(drain(4, 2 * kColumn, 440), 1, 0.05);
  EXPECT_NEAR(drain(4, 2 * kColumn, 880), 1, 0.05) << "on a slower disk";
  EXPECT_NEAR(drain(4, 2 * kColumn, 440), 1, 0.05);
  EXPECT_LT(drain(1, 0, 100), 0.3) << "into a new, empty base level";
  EXPECT_NEAR(drain(20, 0, 100), 1, 0.05);
}

TEST(PacingTest, RateForeseesABaseLevelThatGrows) {
  constexpr uint64_t kL0 = 1024 * kMiB;
  constexpr uint64_t kColumn = kL0 / 32;
  // Over the rate at which such jobs do drain L0.
  const auto rate = [&](uint64_t rewritten, uint64_t written, uint64_t base) {
    DrainMeter meter(kL0);
    for (uint64_t second = 0; second < 256; ++second) {
      meter.SetBusy(second * 1'000'000, true);
      meter.SetBusy((second + 1) * 1'000'000, true);
      meter.Drained({kColumn, rewritten, written, base, 4 * kL0});
    }
    return meter.BytesPerSecond() / kColumn;
  };
  EXPECT_NEAR(rate(kColumn, 2 * kColumn, 2 * kL0), 0.61, 0.02) << "new keys";
  EXPECT_NEAR(rate(kColumn, 2 * kColumn, 4 * kL0), 1, 0.02) << "a full level";
  EXPECT_NEAR(rate(kColumn, 2 * kColumn, 5 * kL0), 1, 0.02)
      << "an overfull one";
  EXPECT_NEAR(rate(kColumn, kColumn, 2 * kL0), 1, 0.02) << "overwrites";
  EXPECT_NEAR(rate(0, kColumn, 2 * kL0), 1, 0.02) << "sequential keys";
}

TEST(PacingTest, OnePauseOfTheDiskIsForgivenAndASecondIsNot) {
  constexpr uint64_t kColumn = 64 * kMiB;
  DrainMeter meter(16 * kColumn);
  uint64_t now = 0;
  meter.SetBusy(now, true);
  const auto columns_a_second_after = [&](int jobs, uint64_t seconds_each) {
    for (int i = 0; i < jobs; ++i) {
      meter.SetBusy(now += seconds_each * 1'000'000, true);
      meter.Drained({kColumn, 0, kColumn, 0, 0});
    }
    return meter.BytesPerSecond() / kColumn;
  };
  EXPECT_NEAR(columns_a_second_after(100, 1), 1, 0.02);
  EXPECT_GT(columns_a_second_after(1, 30), 0.8);
  EXPECT_LT(columns_a_second_after(1, 30), 0.4);
}

TEST(PacingTest, OneSmallWideFileInTheBaseLevelForetellsLittle) {
  constexpr uint64_t kL0 = 8192 * kMiB;
  constexpr uint64_t kColumn = kL0 / 16;
  const auto rate_after = [&](uint64_t base) {
    DrainMeter meter(kL0);
    meter.SetBusy(0, true);
    meter.SetBusy(1'000'000, true);
    meter.Drained({kColumn, base, kColumn + base, base, 4 * kL0});
    return meter.BytesPerSecond();
  };
  EXPECT_GT(rate_after(10 * kMiB), rate_after(0) / 4);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
