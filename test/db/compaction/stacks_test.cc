// The stacks of runs under a running DB's matrix.

#include <filesystem>
#include <future>
#include <random>

#include "rocksdb/convenience.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/sst_file_reader.h"
#include "rocksdb/sst_file_writer.h"
#include "rocksdb/statistics.h"
#include "rocksdb/utilities/checkpoint.h"
#include "rocksdb/utilities/types_util.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr size_t kValue = 2000;

class StacksTest : public DbTest {
 protected:
  StacksTest() {
    path_ = memory_ / "db";
    options_.statistics = CreateDBStatistics();
  }
  ~StacksTest() override { Close(); }

  uint64_t Ticker(Tickers ticker) const {
    return options_.statistics->getTickerCount(ticker);
  }
  uint64_t Written() const { return Ticker(COMPACT_WRITE_BYTES); }

  // So many MiB of puts, which then settle.
  void Load(uint64_t mebibytes, uint64_t keys = 1'000'000'000) {
    FillRandom(mebibytes * kMiB / kValue, kValue, keys);
    Settle();
  }

  // Goes on until a stack has `runs`, since timing decides when columns drain.
  void LoadToDepth(uint64_t mebibytes, uint64_t runs) {
    Load(mebibytes);
    for (uint64_t more = 0; more < mebibytes && Stat("runs") < runs; ++more) {
      Load(1);
    }
    ASSERT_GE(Stat("runs"), runs);
  }

  std::vector<LiveFileMetaData> Runs() const {
    std::vector<LiveFileMetaData> files;
    db_->GetLiveFilesMetaData(&files);
    files.erase(
        std::remove_if(files.begin(), files.end(),
                       [](const auto& file) { return file.level == 0; }),
        files.end());
    return files;
  }

  uint64_t RunBytes() const {
    uint64_t bytes = 0;
    for (const LiveFileMetaData& file : Runs()) {
      bytes += file.size;
    }
    return bytes;
  }

  // Calls `visit` with each table under L0, by rising level. Nothing may run.
  void ForEachTable(
      const std::function<void(int, SstFileReader&)>& visit) const {
    for (const LiveFileMetaData& file : Runs()) {
      SstFileReader table(options_);
      ASSERT_OK(table.Open(path_ + file.name));
      visit(file.level, table);
    }
  }

  // Each version of a key is older than all in the levels above.
  void ExpectNewerAboveOlder() {
    ASSERT_OK(db_->PauseBackgroundWork());
    std::map<std::string, std::pair<int, SequenceNumber>> oldest;
    ForEachTable([&](int level, SstFileReader& table) {
      const std::unique_ptr<Iterator> it = table.NewTableIterator();
      for (it->SeekToFirst(); it->Valid(); it->Next()) {
        ParsedEntryInfo entry;
        ASSERT_OK(ParseEntry(it->key(), options_.comparator, &entry));
        // An ingested table has its sequence number in the MANIFEST.
        if (it->value() == "ingested") {
          continue;
        }
        const auto [seen, fresh] = oldest.try_emplace(entry.user_key.ToString(),
                                                      level, entry.sequence);
        ASSERT_TRUE(fresh || entry.sequence < seen->second.second)
            << seen->first << " in L" << level << " and L"
            << seen->second.first;
        seen->second = {level, entry.sequence};
      }
    });
    ASSERT_OK(db_->ContinueBackgroundWork());
  }

  const TempDir memory_ = TempDir::InMemory();
};

TEST_F(StacksTest, WriteFarLessThanTheLeveledTree) {
  Open(OnNvm("ablate=stacks"));
  Load(60);
  const uint64_t leveled = Written();
  EXPECT_EQ(Stat("runs"), 0U);
  Close();
  ASSERT_OK(DestroyDB(path_, options_));
  model_.clear();
  Open(OnNvm());
  Load(60);
  EXPECT_LT(Written() - leveled, 0.7 * static_cast<double>(leveled));
  EXPECT_GT(Stat("runs"), 2U);
  EXPECT_EQ(Stat("merges_for_garbage"), 0U) << "the keys are new";
  ExpectModel();
}

class StacksOfEachDepth : public StacksTest,
                          public testing::WithParamInterface<int> {
 protected:
  std::string Settings() const {
    return OnNvm("max_runs=" + std::to_string(GetParam()));
  }
};
INSTANTIATE_TEST_SUITE_P(, StacksOfEachDepth, testing::Values(2, 3, 6));

TEST_P(StacksOfEachDepth, KeepTheirDepthAndTheirJobsBounded) {
  constexpr uint64_t kJob = kMiB;
  const SmallScale slices(12 * kKiB, kJob);
  Open(Settings());
  for (int round = 0; round < 8; ++round) {
    Load(8);
    ASSERT_LE(Stat("runs"), GetParam());
  }
  EXPECT_GE(Stat("runs"), 2U);
  // One file and the one under it cannot be parted, and may together be more.
  EXPECT_LE(Stat("max_job_bytes"), 2 * kJob);
  EXPECT_GT(Stat("full_merges"), 0U);
  EXPECT_TRUE(GetParam() == 2 || Stat("run_merges") > Stat("full_merges"));
  ExpectModel();
}

// Hot ranges move the boundaries, while all else that reshapes a tree goes on.
TEST_P(StacksOfEachDepth, NeverPutAnOlderVersionAboveANewer) {
  constexpr uint64_t kKeys = 12'000;
  const SmallScale slices(12 * kKiB, 600 * kKiB);
  options_.level_compaction_dynamic_level_bytes = GetParam() != 3;
  Open(Settings());
  std::mt19937_64 random(GetParam());
  // It keeps sequence numbers from being zeroed, and so comparable.
  const Snapshot* first = db_->GetSnapshot();
  for (int round = 0; round < 80 && !HasFailure(); ++round) {
    const uint64_t width = round % 2 == 0 ? kKeys : 100 + random() % 3000;
    const uint64_t start = random() % (kKeys - width + 1);
    Fill(400, kValue, [&] { return start + random() % width; });
    const std::string lower = Key(random() % kKeys);
    const std::string upper = std::max(lower, Key(start + 300));
    const Slice begin = lower;
    const Slice end = upper;
    if (round % 7 == 1) {
      const std::string near = Key(start + random() % 300);
      ASSERT_OK(db_->DeleteRange(WriteOptions(), Key(start), near));
      model_.erase(model_.lower_bound(Key(start)), model_.lower_bound(near));
    } else if (round % 7 == 3) {
      SstFileWriter writer{EnvOptions(), options_};
      ASSERT_OK(writer.Open(disk_ / "in.sst"));
      for (const uint64_t key : {start, start + 1 + random() % 90}) {
        ASSERT_OK(writer.Put(Key(key), model_[Key(key)] = "ingested"));
      }
      ASSERT_OK(writer.Finish());
      ASSERT_OK(db_->IngestExternalFile({disk_ / "in.sst"}, {}));
    } else if (round % 21 == 5) {
      ASSERT_OK(db_->CompactRange(CompactRangeOptions(), &begin, &end));
    } else if (round % 21 == 12) {
      ASSERT_OK(
          db_->SuggestCompactRange(db_->DefaultColumnFamily(), &begin, &end));
    }
    if (round % 20 == 19) {
      ExpectNewerAboveOlder();
    }
  }
  EXPECT_GT(Stat("run_merges"), 10U);
  ExpectModel();
  db_->ReleaseSnapshot(first);
}

TEST_F(StacksTest, OverwritesLeaveBoundedGarbage) {
  constexpr uint64_t kKeys = 10'000;
  Open(OnNvm());
  Load(70, kKeys);
  EXPECT_LT(RunBytes(), 1.35 * kKeys * kValue);
  EXPECT_GT(Stat("full_merges"), 0U);
  uint64_t keys = 0;
  ASSERT_TRUE(db_->GetIntProperty("rocksdb.estimate-num-keys", &keys));
  EXPECT_NEAR(keys, model_.size(), 0.2 * kKeys);
  // The sketches are in the tables.
  const uint64_t dead = Stat("dead_bytes");
  options_.disable_auto_compactions = true;
  Open(OnNvm());
  EXPECT_GT(dead, 0U);
  EXPECT_NEAR(Stat("dead_bytes"), dead, 0.1 * dead);
  ExpectModel();
}

TEST_F(StacksTest, AThinRunOfTombstonesIsCutBeforeItIsMerged) {
  constexpr uint64_t kJob = kMiB;
  const SmallScale slices(12 * kKiB, kJob);
  Open(OnNvm("ablate=columns"));
  Load(24);
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  Open(OnNvm("ablate=columns"));
  const uint64_t before = RunBytes();
  for (auto key = model_.begin(); key != model_.end();) {
    ASSERT_OK(db_->Delete(WriteOptions(), key->first));
    key = model_.erase(key);
    std::advance(key, key != model_.end() && model_.size() % 9 == 0 ? 1 : 0);
  }
  Flush();
  Settle();
  EXPECT_LT(RunBytes(), before / 4);
  EXPECT_GT(Stat("run_cuts"), 0U);
  EXPECT_LE(Stat("max_job_bytes"), kJob);
  ExpectModel();
}

TEST_F(StacksTest, ALongJobDoesNotKeepTheCellsThatDrainMeanwhile) {
  // Holds up one job.
  struct Gate : EventListener {
    void OnSubcompactionBegin(const SubcompactionJobInfo&) override {
      if (!entered.exchange(true)) {
        opened.get_future().wait();
      }
    }
    std::atomic<bool> entered{false};
    std::promise<void> opened;
  };
  const auto gate = std::make_shared<Gate>();
  options_.listeners.push_back(gate);
  gate->entered = true;
  Open(OnNvm());
  Load(6);
  ColumnFamilyMetaData tree;
  db_->GetColumnFamilyMetaData(&tree);
  const std::vector<SstFileMetaData>& before = tree.levels[0].files;
  gate->entered = false;
  EXPECT_GT(before.size(), 50U);
  EXPECT_TRUE(Eventually([&] {
    FillRandom(20, kValue, 1'000'000'000);
    size_t kept = 0;
    for (const SstFileMetaData& cell : before) {
      kept += std::filesystem::exists(path_ + cell.name) ? 1 : 0;
    }
    return kept < before.size() / 2;
  }));
  EXPECT_TRUE(gate->entered);
  gate->opened.set_value();
  Settle();
  ExpectModel();
}

TEST_F(StacksTest, SortedKeysAreWrittenOnce) {
  Open(OnNvm());
  Fill(20'000, kValue, [&] { return writes_; });
  Settle();
  EXPECT_GT(RunBytes(), 30 * kMiB);
  EXPECT_EQ(Stat("run_merges"), 0U);
  EXPECT_NEAR(Written(), RunBytes(), kMiB);
  ExpectModel();
}

TEST_F(StacksTest, UpperRunsHaveFiltersThatLeaveSeeksAlone) {
  options_.prefix_extractor.reset(NewFixedPrefixTransform(Key(0).size() - 2));
  Open(OnNvm());
  LoadToDepth(16, 3);
  ASSERT_OK(db_->SetOptions({{"disable_auto_compactions", "true"}}));
  // The oldest run need not be in the last level yet.
  const std::vector<LiveFileMetaData> files = Runs();
  auto file = files.begin();
  ForEachTable([&](int level, SstFileReader& table) {
    const bool upper =
        std::any_of(files.begin(), files.end(), [&](const auto& other) {
          return other.level > level && other.smallestkey <= file->largestkey &&
                 file->smallestkey <= other.largestkey;
        });
    const bool filtered = table.GetTableProperties()->filter_size > 0;
    EXPECT_TRUE(level == 6 ? !filtered : filtered || !upper) << file->name;
    ++file;
  });
  std::string value;
  const std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
  for (uint64_t i = 1; i <= 500; ++i) {
    const std::string absent = Key(i * 1'900'001) + "x";
    EXPECT_TRUE(db_->Get(ReadOptions(), absent, &value).IsNotFound());
    it->Seek(absent);
    ASSERT_TRUE(it->Valid());
    ASSERT_EQ(it->key(), model_.lower_bound(absent)->first);
  }
  EXPECT_GT(Ticker(BLOOM_FILTER_USEFUL), 500U);
}

TEST_F(StacksTest, ReadsOfEachKindMergeTheRunsThatTheyVisit) {
  std::mt19937_64 random(1);
  const std::function<void(Iterator*)> reads[] = {
      [&](Iterator* it) { it->Seek(Key(random() % 1'000'000'000)); },
      [&](Iterator* it) { it->Valid() ? it->Next() : it->SeekToFirst(); },
      [&](Iterator*) {
        std::string value;
        db_->Get(ReadOptions(), Key(random() % 1'000'000'000), &value)
            .PermitUncheckedError();
      }};
  Open(OnNvm());
  for (const auto& read : reads) {
    LoadToDepth(14, 3);
    const uint64_t merges = Stat("merges_for_reads");
    EXPECT_TRUE(Eventually([&] {
      const std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
      for (int i = 0; i < 20'000; ++i) {
        read(it.get());
      }
      return Stat("runs") <= 2;
    }));
    EXPECT_GT(Stat("merges_for_reads"), merges);
  }
  ExpectModel();
}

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
