// The rows that a running DB flushes.

#include "rocksdb/sst_file_manager.h"
#include "rocksdb/statistics.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using RowsTest = DbTest;

TEST_F(RowsTest, FlushAndRecoveryWriteRowsOfCells) {
  options_.sst_file_manager.reset(NewSstFileManager(Env::Default()));
  Open(OnNvm());
  FillRandom(200, 1000);
  Flush();
  EXPECT_EQ(Stat("rows"), 1U);
  const uint64_t cells = Stat("cells");
  EXPECT_GE(cells, 8U);
  EXPECT_EQ(options_.sst_file_manager->GetTotalSize(), Stat("l0_bytes"));

  FillRandom(200, 1000);
  Open(OnNvm());
  EXPECT_EQ(Stat("rows"), 2U);
  EXPECT_EQ(Stat("cells"), 2 * cells) << "the boundaries were not recovered";
  EXPECT_EQ(FilesBelow(nvm_.path(), ".sst").size(), 2 * cells);
  EXPECT_TRUE(FilesBelow(path_, ".sst").empty());
  ExpectModel();
}

TEST_F(RowsTest, CellsOnTheDiskAreLargerAndSyncedAsARow) {
  options_.write_buffer_size = 64 * kMiB;
  Open("l0_size=64M");
  FillRandom(3000, 1000);
  Flush();
  EXPECT_EQ(Stat("cells"), 16U) << "where nvm_dir would have 64";
  EXPECT_EQ(Stat("row_synced_cells"), 16U);
  ExpectModel();
}

TEST_F(RowsTest, OnlySkipListsAndAFewHugeValuesTakeASecondPass) {
  options_.write_buffer_size = 16 * kMiB;
  Open(OnNvm("l0_size=64M"));
  FillRandom(20'000, 100);
  Flush();
  EXPECT_EQ(Stat("one_pass_rows"), 1U);
  const uint64_t cells = Stat("cells");
  FillRandom(50'000, 20);
  Put(Key(5), Value(5, 4 * kMiB));
  Flush();
  EXPECT_EQ(Stat("one_pass_rows"), 1U);
  ExpectModel();

  path_ = disk_ / "skip list";
  Open(OnNvm("l0_size=64M;ablate=memtable"));
  FillRandom(20'000, 100);
  Flush();
  EXPECT_EQ(Stat("one_pass_rows"), 0U);
  EXPECT_NEAR(Stat("cells"), cells, 2);
}

TEST_F(RowsTest, IdleFlushThreadsBuildCells) {
  struct Watcher : EventListener {
    void OnTableFileCreated(const TableFileCreationInfo& info) override {
      if (info.reason == TableFileCreationReason::kFlush) {
        last_created = info.table_properties.orig_file_number;
      }
    }
    void OnFlushCompleted(DB*, const FlushJobInfo& info) override {
      EXPECT_EQ(info.file_number, last_created);
    }
    std::atomic<uint64_t> last_created{0};
  };
  options_.listeners = {std::make_shared<Watcher>()};
  options_.statistics = CreateDBStatistics();
  options_.write_buffer_size = 16 * kMiB;
  options_.max_background_jobs = 16;
  for (const std::string& settings :
       {OnNvm("l0_size=1G"), std::string("auto")}) {
    path_ = disk_ / settings.substr(0, 4);
    model_.clear();
    Open(settings);
    ASSERT_OK(options_.statistics->Reset());
    ASSERT_TRUE(Eventually([&] {
      FillRandom(3000, 1000, 1'000'000'000);
      Flush();
      Settle();
      return Stat("helped_cells") > 0;
    }));
    EXPECT_GE(options_.statistics->getTickerCount(FLUSH_WRITE_BYTES),
              Stat("l0_bytes"));
    Open(settings);
    ExpectModel();
  }
}

TEST_F(RowsTest, TheNextMemtableReusesBlocksButNotThoseOfALargeValue) {
  options_.write_buffer_size = 8 * kMiB;
  Open("auto");
  const uint64_t before = Stat("reused_memtable_blocks");
  EXPECT_TRUE(Eventually([&] {
    FillRandom(4, 400 * kKiB, 10);
    FillRandom(500, 4000, 500);
    Flush();
    return Stat("reused_memtable_blocks") > before + 3;
  }));
  ExpectModel();
}

TEST_F(RowsTest, SpilledCellsAreSyncedAsARow) {
  options_.write_buffer_size = 64 * kMiB;
  // The leveled tree has more columns.
  Open(OnNvm("l0_size=4M;nvm_wal=false;ablate=stacks"));
  FillRandom(2000, 16'000);
  Flush();
  EXPECT_GT(Stat("row_synced_cells"), 32U) << "more than one batch";
  EXPECT_LE(Stat("row_synced_cells"), Stat("spilled_files"));
  ExpectModel();
}

TEST_F(RowsTest, RangeTombstoneIsCutAtTheColumns) {
  Open("l0_size=4M");
  FillRandom(200, 1000);
  Flush();
  const uint64_t cells = Stat("cells");
  ASSERT_OK(
      db_->DeleteRange(WriteOptions(), db_->DefaultColumnFamily(), "a", "z"));
  model_.clear();
  Flush();
  EXPECT_EQ(Stat("cells"), 2 * cells);
  ExpectModel();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
