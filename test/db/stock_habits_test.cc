// What programs count on in stock RocksDB, and a matrix could take from them.

#include <atomic>
#include <filesystem>

#include "env/env_chroot.h"
#include "rocksdb/experimental.h"
#include "rocksdb/file_system.h"
#include "rocksdb/listener.h"
#include "rocksdb/sst_file_writer.h"
#include "shale/test/harness.h"
#include "test_util/sync_point.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Counts the tables that are written with direct IO, and can fail their syncs.
class TableSpy : public FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;
  const char* Name() const override { return "TableSpy"; }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<FSWritableFile>* file,
                           IODebugContext* dbg) override {
    IOStatus s = target()->NewWritableFile(path, options, file, dbg);
    if (s.ok() && Slice(path).ends_with(".sst")) {
      direct_tables += options.use_direct_writes ? 1 : 0;
      if (fail_syncs) {
        *file = std::make_unique<Unsyncable>(std::move(*file));
      }
    }
    return s;
  }

  std::atomic<uint64_t> direct_tables{0};
  std::atomic<bool> fail_syncs{false};

 private:
  class Unsyncable : public FSWritableFileOwnerWrapper {
   public:
    using FSWritableFileOwnerWrapper::FSWritableFileOwnerWrapper;
    IOStatus Sync(const IOOptions&, IODebugContext*) override {
      return IOStatus::IOError("the spy refuses");
    }
  };
};

class StockHabitsTest : public DbTest {
 protected:
  ~StockHabitsTest() override { Close(); }

  void SpyOn(Env* env) {
    spy_ = std::make_shared<TableSpy>(env->GetFileSystem());
    wrapped_ = NewCompositeEnv(spy_);
    base_env_ = wrapped_.get();
  }

  void WriteOneRow() {
    FillRandom(200, 1000);
    Flush();
    ASSERT_GE(Stat("cells"), 8U);
  }

  const std::unique_ptr<Env> memory_{NewMemEnv(Env::Default())};
  std::shared_ptr<TableSpy> spy_;
  std::unique_ptr<Env> wrapped_;
};

TEST_F(StockHabitsTest, ManualCompactionIsNotCutAtColumns) {
  options_.target_file_size_base = kMiB;
  Open(OnNvm());
  WriteOneRow();
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  EXPECT_EQ(Stat("cells"), 0U);
  EXPECT_EQ(FilesBelow(path_, ".sst").size(), 1U);
  ExpectModel();
}

TEST_F(StockHabitsTest, FlushIsReportedUnderTheFileCreatedLast) {
  class Listener : public EventListener {
   public:
    void OnTableFileCreated(const TableFileCreationInfo& table) override {
      created = table.file_path;
    }
    void OnFlushCompleted(DB*, const FlushJobInfo& info) override {
      flush = info;
    }
    std::string created;
    FlushJobInfo flush{};
  };
  const auto listener = std::make_shared<Listener>();
  options_.listeners.push_back(listener);
  Open(OnNvm());
  WriteOneRow();
  Settle();
  EXPECT_EQ(listener->flush.file_path, listener->created);
  EXPECT_EQ(listener->flush.table_properties.num_entries, model_.size());
  EXPECT_EQ(listener->flush.largest_seqno, db_->GetLatestSequenceNumber());
  ExpectModel();
}

TEST_F(StockHabitsTest, FailedFlushCountsWhatItWroteAndLeavesNothing) {
  SpyOn(Env::Default());
  Open(OnNvm());
  FillRandom(200, 1000);
  spy_->fail_syncs = true;
  EXPECT_TRUE(FailsWith(db_->Flush(FlushOptions()), {"the spy refuses"}));
  std::map<std::string, std::string> stats;
  ASSERT_TRUE(db_->GetMapProperty("rocksdb.cfstats", &stats));
  EXPECT_GT(std::stod(stats.at("compaction.Sum.WriteGB")), 0);
  EXPECT_EQ(Stat("cells"), 0U);
  spy_->fail_syncs = false;
  Open(OnNvm());
  ExpectModel();
}

TEST_F(StockHabitsTest, CellsThatAreNeverMappedKeepDirectWrites) {
  SpyOn(memory_.get());
  options_.use_direct_io_for_flush_and_compaction = true;
  Open("l0_size=4M");
  WriteOneRow();
  EXPECT_EQ(spy_->direct_tables, Stat("cells"));
  ExpectModel();
}

TEST_F(StockHabitsTest, AWrapperThatDropsAllOptionsKeepsTheTierAndTheHints) {
  struct Forgetful : EnvWrapper {
    using EnvWrapper::EnvWrapper;
    Status NewWritableFile(const std::string& path,
                           std::unique_ptr<WritableFile>* file,
                           const EnvOptions&) override {
      return target()->NewWritableFile(path, file, EnvOptions());
    }
    Status NewRandomAccessFile(const std::string& path,
                               std::unique_ptr<RandomAccessFile>* file,
                               const EnvOptions&) override {
      return target()->NewRandomAccessFile(path, file, EnvOptions());
    }
  };
  wrapped_ = std::make_unique<Forgetful>(Env::Default());
  base_env_ = wrapped_.get();
  Open(OnNvm());
  WriteOneRow();
  WriteOneRow();
  ExpectModel();
  EXPECT_EQ(FilesBelow(nvm_.path(), ".sst").size(), Stat("cells"));
  EXPECT_EQ(Stat("mapped_cells"), Stat("cells"));
  EXPECT_GT(Stat("filtered_searches"), 0U);
  const std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
  it->Seek(Key(500'000));
  EXPECT_GT(Stat("hinted_searches"), 0U);
}

TEST_F(StockHabitsTest, PromotedCellsLeaveTheMatrixAndItsTier) {
  Open(OnNvm());
  WriteOneRow();
  ASSERT_OK(experimental::PromoteL0(db_.get(), db_->DefaultColumnFamily(), 2));
  std::vector<LiveFileMetaData> files;
  db_->GetLiveFilesMetaData(&files);
  ASSERT_FALSE(files.empty());
  for (const LiveFileMetaData& file : files) {
    EXPECT_EQ(file.level, 2);
    EXPECT_FALSE(std::filesystem::is_symlink(path_ + file.name));
  }
  ExpectModel();
}

TEST_F(StockHabitsTest, AFollowerReadsCellsInPlace) {
  Open(OnNvm());
  WriteOneRow();
  Options options = options_;
  options.env = Env::Default();
  options.max_open_files = -1;
  options.follower_refresh_catchup_period_ms = 10;
  std::unique_ptr<DB> follower;
  ASSERT_OK(DB::OpenAsFollower(options, disk_ / "follower", path_, &follower));
  EXPECT_EQ(shale::Stat(follower.get(), "mapped_cells"), Stat("cells"));
  WriteOneRow();
  ASSERT_TRUE(Eventually([&] {
    return shale::Stat(follower.get(), "mapped_cells") == Stat("cells");
  }));
  ExpectModel(follower.get());
  EXPECT_GT(shale::Stat(follower.get(), "filtered_searches"), 0U);
}

TEST_F(StockHabitsTest, MarkedCellsAreLeftToTheMatrixsOwnPicker) {
  struct Counter : EventListener {
    void OnCompactionCompleted(DB*, const CompactionJobInfo& job) override {
      from_l0 += job.base_input_level == 0 ? 1 : 0;
    }
    std::atomic<uint64_t> from_l0{0};
  };
  const auto counter = std::make_shared<Counter>();
  options_.listeners.push_back(counter);
  options_.max_background_jobs = 8;
  Open(OnNvm());
  // Nothing in the last level with data can be marked.
  WriteOneRow();
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  counter->from_l0 = 0;
  for (int round = 0; round < 4; ++round) {
    WriteOneRow();
    WriteOneRow();
    ASSERT_OK(
        db_->SuggestCompactRange(db_->DefaultColumnFamily(), nullptr, nullptr));
    Settle();
  }
  EXPECT_GT(Stat("drains_for_marks"), 0U);
  EXPECT_EQ(counter->from_l0, Stat("column_compactions") + Stat("folds"));
  ExpectModel();
}

#ifndef NDEBUG
TEST_F(StockHabitsTest, AnOpenSurveysTheTiersOnce) {
  int surveys = 0;
  SyncPoint& points = *SyncPoint::GetInstance();
  points.SetCallBack("shale::NamespaceSurvey::Take", [&](void*) { ++surveys; });
  points.EnableProcessing();
  for (int opens = 1; opens <= 2; ++opens) {
    Open(OnNvm());
    EXPECT_EQ(surveys, opens);
    WriteOneRow();
    Close();
  }
  points.DisableProcessing();
  points.ClearAllCallBacks();
}
#endif

TEST_F(StockHabitsTest, ChrootFollowsTierLinksAndNoOthers) {
  wrapped_.reset(NewChrootEnv(Env::Default(), disk_.path()));
  base_env_ = wrapped_.get();
  path_ = "/db";
  Open(OnNvm());
  WriteOneRow();
  FillRandom(10, 1000);
  Open(OnNvm());
  EXPECT_EQ(FilesBelow(nvm_.path(), ".sst").size(), Stat("cells"));
  ExpectModel();

  WriteFile(nvm_ / "outside", "text");
  std::filesystem::create_symlink(nvm_ / "outside", disk_ / "link");
  uint64_t size = 0;
  EXPECT_TRUE(FailsWith(base_env_->GetFileSize("/link", &size), {"chroot"}));
}

TEST_F(StockHabitsTest, BestEffortsRecoveryDropsOnlyTheRowThatIsLost) {
  Open("l0_size=4M");
  WriteOneRow();
  const auto older_cells = FilesBelow(path_, ".sst");
  const auto older_model = model_;
  WriteOneRow();
  // The new MANIFEST has no earlier Version to fall back on.
  Open("l0_size=4M");
  Close();
  for (const auto& [cell, size] : FilesBelow(path_, ".sst")) {
    if (older_cells.count(cell) == 0) {
      std::filesystem::remove(cell);
    }
  }
  options_.best_efforts_recovery = true;
  model_ = older_model;
  ExpectModelAt(path_);
}

TEST_F(StockHabitsTest, BestEffortsRecoveryKeepsNoCompactedPartOfALostRow) {
  for (const bool new_manifest : {false, true}) {
    path_ = disk_ / (new_manifest ? "reopened" : "db");
    options_.best_efforts_recovery = false;
    model_.clear();
    Open("l0_size=4M");
    WriteOneRow();
    const Slice first = model_.begin()->first;
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), &first, &first));
    if (new_manifest) {
      Open("l0_size=4M");
    }
    ColumnFamilyMetaData tree;
    db_->GetColumnFamilyMetaData(&tree);
    ASSERT_LT(tree.levels[0].files.size(), tree.file_count);
    ASSERT_FALSE(tree.levels[0].files.empty());
    Close();
    for (const SstFileMetaData& cell : tree.levels[0].files) {
      std::filesystem::remove(path_ + cell.name);
    }
    options_.best_efforts_recovery = true;
    model_.clear();
    ExpectModelAt(path_);
  }
}

TEST_F(StockHabitsTest, IngestedFilesDoNotPileUpInL0) {
  Open(OnNvm("l0_size=1G"));
  for (uint64_t version = 0; version < 50; ++version) {
    SstFileWriter writer(EnvOptions(), options_);
    ASSERT_OK(writer.Open(disk_ / "new.sst"));
    for (const uint64_t i : {version, 1000 + version}) {
      model_[Key(i)] = Value(i, 10, version);
      ASSERT_OK(writer.Put(Key(i), model_[Key(i)]));
    }
    ASSERT_OK(writer.Finish());
    ASSERT_OK(db_->IngestExternalFile({disk_ / "new.sst"}, {}));
    Settle();
    ASSERT_LT(Stat("cells"), 20U);
  }
  EXPECT_GT(Stat("column_compactions"), 0U);
  ExpectModel();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
