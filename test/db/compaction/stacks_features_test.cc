// RocksDB's own options and calls, on a DB that has stacks of runs.

#include "rocksdb/convenience.h"
#include "rocksdb/utilities/checkpoint.h"
#include "shale/test/db/compaction/stacks_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

TEST_F(StacksTest, BlobsAreSeparatedAtTheDrainAndCollected) {
  constexpr uint64_t kKeys = 5000;
  options_.enable_blob_files = true;
  options_.enable_blob_garbage_collection = true;
  Open(OnNvm());
  Load(1, kKeys);
  ASSERT_GT(Stat("cells"), 0U);
  EXPECT_TRUE(FilesBelow(path_, ".blob").empty());
  Load(80, kKeys);
  EXPECT_LT(RunBytes(), kKeys * kValue / 10);
  EXPECT_GT(Ticker(BLOB_DB_GC_NUM_KEYS_RELOCATED), 0U);
  EXPECT_LT(BytesBelow(path_, ".blob"), 3 * kKeys * kValue);
  ExpectModel();
}

TEST_F(StacksTest, StocksTreeTurnsIntoStacksAndBack) {
  for (const bool dynamic : {true, false}) {
    options_.level_compaction_dynamic_level_bytes = dynamic;
    path_ = memory_ / std::to_string(dynamic);
    model_.clear();
    ASSERT_OK(TryOpen());
    Load(16);
    const uint64_t before = Written();
    Open(OnNvm());
    Settle();
    EXPECT_LT(Written() - before, 2 * kMiB) << "nothing is converted";
    LoadToDepth(16, 4);
    EXPECT_TRUE(dynamic || Stat("run_moves") > 0);

    Checkpoint* checkpoint = nullptr;
    ASSERT_OK(Checkpoint::Create(db_.get(), &checkpoint));
    ASSERT_OK(std::unique_ptr<Checkpoint>(checkpoint)
                  ->CreateCheckpoint(path_ += ".copy"));
    const uint64_t stacked = Written();
    ASSERT_OK(TryOpen());
    Load(2);
    EXPECT_GT(Written(), stacked);
    ExpectModel();
  }
}

TEST_F(StacksTest, AManualCompactionWritesEachByteAboutOnce) {
  options_.max_compaction_bytes = 4 * kMiB;
  Open(OnNvm());
  LoadToDepth(20, 4);
  const uint64_t before = Written();
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  EXPECT_LT(Written() - before, 1.5 * static_cast<double>(RunBytes()));
  for (const LiveFileMetaData& file : Runs()) {
    EXPECT_EQ(file.level, 6);
  }
  ExpectModel();
}

TEST_F(StacksTest, AManualCompactionOfAFewScatteredKeysGoesInSteps) {
  struct Largest : EventListener {
    void OnCompactionCompleted(DB*, const CompactionJobInfo& job) override {
      bytes = std::max<uint64_t>(bytes, job.stats.total_input_bytes);
    }
    std::atomic<uint64_t> bytes{0};
  };
  options_.max_compaction_bytes = 4 * kMiB;
  for (const bool dynamic : {true, false}) {
    const auto largest = std::make_shared<Largest>();
    options_.listeners = {largest};
    options_.level_compaction_dynamic_level_bytes = dynamic;
    path_ = memory_ / std::to_string(dynamic);
    model_.clear();
    Open(OnNvm());
    Load(24);
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    largest->bytes = 0;
    FillRandom(100, kValue, 1'000'000'000);
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    EXPECT_GT(largest->bytes, 0U);
    EXPECT_LE(largest->bytes, 2 * options_.max_compaction_bytes);
    EXPECT_EQ(Stat("runs"), 1U);
    ExpectModel();
  }
}

TEST_F(StacksTest, AManualCompactionEndsInStocksLevelOfStaticSizes) {
  options_.level_compaction_dynamic_level_bytes = false;
  options_.level0_file_num_compaction_trigger = 8;
  options_.max_bytes_for_level_base = 16 * kKiB;
  options_.max_bytes_for_level_multiplier = 4;
  options_.write_buffer_size = 2 * kMiB;
  // The deepest level after each load.
  const auto levels = [&](const std::string& settings, bool automatic,
                          const std::vector<uint64_t>& loads) {
    options_.disable_auto_compactions = !automatic;
    path_ += "x";
    model_.clear();
    Open(settings);
    std::vector<int> deepest;
    for (const uint64_t kibibytes : loads) {
      FillRandom(kibibytes * kKiB / kValue, kValue, 1'000'000'000);
      EXPECT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
      Settle();
      ExpectModel();
      deepest.push_back(0);
      for (const LiveFileMetaData& file : Runs()) {
        deepest.back() = std::max(deepest.back(), file.level);
      }
    }
    return deepest;
  };
  using Levels = std::vector<int>;
  for (const std::string& settings :
       {std::string(";"), std::string("auto"), OnNvm()}) {
    SCOPED_TRACE(settings);
    EXPECT_EQ(levels(settings, true, {8, 24, 96}), Levels({1, 2, 3}));
    EXPECT_EQ(levels(settings, true, {128}), Levels({3}));
    EXPECT_EQ(levels(settings, false, {128}), Levels({1}));
  }
  EXPECT_EQ(Stat("runs"), 1U);
}

TEST_F(StacksTest, AMarkedFileThatIsFirstCutStillGoesDown) {
  const SmallScale slices(12 * kKiB, kMiB);
  Open(OnNvm());
  Load(12);
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  SstFileWriter writer{EnvOptions(), options_};
  ASSERT_OK(writer.Open(disk_ / "in.sst"));
  size_t seen = 0;
  for (auto& [key, value] : model_) {
    if (seen++ % 20 == 0) {
      ASSERT_OK(writer.Put(key, value = "ingested"));
    }
  }
  ASSERT_OK(writer.Finish());
  ASSERT_OK(db_->IngestExternalFile({disk_ / "in.sst"}, {}));
  ASSERT_EQ(Stat("runs"), 2U);
  ASSERT_OK(
      db_->SuggestCompactRange(db_->DefaultColumnFamily(), nullptr, nullptr));
  Settle();
  EXPECT_GT(Stat("run_cuts"), 0U);
  EXPECT_EQ(Stat("runs"), 1U);
  ExpectModel();
}

TEST_F(StacksTest, AReadOnlyDbWaitsForNoMerge) {
  Open(OnNvm());
  LoadToDepth(14, 3);
  Close();
  options_.ttl = 1;
  Env::Default()->SleepForMicroseconds(2'100'000);
  DB* db = nullptr;
  ASSERT_OK(DB::OpenForReadOnly(options_, path_, &db));
  db_.reset(db);
  ASSERT_GT(Stat("runs"), 2U);
  WaitForCompactOptions wait;
  wait.timeout = std::chrono::seconds(20);
  EXPECT_OK(db_->WaitForCompact(wait));
}

TEST_F(StacksTest, AReleasedSnapshotHasTimestampedFilesRewrittenOnce) {
  options_.comparator = BytewiseComparatorWithU64Ts();
  Open(OnNvm());
  const std::string time(8, '\1');
  // With a timestamp it outlasts compactions, and keeps its sequence number.
  ASSERT_OK(db_->DeleteRange(WriteOptions(), db_->DefaultColumnFamily(), Key(0),
                             Key(3000), time));
  for (uint64_t i = 0; i <= 2000; ++i) {
    ASSERT_OK(db_->Put(WriteOptions(), Key(i), time, Value(i, kValue)));
    if (i == 1999) {
      ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    }
  }
  const uint64_t before = Written();
  db_->ReleaseSnapshot(db_->GetSnapshot());
  WaitForCompactOptions wait;
  wait.timeout = std::chrono::seconds(30);
  ASSERT_OK(db_->WaitForCompact(wait));
  EXPECT_NEAR(Written() - before, RunBytes(), kMiB);
}

TEST_F(StacksTest, ExpiredRunsGoToTheBottom) {
  Open(OnNvm());
  LoadToDepth(14, 3);
  EXPECT_TRUE(Eventually([&] {
    EXPECT_OK(db_->SetOptions({{"ttl", "1"}}));
    return Stat("runs") == 1 && Stat("cells") == 0;
  }));
  ExpectModel();
}

TEST_F(StacksTest, EachLevelKeepsItsCompression) {
  const SmallScale slices(12 * kKiB, kMiB);
  options_.compression_per_level = {kNoCompression, kNoCompression,
                                    kLZ4Compression};
  options_.bottommost_compression = kZSTD;
  Open(OnNvm());
  Load(36);
  ASSERT_OK(db_->PauseBackgroundWork());
  std::map<int, std::set<std::string>> seen;
  ForEachTable([&](int level, SstFileReader& table) {
    seen[level].insert(table.GetTableProperties()->compression_name);
  });
  EXPECT_GT(seen.size(), 3U);
  for (const auto& [level, names] : seen) {
    EXPECT_EQ(names, std::set<std::string>{level == 1  ? "NoCompression"
                                           : level < 6 ? "LZ4"
                                                       : "ZSTD"})
        << level;
  }
}

TEST_F(StacksTest, AnOptionThatRulesThemOutIsNamedInTheLog) {
  const Options plain = options_;
  const std::map<std::string, std::function<void()>> options = {
      {"num_levels", [&] { options_.num_levels = 2; }},
      {"db_paths",
       [&] {
         options_.db_paths = {{path_, kMiB}, {path_ + ".more", 0}};
       }},
      {"preclude_last_level_data_seconds",
       [&] { options_.preclude_last_level_data_seconds = 1000; }}};
  for (const auto& [name, set] : options) {
    options_ = plain;
    path_ = memory_ / name;
    model_.clear();
    set();
    Open(OnNvm());
    Load(8);
    EXPECT_GT(Stat("column_compactions"), 0U);
    EXPECT_EQ(Stat("runs"), 0U);
    ExpectModel();
    Close();
    EXPECT_NE(ReadFile(path_ + "/LOG").find("no stacks: " + name),
              std::string::npos);
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
