// How a running DB drains L0.

#include <atomic>
#include <cmath>
#include <random>
#include <thread>

#include "rocksdb/concurrent_task_limiter.h"
#include "rocksdb/listener.h"
#include "rocksdb/utilities/table_properties_collectors.h"
#include "shale/test/db/compaction/watched_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using CompactionTest = WatchedDbTest;

TEST_F(CompactionTest, ColumnsAndWideLevelsCanBeTurnedOff) {
  options_.level_compaction_dynamic_level_bytes = false;
  const auto base_level_bytes = [&](const std::string& settings) {
    path_ = disk_ / settings;
    model_.clear();
    Open(settings);
    FillRandom(12'000, 1000);
    Settle();
    ColumnFamilyMetaData tree;
    db_->GetColumnFamilyMetaData(&tree);
    ExpectModel();  // Its reads may pay for more drains.
    return tree.levels[1].size;
  };
  EXPECT_GT(base_level_bytes("l0_size=4M;ablate=stacks,columns"),
            options_.max_bytes_for_level_base);
  EXPECT_GT(Stat("column_compactions"), 0U);
  EXPECT_EQ(Stat("columns"), 1U);
  EXPECT_LE(base_level_bytes("l0_size=4M;ablate=wide_levels"),
            options_.max_bytes_for_level_base);
  EXPECT_GE(Stat("columns"), 8U);
}

TEST_F(CompactionTest, ColumnsRunInParallel) {
  watcher_->hold = true;
  Open("l0_size=4M");
  FillRandom(8000, 1000);
  // The first is still held, so these ended beside it.
  const bool others_ended =
      Eventually([&] { return Stat("column_compactions") >= 2; });
  EXPECT_GT(Stat("parallel_column_compactions"), 0U);
  watcher_->release.set_value();
  EXPECT_TRUE(others_ended);
  Settle();
  ExpectModel();
}

TEST_F(CompactionTest, ALargeColumnIsSplitAmongSpareThreads) {
  options_.write_buffer_size = 8 * kMiB;
  options_.target_file_size_base = 8 * kMiB;
  options_.max_bytes_for_level_base = 1024 * kMiB;
  options_.max_background_jobs = 2;
  Open("l0_size=32M;ablate=stacks,columns");
  FillRandom(8000, 16'000);
  Settle();
  EXPECT_GT(Stat("max_column_job_bytes"), 64 * kMiB);
  EXPECT_EQ(Stat("split_column_compactions"), 0U) << "with no thread to spare";
  EXPECT_EQ(watcher_->later_parts, 0);

  ASSERT_OK(db_->SetDBOptions({{"max_background_jobs", "4"}}));
  FillRandom(3000, 16'000);
  Settle();
  EXPECT_GT(Stat("split_column_compactions"), 0U);
  EXPECT_GT(watcher_->later_parts, 0);
  ExpectModel();

  options_.max_background_jobs = 4;
  options_.compaction_thread_limiter.reset(NewConcurrentTaskLimiter("one", 1));
  Open("l0_size=32M;ablate=stacks,columns");
  FillRandom(3000, 16'000);
  Settle();
  EXPECT_GT(Stat("max_column_job_bytes"), 64 * kMiB);
  EXPECT_EQ(Stat("split_column_compactions"), 0U) << "under a limiter";
}

// speedb-io/speedb 154: unbounded L0 to L1 jobs.
TEST_F(CompactionTest, JobsAreBoundedWhateverTheKeys) {
  std::mt19937_64 random(3);
  uint64_t time = 0;
  const std::map<std::string, std::function<uint64_t()>> distributions = {
      {"uniform", [&] { return random() % 1'000'000; }},
      {"zipfian",
       [&] {
         return static_cast<uint64_t>(
             std::pow(1e9, static_cast<double>(random() % 100'000) / 1e5));
       }},
      {"sequential", [&] { return ++time; }},
      {"moving", [&] { return ++time + random() % 3000; }}};
  for (const auto& [name, next] : distributions) {
    SCOPED_TRACE(name);
    path_ = disk_ / name;
    model_.clear();
    Open(OnNvm());
    Fill(12'000, 4000, next);
    Settle();
    EXPECT_GT(Stat("column_compactions"), 10U);
    EXPECT_LE(Stat("max_column_bytes"), 2 * kMiB);
    // The base level is 14 MiB.
    EXPECT_LE(Stat("max_column_job_bytes"), 8 * kMiB);
    EXPECT_LE(Stat("l0_bytes"), 4 * kMiB);
    ExpectModel();
  }
  EXPECT_EQ(watcher_->moves_from_l0, 0);
}

// PDS-Lab/MatrixKV 3: no way to size it for small memtables and SSTs.
TEST_F(CompactionTest, SmallSizesNeedNoTuning) {
  options_ = Options();
  options_.create_if_missing = true;
  options_.write_buffer_size = 4 * kMiB;
  options_.target_file_size_base = 2 * kMiB;
  Open(OnNvm("l0_size=32M"));
  FillRandom(20'000, 4000);
  Settle();
  EXPECT_GT(Stat("column_compactions"), 0U);
  EXPECT_LE(Stat("l0_bytes"), 32 * kMiB);
  EXPECT_EQ(L0Stalls(), 0U);
  ExpectModel();
  EXPECT_GT(Stat("filtered_searches"), 0U);
}

TEST_F(CompactionTest, SmallestBudgetWorksWithDefaultOptions) {
  options_ = Options();
  options_.create_if_missing = true;
  Open(OnNvm());
  FillRandom(5000, 16'000);
  Flush();
  Settle();
  EXPECT_GT(Stat("spilled_files"), 0U);
  EXPECT_LE(Stat("l0_bytes"), 4 * kMiB);
  EXPECT_LE(BytesBelow(nvm_.path(), ".sst"), 4 * kMiB);
  ExpectModel();
}

// facebook/rocksdb 3717: stuck for days at 36 files under a custom comparator.
TEST_F(CompactionTest, StockDbStuckAt36FilesOpensAndDrains) {
  options_.comparator = OpaqueComparator();
  options_.disable_auto_compactions = true;
  options_.write_buffer_size = kMiB;
  ASSERT_OK(TryOpen());
  for (int file = 0; file < 36; ++file) {
    FillRandom(250, 1000);
    Flush();
  }
  ASSERT_EQ(FilesBelow(path_, ".sst").size(), 36U);

  options_.disable_auto_compactions = false;
  Open(OnNvm());
  Settle();
  EXPECT_GT(Stat("column_compactions"), 1U);
  EXPECT_LE(Stat("l0_bytes"), 4 * kMiB);
  FillRandom(2000, 1000);
  ExpectModel();
}

TEST_F(CompactionTest, LevelsWidenFromTheBudget) {
  for (const bool dynamic : {true, false}) {
    path_ = disk_ / std::to_string(dynamic ? 1 : 0);
    options_.level_compaction_dynamic_level_bytes = dynamic;
    options_.soft_pending_compaction_bytes_limit = kMiB;
    Open("l0_size=4M;ablate=stacks");
    FillRandom(3000, 4000);
    Settle();
    ColumnFamilyMetaData tree;
    db_->GetColumnFamilyMetaData(&tree);
    // Stock would hold 1 MiB there, and need two more levels.
    const LevelMetaData& base = tree.levels[dynamic ? 6 : 1];
    EXPECT_GT(base.size, 7 * kMiB);
    EXPECT_EQ(base.size + tree.levels[0].size, tree.size);
    EXPECT_EQ(Property("rocksdb.estimate-pending-compaction-bytes"), 0U);
  }
}

TEST_F(CompactionTest, CompressedLevelsWidenLess) {
  options_.compression = kLZ4Compression;
  for (const bool dynamic : {true, false}) {
    path_ = disk_ / std::to_string(dynamic ? 1 : 0);
    options_.level_compaction_dynamic_level_bytes = dynamic;
    model_.clear();
    Open(OnNvm("ablate=stacks"));
    for (uint64_t i = 0; i < 9000; ++i) {
      Put(Key(i * 7919 % 9000), Value(i, 1000) + std::string(3000, 'x'));
    }
    Settle();
    ExpectModel();
    ColumnFamilyMetaData tree;
    db_->GetColumnFamilyMetaData(&tree);
    // One level of 14 MiB would hold it all.
    EXPECT_LT(tree.size - tree.levels[0].size, 12 * kMiB);
    EXPECT_GT(tree.levels[dynamic ? 5 : 1].size, 0U);
    EXPECT_GT(tree.levels[dynamic ? 6 : 2].size, 0U);
  }
}

TEST_F(CompactionTest, IdleFamilyGivesUpItsShareOfTheBudget) {
  Open(OnNvm());
  ColumnFamilyHandle* other = nullptr;
  ASSERT_OK(db_->CreateColumnFamily(options_, "other", &other));
  const auto l0_of = [&](ColumnFamilyHandle* family) {
    ColumnFamilyMetaData tree;
    db_->GetColumnFamilyMetaData(family, &tree);
    return tree.levels[0].size;
  };
  for (uint64_t i = 0; i < 2000; ++i) {
    ASSERT_OK(
        db_->Put(WriteOptions(), other, Key(i * 7919 % 2000), Value(i, 1000)));
  }
  Settle();
  const uint64_t before = l0_of(other);
  EXPECT_EQ(Stat("column_compactions"), 0U);
  FillRandom(8000, 1000);
  Settle();
  EXPECT_LT(l0_of(other), before);
  EXPECT_LE(l0_of(other) + l0_of(db_->DefaultColumnFamily()), 4 * kMiB);
  ASSERT_OK(db_->DropColumnFamily(other));
  ASSERT_OK(db_->DestroyColumnFamilyHandle(other));
  FillRandom(4000, 1000);
  ExpectModel();
}

TEST_F(CompactionTest, DroppingTheFullestFamilyLetsTheNextOneDrain) {
  options_.max_background_jobs = 2;
  options_.disable_auto_compactions = true;
  Open("l0_size=4M");
  ColumnFamilyHandle* other = nullptr;
  ASSERT_OK(db_->CreateColumnFamily(options_, "other", &other));
  for (uint64_t i = 0; i < 5000; ++i) {
    ASSERT_OK(
        db_->Put(WriteOptions(), other, Key(i * 7919 % 5000), Value(i, 4000)));
  }
  FillRandom(1500, 4000);
  Settle();
  watcher_->hold = true;
  ASSERT_OK(db_->EnableAutoCompaction({other, db_->DefaultColumnFamily()}));
  EXPECT_TRUE(Eventually([&] { return !watcher_->hold; }));
  EXPECT_OK(db_->DropColumnFamily(other));
  watcher_->release.set_value();
  ASSERT_OK(db_->DestroyColumnFamilyHandle(other));
  Settle();
  EXPECT_LE(Stat("l0_bytes"), 4 * kMiB);
  ExpectModel();
}

TEST_F(CompactionTest, ManualCompactionGetsItsTurnUnderLoad) {
  Open("l0_size=4M");
  std::atomic<bool> stop{false};
  std::thread writer([&] {
    while (!stop && writes_ < 200'000) {
      FillRandom(100, 1000, 20'000);
    }
  });
  EXPECT_TRUE(Eventually([&] { return Stat("column_compactions") > 5; }));
  CompactRangeOptions shared;
  shared.exclusive_manual_compaction = false;
  EXPECT_OK(db_->CompactRange(shared, nullptr, nullptr));
  const uint64_t before = Stat("column_compactions");
  EXPECT_TRUE(Eventually([&] { return Stat("column_compactions") > before; }));
  stop = true;
  writer.join();
  ExpectModel();
}

TEST_F(CompactionTest, ExpiredAndMarkedCellsLeaveANearlyEmptyL0) {
  options_.table_properties_collector_factories.push_back(
      NewCompactOnDeletionCollectorFactory(4, 4));
  Open("l0_size=64M");
  FillRandom(200, 1000, 200);
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  for (uint64_t i = 0; i < 100; ++i) {
    ASSERT_OK(db_->Delete(WriteOptions(), Key(i)));
    model_.erase(Key(i));
  }
  Flush();
  Settle();
  EXPECT_TRUE(watcher_->Saw(CompactionReason::kFilesMarkedForCompaction));

  FillRandom(100, 1000, 200);
  Flush();
  ASSERT_GT(Stat("cells"), 0U);
  // A new Version makes RocksDB look at ages again.
  EXPECT_TRUE(Eventually([&] {
    return db_->SetOptions({{"ttl", "1"}}).ok() && Stat("cells") == 0;
  }));
  Settle();
  EXPECT_TRUE(watcher_->Saw(CompactionReason::kTtl));
  ExpectModel();
}

TEST_F(CompactionTest, TinyFlushesDoNotPileUpCells) {
  options_.write_buffer_size = 64 * kMiB;
  Open(OnNvm());
  for (int i = 0; i < 300; ++i) {
    FillRandom(20, 10);
    Flush();
    Settle();
    ASSERT_LE(Stat("cells"), 20U);
  }
  EXPECT_GT(Stat("column_compactions"), 0U);
  ExpectModel();
}

TEST_F(CompactionTest, DirectIoCoversCompactionsAndLeavesCellsMapped) {
  class ReadCounter : public EventListener {
   public:
    bool ShouldBeNotifiedOnFileIO() override { return true; }
    void OnFileReadFinish(const FileOperationInfo& read) override {
      large += read.length >= 64 * kKiB && read.offset % 512 == 0 ? 1 : 0;
    }
    std::atomic<int> large{0};
  };
  const auto reads = std::make_shared<ReadCounter>();
  options_.listeners.push_back(reads);
  options_.use_direct_io_for_flush_and_compaction = true;
  Open(OnNvm("max_runs=2"));
  FillRandom(24'000, 1000);
  Settle();
  EXPECT_GT(reads->large, 0) << "the runs were read block by block";
  EXPECT_GT(Stat("pooled_io_buffers"), 0U);
  options_.use_direct_reads = true;
  Open(OnNvm());
  ASSERT_OK(db_->VerifyChecksum());
  ExpectModel();
  EXPECT_GT(Stat("filtered_searches"), 0U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
