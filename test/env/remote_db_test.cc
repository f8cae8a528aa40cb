// A DB whose SSTs are on a shale-server.

#include <atomic>
#include <filesystem>
#include <thread>

#include "file/file_util.h"
#include "rocksdb/filter_policy.h"
#include "rocksdb/listener.h"
#include "rocksdb/table.h"
#include "rocksdb/utilities/backup_engine.h"
#include "rocksdb/utilities/checkpoint.h"
#include "shale/test/tiered_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;
using remote::TestServer;

class RemoteDbTest : public TieredDbTest {
 protected:
  explicit RemoteDbTest(const std::string& transport = "shm")
      : TieredDbTest(transport) {
    // Every read goes to its file.
    BlockBasedTableOptions table;
    table.no_block_cache = true;
    options_.table_factory.reset(NewBlockBasedTableFactory(table));
  }

  // Exactly the files from `min_level` down are on the server.
  void ExpectPlacement(int min_level) {
    Settle();
    std::vector<LiveFileMetaData> files;
    db_->GetLiveFilesMetaData(&files);
    uint64_t remote_files = 0;
    for (const LiveFileMetaData& file : files) {
      // Such a link leads nowhere in the file system.
      const bool remote = !fs::exists(path_ + file.name);
      EXPECT_EQ(remote, file.level >= min_level) << file.level << file.name;
      remote_files += remote ? 1 : 0;
    }
    EXPECT_GT(remote_files, 0U);
    EXPECT_EQ(Stat("remote_files"), remote_files);
    EXPECT_EQ(FilesOn(server_), remote_files);
  }
};

class TransportTest : public RemoteDbTest,
                      public testing::WithParamInterface<std::string> {
 protected:
  TransportTest() : RemoteDbTest(GetParam()) {}
};

TEST_P(TransportTest, DbSpansAllThreeTiers) {
  OpenAndFill();
  EXPECT_GT(Stat("column_compactions"), 0U);
  EXPECT_GT(Stat("nvm_bytes"), 0U);
  ExpectPlacement(1);
  ASSERT_OK(TryOpen());
  const bool has_pool = GetParam() == "shm" || GetParam() == "rdma";
  // Another thread learns what is in the pool.
  EXPECT_TRUE(Eventually([&] {
    ExpectModel();
    return (Stat("remote_one_sided_reads") > 0) == has_pool;
  }));
  EXPECT_TRUE(has_pool || Stat("remote_rpc_reads") > 0);
  ASSERT_OK(db_->VerifyChecksum());
  Close();
  if (!server_.secret_file().empty()) {
    const std::string secret = ReadFile(server_.secret_file()).substr(0, 16);
    for (const char* file : {"/SHALE", "/LOG"}) {
      EXPECT_EQ(ReadFile(path_ + file).find(secret), std::string::npos);
    }
  }
  ASSERT_OK(DestroyDB(path_, options_));
  size_t namespaces = 0;
  FilesOn(server_, &namespaces);
  EXPECT_EQ(namespaces, 0U);
  EXPECT_FALSE(fs::exists(path_));
}

INSTANTIATE_TEST_SUITE_P(, TransportTest,
                         testing::ValuesIn(remote::TestTransports()),
                         [](const auto& test) { return test.param; });

TEST_F(RemoteDbTest, SequentialKeysAreNotMovedPastTheirTier) {
  options_.level_compaction_dynamic_level_bytes = false;
  Open(Remote("remote_min_level=2"));
  Fill(3000, 4000, [&] { return writes_; });
  ExpectPlacement(2);
  ExpectModel();
}

TEST_F(RemoteDbTest, EveryCompactionStyleWorks) {
  for (const auto& [style, min_level] :
       {std::pair(kCompactionStyleUniversal, 1), {kCompactionStyleFIFO, 0}}) {
    options_.compaction_style = style;
    Open(Remote("remote_min_level=" + std::to_string(min_level)));
    FillRandom(1000, 4000);
    ExpectPlacement(min_level);
    ExpectModel();
    Close();
    ASSERT_OK(DestroyDB(path_, options_));
    model_.clear();
  }
}

TEST_F(RemoteDbTest, IndexesAndFiltersStayLocal) {
  BlockBasedTableOptions table;
  table.filter_policy.reset(NewBloomFilterPolicy(20));
  options_.table_factory.reset(NewBlockBasedTableFactory(table));
  Open(Remote());
  Fill(1000, 4000, [&] { return 2 * writes_; });
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  const auto reads = [&] {
    return Stat("remote_one_sided_reads") + Stat("remote_rpc_reads");
  };
  const uint64_t before = reads();
  std::string value;
  EXPECT_TRUE(db_->Get(ReadOptions(), Key(501), &value).IsNotFound());
  EXPECT_EQ(reads(), before);
  ASSERT_OK(db_->Get(ReadOptions(), Key(500), &value));
  EXPECT_EQ(reads(), before + 1);
}

TEST_F(RemoteDbTest, KillingTheServerLosesNothing) {
  Open(OnNvm(Remote()));
  std::atomic<bool> done{false};
  std::atomic<int> kills{0};
  std::thread killer([&] {
    while (!done && kills < 200) {
      std::this_thread::sleep_for(std::chrono::milliseconds(150));
      server_.Kill();
      ++kills;
      EXPECT_OK(server_.Start());
    }
  });
  for (int round = 0; round < 1000 && !HasFailure() &&
                      (kills < 10 || Stat("column_compactions") < 30);
       ++round) {
    FillRandom(200, 4000, 3000);
    auto entry = model_.lower_bound(Key(round * 37 % 3000));
    for (int i = 0; i < 100 && entry != model_.end(); ++i, ++entry) {
      std::string value;
      EXPECT_OK(db_->Get(ReadOptions(), entry->first, &value));
      EXPECT_TRUE(value == entry->second);
    }
  }
  done = true;
  killer.join();
  EXPECT_GE(kills, 10);
  ASSERT_OK(TryOpen());
  ExpectModel();
  ASSERT_OK(db_->VerifyChecksum());
  ExpectPlacement(1);
}

TEST_F(RemoteDbTest, OutageIsARetryableErrorAndThenTheDbResumes) {
  MoveToTmpfs(&server_);
  OpenAndFill(kShortTimeout);
  CompactRangeOptions all;
  ASSERT_OK(db_->CompactRange(all, nullptr, nullptr));
  Put("during", "the outage");
  Put(Key(500'000), "overlaps the server's files");
  server_.Kill();

  std::string value;
  Status s;
  // Until the client notices, its mapping of the pool still gives right
  // answers.
  EXPECT_TRUE(Eventually([&] {
    s = db_->Get(ReadOptions(), model_.rbegin()->first, &value);
    return !s.ok() || value != model_.rbegin()->second;
  }));
  EXPECT_TRUE(s.IsIOError() && !s.IsPathNotFound()) << s.ToString();
  EXPECT_TRUE(status_to_io_status(std::move(s)).GetRetryable());
  EXPECT_TRUE(db_->CompactRange(all, nullptr, nullptr).IsIOError());

  ASSERT_OK(server_.Start());
  EXPECT_TRUE(Eventually(
      [&] { return db_->CompactRange(all, nullptr, nullptr).ok(); }));
  FillRandom(1500, 4000);
  ExpectModel();
}

TEST_F(RemoteDbTest, UnreachableServerFailsEveryOpenAndChangesNothing) {
  MoveToTmpfs(&server_);
  OpenAndFill(kShortTimeout);
  Close();
  ASSERT_EQ(server_.Stop(), 0);
  const auto files = FilesBelow(disk_.path());
  DB* db = nullptr;
  options_.best_efforts_recovery = true;
  EXPECT_TRUE(FailsWith(TryOpen(), {server_.uri()}));
  EXPECT_TRUE(
      FailsWith(TryOpen(OnNvm("remote_timeout_ms=100")), {server_.uri()}));
  EXPECT_TRUE(FailsWith(DB::OpenForReadOnly(options_, path_, &db), {"shm://"}));
  EXPECT_EQ(FilesBelow(disk_.path()), files);
  EXPECT_TRUE(FailsWith(RepairDB(path_, options_), {server_.uri()}));
  EXPECT_TRUE(FailsWith(DestroyDB(path_, options_), {server_.uri()}));
  options_.best_efforts_recovery = false;

  TestServer other;
  other.UseTmpfs();
  ASSERT_OK(other.Start());
  EXPECT_TRUE(
      FailsWith(TryOpen(SettingsFor(other) + kShortTimeout), {server_.uri()}));
  ASSERT_OK(server_.Start());
  ExpectModelAt(path_);
}

TEST_F(RemoteDbTest, DirectoryCanBeWalkedAndDeletedThroughTheEnv) {
  OpenAndFill();
  Close();
  ASSERT_OK(DestroyDir(Env::Default(), path_));
  EXPECT_TRUE(Env::Default()->FileExists(path_).IsNotFound());
}

TEST_F(RemoteDbTest, BadRemoteSettingsAreRefused) {
  EXPECT_TRUE(FailsWith(TryOpen("remote=here"), {"bad URI 'here'"}));
  EXPECT_TRUE(FailsWith(TryOpen(Remote("remote_min_level=deep")), {"number"}));
  EXPECT_TRUE(FailsWith(TryOpen(Remote("remote_secret_file=" + disk_ / "none")),
                        {disk_ / "none"}));
  EXPECT_TRUE(fs::is_empty(disk_.path()));
}

TEST_F(RemoteDbTest, FullServerIsNoSpaceAndResumeWorks) {
  ASSERT_EQ(server_.Stop(), 0);
  server_.options().disk_limit = kMiB;
  ASSERT_OK(server_.Start());
  options_.disable_auto_compactions = true;
  Open(Remote());
  FillRandom(1000, 4000);
  CompactRangeOptions all;
  EXPECT_TRUE(db_->CompactRange(all, nullptr, nullptr).IsNoSpace());
  ExpectModel();
  ASSERT_EQ(server_.Stop(), 0);
  server_.options().disk_limit = 1024 * kMiB;
  ASSERT_OK(server_.Start());
  EXPECT_TRUE(Eventually([&] {
    db_->Resume().PermitUncheckedError();
    return db_->CompactRange(all, nullptr, nullptr).ok();
  }));
  FillRandom(100, 4000);
  ExpectModel();
}

TEST_F(RemoteDbTest, CheckpointAndBackupOutliveEveryTier) {
  OpenAndFill();
  Checkpoint* checkpoint = nullptr;
  ASSERT_OK(Checkpoint::Create(db_.get(), &checkpoint));
  ASSERT_OK(std::unique_ptr<Checkpoint>(checkpoint)
                ->CreateCheckpoint(disk_ / "checkpoint"));
  BackupEngine* backups = nullptr;
  ASSERT_OK(BackupEngine::Open(BackupEngineOptions(disk_ / "backups"),
                               Env::Default(), &backups));
  const std::unique_ptr<BackupEngine> owner(backups);
  ASSERT_OK(backups->CreateNewBackup(db_.get()));
  Close();
  ASSERT_OK(DestroyDB(path_, options_));
  server_.Kill();
  ASSERT_OK(backups->RestoreDBFromLatestBackup(path_, path_));
  ExpectModelAt(path_);
  ExpectModelAt(disk_ / "checkpoint");
}

TEST_F(RemoteDbTest, OrphansGoAndOtherDbsFilesStay) {
  OpenAndFill();
  const uint64_t others = Stat("remote_files");
  const auto first_env = std::move(env_);
  const auto first = std::move(db_);
  const auto first_model = std::exchange(model_, {});

  path_ = disk_ / "second";
  OpenAndFill();
  // With deletions off, a compaction's inputs stay. Their links go by hand.
  ASSERT_OK(db_->DisableFileDeletions());
  std::vector<LiveFileMetaData> inputs;
  db_->GetLiveFilesMetaData(&inputs);
  CompactRangeOptions all;
  all.bottommost_level_compaction = BottommostLevelCompaction::kForce;
  ASSERT_OK(db_->CompactRange(all, nullptr, nullptr));
  Close();
  for (const LiveFileMetaData& file : inputs) {
    fs::remove(path_ + file.name);
  }
  const uint64_t with_orphans = FilesOn(server_);
  ASSERT_OK(TryOpen());
  Settle();
  EXPECT_LT(FilesOn(server_), with_orphans);
  EXPECT_EQ(FilesOn(server_), others + Stat("remote_files"));
  ExpectModel();
  model_ = first_model;
  ExpectModel(first.get());
}

TEST_F(RemoteDbTest, CopiesLeaveTheOriginalsFilesAlone) {
  Open(Remote());
  FillRandom(1500, 4000);
  Settle();
  Close();
  const uint64_t files = FilesOn(server_);
  for (const char* copy : {"early", "late"}) {
    ASSERT_EQ(RunCommand("cp -a " + path_ + " " + disk_ / copy), 0);
  }
  ExpectModelAt(disk_ / "early");
  ASSERT_OK(DestroyDB(disk_ / "early", options_));
  EXPECT_EQ(FilesOn(server_), files);
  fs::rename(path_, disk_ / "moved");
  ExpectModelAt(disk_ / "moved");
  path_ = disk_ / "late";
  EXPECT_TRUE(FailsWith(TryOpen(), {"outdated copy"}));
}

TEST_F(RemoteDbTest, TheServerMayChangeOrBeDropped) {
  OpenAndFill();
  TestServer other("tcp");
  ASSERT_OK(other.Start());
  Open(SettingsFor(other));
  EXPECT_EQ(FilesOn(server_), 0U);
  CompactRangeOptions all;
  all.bottommost_level_compaction = BottommostLevelCompaction::kForce;
  ASSERT_OK(db_->CompactRange(all, nullptr, nullptr));

  Open("l0_size=4M");
  EXPECT_GT(Stat("remote_files"), 0U);
  ExpectModel();
  ASSERT_OK(db_->CompactRange(all, nullptr, nullptr));
  ASSERT_OK(TryOpen());
  size_t namespaces = 0;
  FilesOn(other, &namespaces);
  EXPECT_EQ(namespaces, 0U);
  ExpectModel();
}

TEST_F(RemoteDbTest, ToolsAndSecondariesInOtherProcessesRead) {
  OpenAndFill();
  const std::string key = model_.begin()->first;
  Put(key, "changed");
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  std::string output;
  const std::string ldb = SHALE_BIN "/ldb --db=" + path_;
  for (const std::string& mode :
       {std::string(), " --secondary_path=" + disk_ / "2"}) {
    ASSERT_EQ(
        RunCommand(std::string(ldb).append(mode).append(" get ").append(key),
                   &output),
        0)
        << output;
    EXPECT_EQ(output, "changed\n");
  }
  ASSERT_EQ(RunCommand(SHALE_BIN "/sst_dump --command=verify --file=" + path_,
                       &output),
            0);
  EXPECT_NE(output.find("The file is ok"), std::string::npos) << output;
  Close();
  ASSERT_OK(RepairDB(path_, options_));
  ExpectModelAt(path_);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
