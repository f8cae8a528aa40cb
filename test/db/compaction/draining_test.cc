// Why a running DB drains L0 before the budget says so, and folds it.

#include <random>

#include "rocksdb/compaction_filter.h"
#include "rocksdb/sst_file_manager.h"
#include "rocksdb/sst_file_writer.h"
#include "rocksdb/utilities/table_properties_collectors.h"
#include "shale/db/scale.h"
#include "shale/test/harness.h"
#include "utilities/merge_operators.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class DrainingTest : public DbTest {
 protected:
  void OpenRoomy() { Open(OnNvm("l0_size=64M")); }

  void Delete(uint64_t i) {
    ASSERT_OK(db_->Delete(WriteOptions(), Key(i)));
    model_.erase(Key(i));
  }

  // Each of the first `keys` once, in no order.
  void PutAll(uint64_t keys, size_t value_size) {
    uint64_t i = 0;
    Fill(keys, value_size, [&] { return i++ * 7919 % keys; });
    Flush();
    Settle();
  }

  void TinyFlushes(int count, uint64_t keys = 1'000'000) {
    for (int i = 0; i < count; ++i) {
      FillRandom(20, 100, keys);
      Flush();
      Settle();
    }
  }

  void CompactAll() {
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  }

  uint64_t TableBytes() {
    ColumnFamilyMetaData tree;
    db_->GetColumnFamilyMetaData(&tree);
    return tree.size;
  }

  static void TurnIdle() { Scale::OfProcess().idle_millis = 0; }
};

TEST_F(DrainingTest, ASmallFamilyHasOneColumnAndDrainsAtTheTrigger) {
  OpenRoomy();
  TinyFlushes(3);
  EXPECT_EQ(Stat("cells"), 3U);
  TinyFlushes(1);
  EXPECT_EQ(Stat("cells"), 0U);
  EXPECT_EQ(Stat("drains_for_loose_files"), 1U);
  EXPECT_EQ(Stat("columns"), 1U);
  ExpectModel();
}

TEST_F(DrainingTest, ALargeFamilyFoldsTinyRowsIntoCutOnes) {
  OpenRoomy();
  FillRandom(4000, 1000);
  Flush();
  const uint64_t cells = Stat("cells");
  const uint64_t columns = Stat("columns");
  ASSERT_GE(columns, 8U);
  TinyFlushes(100);
  EXPECT_GT(Stat("folds"), 10U);
  EXPECT_EQ(Stat("column_compactions"), 0U);
  EXPECT_GT(Stat("cells"), cells + columns / 2) << "no fold was cut";
  EXPECT_LT(Stat("cells"), cells + 3 * columns + 10);
  EXPECT_EQ(Stat("mapped_cells"), Stat("cells"));
  EXPECT_TRUE(FilesBelow(path_, ".sst").empty()) << "a fold left nvm_dir";
  ExpectModel();
  // A boundary that older cells cross leaves no gap to be recovered from.
  const uint64_t before = Stat("columns");
  OpenRoomy();
  EXPECT_GE(Stat("columns"), before / 2) << "the uncut rows hid the boundaries";
  ExpectModel();
}

// Stock's compactions within L0 take that for granted.
TEST_F(DrainingTest, EachCellOfAFoldHasItsOwnEpoch) {
  OpenRoomy();
  PutAll(4000, 1000);
  TinyFlushes(1, 4000);
  PutAll(200, 1000);
  ASSERT_EQ(Stat("folds"), 1U);
  ColumnFamilyMetaData tree;
  db_->GetColumnFamilyMetaData(&tree);
  std::set<uint64_t> epochs;
  for (const SstFileMetaData& cell : tree.levels[0].files) {
    EXPECT_TRUE(epochs.insert(cell.epoch_number).second) << cell.name;
  }
  ExpectModel();
}

TEST_F(DrainingTest, AnUncutRowDoesNotTieTheColumnsAboveIt) {
  Open(OnNvm());
  for (int round = 0; round < 60; ++round) {
    FillRandom(220, 1000);
    Flush();
    TinyFlushes(1);
  }
  EXPECT_GT(Stat("folds"), 30U);
  EXPECT_GT(Stat("drains_for_budget"), 10U);
  EXPECT_LE(Stat("max_column_job_bytes"), 4 * kMiB) << "of 12 MiB";
  ExpectModel();
}

TEST_F(DrainingTest, RowsAreNotCutWithCompactionOff) {
  options_.disable_auto_compactions = true;
  Open(OnNvm());
  FillRandom(8000, 1000);
  Flush();
  EXPECT_EQ(Stat("cells"), Stat("rows"));
  const uint64_t rows = Stat("rows");
  ASSERT_OK(db_->EnableAutoCompaction({db_->DefaultColumnFamily()}));
  Settle();
  EXPECT_LE(Stat("l0_bytes"), 4 * kMiB);
  EXPECT_LT(Stat("column_compactions"), rows / 2);
  ExpectModel();
}

TEST_F(DrainingTest, OverwritesAndDeletionsDrainAndNewKeysDoNot) {
  OpenRoomy();
  PutAll(2000, 1000);
  EXPECT_EQ(Stat("column_compactions"), 0U);
  for (int round = 0; round < 10; ++round) {
    PutAll(2000, 1000);
    ASSERT_LT(TableBytes(), 5 * 2000 * 1000U);
  }
  const uint64_t drains = Stat("drains_for_garbage");
  EXPECT_GT(drains, 0U);
  for (uint64_t i = 0; i < 2000; ++i) {
    Delete(i * 7919 % 2000);
    if (i % 250 == 249) {
      Flush();
      Settle();
    }
  }
  EXPECT_LT(TableBytes(), 1000 * 1000U);
  ExpectModel();
}

TEST_F(DrainingTest, ScansThatPassDeadEntriesDrainTheirColumnAlone) {
  OpenRoomy();
  PutAll(4000, 1000);
  for (uint64_t i = 0; i < 80; ++i) {
    Delete(i);
  }
  FillRandom(200, 1000, 4000);
  Flush();
  Settle();
  ASSERT_EQ(Stat("column_compactions"), 0U);
  const uint64_t bytes = Stat("l0_bytes");
  EXPECT_TRUE(Eventually([&] {
    const std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
    for (it->SeekToFirst(); it->key().compare(Key(80)) < 0; it->Next()) {
    }
    return Stat("drains_for_reads") > 0;
  }));
  Settle();
  EXPECT_GT(Stat("l0_bytes"), bytes / 2);
  ExpectModel();
}

TEST_F(DrainingTest, GetsThatFoldOperandsDrainTheirColumn) {
  options_.merge_operator = MergeOperators::CreateStringAppendOperator();
  OpenRoomy();
  for (int row = 0; row < 20; ++row) {
    FillRandom(200, 1000);
    ASSERT_OK(db_->Merge(WriteOptions(), Key(1'000'001), "x"));
    model_[Key(1'000'001)] += row == 0 ? "x" : ",x";
    Flush();
  }
  Settle();
  ASSERT_EQ(Stat("column_compactions"), 0U);
  EXPECT_TRUE(Eventually([&] {
    std::string value;
    for (int i = 0; i < 100; ++i) {
      EXPECT_OK(db_->Get(ReadOptions(), Key(1'000'001), &value));
    }
    return Stat("drains_for_reads") > 0;
  }));
  ExpectModel();
}

TEST_F(DrainingTest, TailingIteratorsPayForEveryCell) {
  OpenRoomy();
  PutAll(4000, 1000);
  ReadOptions tailing;
  tailing.tailing = true;
  EXPECT_TRUE(Eventually([&] {
    const std::unique_ptr<Iterator> it(db_->NewIterator(tailing));
    for (int i = 0; i < 20; ++i) {
      it->SeekToFirst();
      EXPECT_EQ(it->key(), Key(0));
    }
    return Stat("drains_for_reads") > 0;
  }));
}

TEST_F(DrainingTest, ACollectorMarksARowAsItWouldOneFile) {
  // No cell holds so many.
  options_.table_properties_collector_factories.push_back(
      NewCompactOnDeletionCollectorFactory(400, 100));
  OpenRoomy();
  PutAll(4000, 1000);
  for (const uint64_t deletions : {90, 110}) {
    for (uint64_t i = 0; i < deletions; ++i) {
      Delete(i * 36);
    }
    FillRandom(200, 1000, 4000);
    Flush();
    Settle();
    EXPECT_EQ(Stat("drains_for_marks") > 0, deletions > 100);
  }
  EXPECT_EQ(Stat("cells"), 0U);
  ExpectModel();
}

TEST_F(DrainingTest, AMarkOutlivesTheFoldThatCutsItsRow) {
  options_.table_properties_collector_factories.push_back(
      NewCompactOnDeletionCollectorFactory(100, 100));
  OpenRoomy();
  PutAll(4000, 1000);
  for (uint64_t i = 0; i < 4000; i += 30) {
    Delete(i);
  }
  Flush();
  Settle();
  EXPECT_EQ(Stat("folds"), 1U);
  EXPECT_GT(Stat("drains_for_marks"), 4U);
  EXPECT_EQ(Stat("cells"), 0U);
  ExpectModel();
}

TEST_F(DrainingTest, AFilterSeesCellsLongBeforeTheBudgetIsFull) {
  class DropAll : public CompactionFilter {
    const char* Name() const override { return "DropAll"; }
    bool Filter(int, const Slice&, const Slice&, std::string*,
                bool*) const override {
      return true;
    }
  };
  static const DropAll kFilter;
  options_.compaction_filter = &kFilter;
  OpenRoomy();
  PutAll(8000, 1000);
  EXPECT_GT(Stat("drains_for_garbage"), 0U);
  EXPECT_LT(TableBytes(), 2 * kMiB);
}

TEST_F(DrainingTest, AnIdleDbGivesUpGarbageAndKeepsWhatIsLive) {
  OpenRoomy();
  PutAll(2000, 2000);
  const uint64_t live = TableBytes();
  ColumnFamilyHandle* other = nullptr;
  ASSERT_OK(db_->CreateColumnFamily(options_, "other", &other));
  for (uint64_t i = 0; i < 1600; ++i) {
    ASSERT_OK(
        db_->Put(WriteOptions(), other, Key(i * 7919 % 1000), Value(i, 2000)));
  }
  ASSERT_OK(db_->Flush(FlushOptions(), other));
  Settle();
  ASSERT_EQ(Stat("column_compactions"), 0U);
  TurnIdle();
  EXPECT_TRUE(Eventually([&] {
    ColumnFamilyMetaData tree;
    db_->GetColumnFamilyMetaData(other, &tree);
    return tree.size < 1000 * 2000 * 1.35;
  }));
  Settle();
  EXPECT_GT(Stat("drains_for_idleness"), 0U);
  ColumnFamilyMetaData tree;
  db_->GetColumnFamilyMetaData(&tree);
  EXPECT_EQ(tree.levels[0].size, live);
  EXPECT_TRUE(Eventually([&] { return Stat("nvm_free_bytes") == 0; }));
  ASSERT_OK(db_->DestroyColumnFamilyHandle(other));
}

TEST_F(DrainingTest, AnIdleDbCompressesItsCells) {
  options_.compression = kLZ4Compression;
  OpenRoomy();
  for (uint64_t i = 0; i < 2000; ++i) {
    Put(Key(i * 7919 % 2000), Value(i, 200) + std::string(800, 'x'));
  }
  Flush();
  TurnIdle();
  EXPECT_TRUE(Eventually([&] { return TableBytes() < 2000 * 350; }));
  ExpectModel();
}

TEST_F(DrainingTest, AnIdleBaseLevelSinksOverwritesAndKeepsNewKeys) {
  for (const bool overwrites : {true, false}) {
    const SmallScale busy(12 * kKiB);
    path_ = disk_ / (overwrites ? "overwritten" : "grown");
    model_.clear();
    options_.level_compaction_dynamic_level_bytes = false;
    Open("l0_size=4M;ablate=stacks");
    uint64_t i = 0;
    Fill(2000, 4000, [&] { return i++ * 7919 % 2000 * 2; });
    CompactRangeOptions deep;
    deep.change_level = true;
    deep.target_level = 2;
    ASSERT_OK(db_->CompactRange(deep, nullptr, nullptr));
    Fill(2000, 4000,
         [&] { return i++ * 7919 % 2000 * 2 + (overwrites ? 0 : 1); });
    Flush();
    Settle();
    ASSERT_EQ(Stat("sinks"), 0U);
    TurnIdle();
    EXPECT_TRUE(Eventually([&] { return Stat("sinks") > 0; }));
    if (overwrites) {
      EXPECT_TRUE(Eventually([&] { return TableBytes() < 2000 * 4000 * 1.5; }));
    } else {
      Settle();
      // Each thread may start one before the first has ended.
      EXPECT_LE(Stat("sinks"), options_.max_background_jobs)
          << "the first showed nothing to gain";
    }
    ExpectModel();
  }
}

TEST_F(DrainingTest, L0StaysWithinAQuota) {
  options_.sst_file_manager.reset(NewSstFileManager(Env::Default()));
  OpenRoomy();
  options_.sst_file_manager->SetMaxAllowedSpaceUsage(10 * kMiB);
  PutAll(3000, 1000);
  FillRandom(20'000, 1000, 3000);
  Settle();
  EXPECT_LT(Stat("l0_size"), 2 * kMiB);
  EXPECT_GT(Stat("drains_for_budget"), 0U);
  ExpectModel();
  options_.sst_file_manager->SetMaxAllowedSpaceUsage(0);
  EXPECT_TRUE(Eventually([&] { return Stat("l0_size") == 64 * kMiB; }));
}

TEST_F(DrainingTest, AnIdleDbMakesRoomInNvmDirForOneThatWrites) {
  const std::string settings = OnNvm("l0_size=64M;nvm_dir_limit=16M");
  Open(settings);
  PutAll(8000, 1000);
  ASSERT_EQ(Stat("column_compactions"), 0U);
  const std::unique_ptr<Env> idle_env = std::move(env_);
  const std::unique_ptr<DB> idle = std::move(db_);
  model_.clear();
  path_ = disk_ / "writer";
  Open(settings);
  for (int row = 0; row < 100; ++row) {
    FillRandom(200, 1000);
    Flush();
    Settle();
    ASSERT_OK(idle->WaitForCompact(WaitForCompactOptions()));
    ASSERT_LE(BytesBelow(nvm_.path()), 16 * kMiB);
  }
  EXPECT_GT(shale::Stat(idle.get(), "drains_for_budget"), 0U);
  EXPECT_LT(shale::Stat(idle.get(), "l0_bytes"), Stat("l0_bytes"));
  EXPECT_EQ(Stat("spilled_files"), 0U);
  ExpectModel();
  Close();
}

TEST_F(DrainingTest, DefaultBudgetsAreSharesOfOne) {
  const std::string settings =
      "nvm_allow_volatile=true;nvm_dir_limit=1T;nvm_dir=" + nvm_.path();
  Open(settings);
  const uint64_t alone = Stat("l0_size");
  const std::unique_ptr<Env> first_env = std::move(env_);
  const std::unique_ptr<DB> first = std::move(db_);
  path_ = disk_ / "second";
  Open(settings);
  PutAll(2000, 1000);
  EXPECT_TRUE(Eventually(
      [&] { return shale::Stat(first.get(), "l0_size") < alone / 5 * 4; }));
  EXPECT_GT(Stat("l0_size"), shale::Stat(first.get(), "l0_size"));
  Close();
  EXPECT_TRUE(
      Eventually([&] { return shale::Stat(first.get(), "l0_size") == alone; }));
}

TEST_F(DrainingTest, IngestedFilesAreKnownAsSuchAfterAReopen) {
  for (uint64_t version = 0; version < 40; ++version) {
    if (version % 8 == 0) {
      OpenRoomy();
      FillRandom(200, 1000, 2000);
      OpenRoomy();
    }
    SstFileWriter writer(EnvOptions(), options_);
    ASSERT_OK(writer.Open(disk_ / "new.sst"));
    for (uint64_t i = 0; i < 2000; i += 100) {
      model_[Key(i)] = Value(i, 1000, version);
      ASSERT_OK(writer.Put(Key(i), model_[Key(i)]));
    }
    ASSERT_OK(writer.Finish());
    ASSERT_OK(db_->IngestExternalFile({disk_ / "new.sst"}, {}));
    Settle();
    std::map<std::string, std::string> now;
    ASSERT_TRUE(db_->GetMapProperty("shale.stats", &now));
    ASSERT_LE(Number(now["cells"]) - Number(now["mapped_cells"]), 8U);
  }
  ExpectModel();
}

TEST_F(DrainingTest, ADroppedFamilyLeavesNoFiles) {
  OpenRoomy();
  ColumnFamilyHandle* other = nullptr;
  ASSERT_OK(db_->CreateColumnFamily(options_, "other", &other));
  WriteOptions unlogged;
  unlogged.disableWAL = true;
  for (uint64_t i = 0; i < 1000; ++i) {
    ASSERT_OK(db_->Put(unlogged, other, Key(i * 7919 % 1000), Value(i, 1000)));
  }
  ASSERT_OK(db_->Flush(FlushOptions(), other));
  Settle();
  ASSERT_GT(BytesBelow(nvm_.path(), ".sst"), 1000 * 1000U);
  ASSERT_OK(db_->DropColumnFamily(other));
  ASSERT_OK(db_->DestroyColumnFamilyHandle(other));
  EXPECT_EQ(BytesBelow(nvm_.path(), ".sst") + BytesBelow(path_, ".sst"), 0U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
