// What users do to a DB directory whose files are in other tiers.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "rocksdb/transaction_log.h"
#include "rocksdb/utilities/backup_engine.h"
#include "rocksdb/utilities/checkpoint.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

size_t CountLinks(const std::string& dir) {
  size_t links = 0;
  for (const auto& entry : fs::recursive_directory_iterator(dir)) {
    links += entry.is_symlink() ? 1 : 0;
  }
  return links;
}

class PlacementTest : public DbTest {
 protected:
  // Leaves data in the base level, in cells and in the WAL.
  void OpenAndFill() {
    Open(OnNvm());
    FillRandom(6000, 1000);
    Settle();
    Put("in", "the WAL");
    ASSERT_GT(Stat("column_compactions"), 0U);
    ASSERT_GT(CountLinks(disk_.path()), 1U);
  }

  std::string Copy(const std::string& name) {
    EXPECT_EQ(RunCommand("cp -a " + path_ + " " + disk_ / name), 0);
    return disk_ / name;
  }
};

// facebook/rocksdb 8647 and 9627: checkpoints across directories.
TEST_F(PlacementTest, CheckpointsAndBackupsOutliveTheDb) {
  const TempDir elsewhere = TempDir::InMemory();
  OpenAndFill();
  Checkpoint* checkpoint = nullptr;
  ASSERT_OK(Checkpoint::Create(db_.get(), &checkpoint));
  const std::unique_ptr<Checkpoint> checkpoint_owner(checkpoint);
  ASSERT_OK(checkpoint->CreateCheckpoint(disk_ / "near", ~uint64_t{0}));
  ASSERT_OK(checkpoint->CreateCheckpoint(elsewhere / "far"));
  size_t shared = 0;
  for (const auto& [file, size] : FilesBelow(disk_ / "near", ".sst")) {
    shared += fs::hard_link_count(file) > 1 ? 1 : 0;
  }
  EXPECT_GT(shared, 0U) << "local files were copied";

  BackupEngine* backups = nullptr;
  ASSERT_OK(BackupEngine::Open(BackupEngineOptions(disk_ / "backups"),
                               Env::Default(), &backups));
  const std::unique_ptr<BackupEngine> backups_owner(backups);
  ASSERT_OK(backups->CreateNewBackup(db_.get()));

  const auto saved = model_;
  FillRandom(6000, 1000);
  Close();
  ASSERT_OK(DestroyDB(path_, options_));
  EXPECT_FALSE(fs::exists(path_));
  EXPECT_TRUE(fs::is_empty(nvm_.path()));

  model_ = saved;
  ASSERT_OK(backups->RestoreDBFromLatestBackup(disk_ / "back", disk_ / "back"));
  for (const std::string& copy :
       {disk_ / "near", elsewhere / "far", disk_ / "back"}) {
    EXPECT_EQ(CountLinks(copy), 0U);
    ExpectModelAt(copy);
  }
}

TEST_F(PlacementTest, MovedDbKeepsItsFilesInPlace) {
  OpenAndFill();
  Close();
  const auto cells = FilesBelow(nvm_.path(), ".sst");
  fs::rename(path_, disk_ / "moved");
  path_ = disk_ / "moved";
  options_.disable_auto_compactions = true;
  ASSERT_OK(TryOpen());
  ExpectModel();
  EXPECT_TRUE(fs::exists(cells.begin()->first));
  Close();
  ASSERT_OK(DestroyDB(path_, options_));
  EXPECT_TRUE(fs::is_empty(nvm_.path()));
}

TEST_F(PlacementTest, CopyNeverTouchesTheOriginal) {
  OpenAndFill();
  Close();
  const auto saved = model_;
  const auto files = FilesBelow(nvm_.path());
  ASSERT_OK(DestroyDB(Copy("destroyed"), options_));
  const std::string copy = Copy("copy");
  // The copy even takes the original's place.
  fs::rename(path_, disk_ / "original");
  fs::rename(copy, path_);
  ASSERT_OK(TryOpen());
  FillRandom(8000, 1000);
  ExpectModel();
  Close();
  ASSERT_OK(DestroyDB(path_, options_));
  EXPECT_EQ(FilesBelow(nvm_.path()), files);
  model_ = saved;
  ExpectModelAt(disk_ / "original");
}

TEST_F(PlacementTest, CopyOfAnOpenOrReopenedDbIsRefused) {
  OpenAndFill();
  const std::string copy = Copy("copy");
  DB* db = nullptr;
  EXPECT_TRUE(FailsWith(DB::Open(options_, copy, &db), {"in use"}));
  ASSERT_OK(TryOpen());
  Close();
  EXPECT_TRUE(FailsWith(DB::Open(options_, copy, &db),
                        {"outdated copy", "generation 1", path_}));
  EXPECT_TRUE(
      FailsWith(DB::OpenForReadOnly(options_, copy, &db), {"outdated"}));
  ASSERT_OK(DestroyDB(copy, options_));
  ExpectModelAt(path_);
}

TEST_F(PlacementTest, CopyWhoseWalTheOriginalDeletedIsRefused) {
  Open(OnNvm());
  Put("only in", "the WAL");
  const std::string copy = Copy("copy");
  Flush();
  Close();
  DB* db = nullptr;
  EXPECT_TRUE(FailsWith(DB::Open(options_, copy, &db), {"outdated", "WAL"}));
}

TEST_F(PlacementTest, CopyLeavesTheOriginalsOtherDirectoriesAlone) {
  options_.cf_paths = {{disk_ / "tables", kMiB << 20}};
  OpenAndFill();
  Close();
  const size_t links = CountLinks(disk_ / "tables");
  const std::string copy = Copy("copy");
  ASSERT_EQ(RunCommand("cp -a " + disk_ / "tables " + disk_ / "copied"), 0);
  for (int round = 0; round < 2; ++round) {
    options_.cf_paths[0].path = disk_ / "copied";
    ExpectModelAt(copy);
    EXPECT_GE(CountLinks(disk_ / "tables"), round == 0 ? links : 1);
    options_.cf_paths[0].path = disk_ / "tables";
    ExpectModelAt(path_);
  }
}

TEST_F(PlacementTest, SecondaryFollowsAWalThatSpills) {
  options_.write_buffer_size = 2 * kMiB;
  Open(OnNvm("nvm_dir_limit=3M"));
  Put("first", "small");
  DB* db = nullptr;
  ASSERT_OK(DB::OpenAsSecondary(options_, path_, disk_ / "second", &db));
  const std::unique_ptr<DB> secondary(db);
  Put("second", Value(2, 4 * kMiB));
  EXPECT_EQ(Stat("spilled_files"), 1U);
  ASSERT_OK(db->TryCatchUpWithPrimary());
  ExpectModel(db);
}

TEST_F(PlacementTest, MissingTierIsAnErrorAndLosesNothing) {
  OpenAndFill();
  Close();
  const fs::path space = fs::directory_iterator(nvm_.path())->path();
  fs::rename(space, nvm_ / "away");
  DB* db = nullptr;
  for (const bool best_efforts : {true, false}) {
    options_.best_efforts_recovery = best_efforts;
    EXPECT_TRUE(FailsWith(TryOpen(), {space, "is missing"}));
    EXPECT_TRUE(FailsWith(TryOpen("l0_size=4M"), {"is missing"}));
    EXPECT_TRUE(
        FailsWith(DB::OpenForReadOnly(options_, path_, &db), {"is missing"}));
  }
  EXPECT_TRUE(FailsWith(RepairDB(path_, options_), {"is missing"}));
  fs::rename(nvm_ / "away", space);
  ExpectModelAt(path_);
}

TEST_F(PlacementTest, BestEffortsRecoveryKeepsWholeRows) {
  Open("l0_size=4M");
  FillRandom(200, 1000);
  Flush();
  const auto saved = model_;
  FillRandom(200, 1000);
  Flush();
  Close();
  fs::remove(FilesBelow(path_, ".sst").rbegin()->first);
  options_.best_efforts_recovery = true;
  model_ = saved;
  ExpectModelAt(path_);
}

TEST_F(PlacementTest, SettingsMayChangeBetweenOpens) {
  const TempDir other = TempDir::OnNvm();
  OpenAndFill();
  Open(OnNvm("l0_size=16M;nvm_dir=" + other.path()));
  EXPECT_TRUE(fs::is_empty(nvm_.path()));
  FillRandom(10'000, 1000);
  Open(OnNvm("nvm_dir=" + other.path()));
  Settle();
  EXPECT_LE(Stat("l0_bytes"), 4 * kMiB);
  ExpectModel();
  Open("");
  EXPECT_TRUE(fs::is_empty(other.path()));
  EXPECT_EQ(CountLinks(path_), 0U);
  FillRandom(2000, 1000);
  ExpectModel();
}

TEST_F(PlacementTest, FamilyPathsKeepTheirCells) {
  options_.cf_paths = {{disk_ / "tables", kMiB << 20}};
  Open(OnNvm());
  FillRandom(1000, 1000);
  Flush();
  EXPECT_EQ(CountLinks(disk_ / "tables"), Stat("cells"));
  ASSERT_OK(TryOpen());
  ExpectModel();
}

TEST_F(PlacementTest, KilledWriterLosesNothingAndLeaksNothing) {
  // A new process: RocksDB's thread pools do not survive a fork.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs.
  const char* inherited = std::getenv("SHALE_TEST_DB");
  const std::string settings = OnNvm();
  const auto write_and_die = [&] {
    fs::remove(disk_.path());
    fs::remove(nvm_.path());
    path_ = inherited;
    ASSERT_OK(TryOpen());
    Fill(9000, 1000, [&] { return writes_ * 7919 % 100'003; });
    raise(SIGKILL);
  };
  if (inherited == nullptr) {
    Open(settings);
    Close();
  }
  const ScopedVariable variable("SHALE_TEST_DB", path_);
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");

  for (uint64_t i = 0; i < 9000; ++i) {
    model_[Key(i * 7919 % 100'003)] = Value(i * 7919 % 100'003, 1000, i + 1);
  }
  ASSERT_OK(TryOpen());
  ExpectModel();
  Close();
  EXPECT_EQ(FilesBelow(nvm_.path(), ".sst").size() +
                FilesBelow(nvm_.path(), ".log").size(),
            CountLinks(path_));
}

TEST_F(PlacementTest, SecondaryKeepsReadingCellsThatThePrimaryDropped) {
  OpenAndFill();
  DB* db = nullptr;
  // Another spelling of the path, so that it shares nothing with the primary.
  ASSERT_OK(
      DB::OpenAsSecondary(options_, disk_ / "./db", disk_ / "second", &db));
  const std::unique_ptr<DB> secondary(db);
  auto saved = model_;
  FillRandom(10'000, 1000);
  Settle();
  EXPECT_GT(Stat("recycled_cells"), 0U);
  std::swap(model_, saved);
  ExpectModel(db);
  std::swap(model_, saved);
  ASSERT_OK(db->TryCatchUpWithPrimary());
  ExpectModel(db);
}

TEST_F(PlacementTest, ArchivedAndRecycledWalsWork) {
  options_.WAL_ttl_seconds = 1000;
  Open(OnNvm());
  FillRandom(2000, 1000);
  Settle();
  EXPECT_EQ(FilesBelow(nvm_.path(), ".log").size(), 1U);
  EXPECT_EQ(CountLinks(path_ + "/archive"), 0U);
  std::unique_ptr<TransactionLogIterator> updates;
  ASSERT_OK(db_->GetUpdatesSince(1, &updates));
  uint64_t batches = 0;
  for (; updates->Valid(); updates->Next()) {
    ++batches;
  }
  EXPECT_EQ(batches, writes_);
  updates.reset();

  options_.WAL_ttl_seconds = 0;
  options_.recycle_log_file_num = 2;
  ASSERT_OK(TryOpen());
  FillRandom(2000, 1000);
  ASSERT_OK(TryOpen());
  ExpectModel();
}

// facebook/rocksdb pull requests 8929 and 9352: tools lose the custom Env.
TEST_F(PlacementTest, ToolsNeedNoSettings) {
  OpenAndFill();
  Close();
  const std::string ldb = SHALE_BIN "/ldb --db=" + path_;
  std::string output;
  ASSERT_EQ(RunCommand(ldb + " put from ldb", &output), 0) << output;
  model_["from"] = "ldb";
  ASSERT_EQ(RunCommand(ldb + " get in", &output), 0);
  EXPECT_EQ(output, "the WAL\n");
  ASSERT_EQ(RunCommand(ldb + " checkconsistency", &output), 0) << output;
  ExpectModelAt(path_);
}

TEST_F(PlacementTest, RepairKeepsTheNewestOfOverlappingCells) {
  options_.disable_auto_compactions = true;
  Open(OnNvm());
  FillRandom(2000, 1000, 500);
  Close();
  ASSERT_OK(RepairDB(path_, options_));
  ExpectModelAt(path_);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
