// The stacks of runs under a running DB's matrix: what they write, and when
// they merge.

#include <filesystem>
#include <future>
#include <random>

#include "rocksdb/slice_transform.h"
#include "rocksdb/sst_file_writer.h"
#include "shale/test/db/compaction/stacks_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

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
  EXPECT_LE(Stat("max_job_bytes"), 2 * kJob);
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
  // The held job's Version has all of them, so it would keep every one.
  EXPECT_TRUE(Eventually([&] {
    FillRandom(20, kValue, 1'000'000'000);
    size_t kept = 0;
    for (const SstFileMetaData& cell : before) {
      kept += std::filesystem::exists(path_ + cell.name) ? 1 : 0;
    }
    return kept + 10 <= before.size();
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

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
