// RocksDB's operational features, on a DB that spans all three tiers.

#include <filesystem>
#include <mutex>
#include <set>

#include "rocksdb/convenience.h"
#include "rocksdb/env_encryption.h"
#include "rocksdb/file_checksum.h"
#include "rocksdb/listener.h"
#include "rocksdb/rate_limiter.h"
#include "rocksdb/sst_file_manager.h"
#include "rocksdb/utilities/backup_engine.h"
#include "rocksdb/utilities/checkpoint.h"
#include "shale/test/tiered_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class OperationsTest : public TieredDbTest {
 protected:
  std::vector<LiveFileMetaData> LiveFiles() {
    Settle();
    std::vector<LiveFileMetaData> files;
    db_->GetLiveFilesMetaData(&files);
    return files;
  }

  std::unique_ptr<Checkpoint> NewCheckpoint() {
    Checkpoint* checkpoint = nullptr;
    EXPECT_OK(Checkpoint::Create(db_.get(), &checkpoint));
    return std::unique_ptr<Checkpoint>(checkpoint);
  }
};

TEST_F(OperationsTest, ExportedFamilyOutlivesItsDbAndIsImported) {
  OpenAndFillAllTiers();
  ExportImportFilesMetaData* exported = nullptr;
  ASSERT_OK(NewCheckpoint()->ExportColumnFamily(db_->DefaultColumnFamily(),
                                                disk_ / "export", &exported));
  const std::unique_ptr<ExportImportFilesMetaData> files(exported);
  Close();
  ASSERT_OK(DestroyDB(path_, options_));

  Open(OnNvm(Remote()));
  ImportColumnFamilyOptions import;
  import.move_files = true;
  ColumnFamilyHandle* handle = nullptr;
  ASSERT_OK(db_->CreateColumnFamilyWithImport(options_, "imported", import,
                                              *files, &handle));
  const std::unique_ptr<ColumnFamilyHandle> family(handle);
  for (int round = 0; round < 2; ++round) {
    for (const auto& [key, expected] : model_) {
      std::string value;
      ASSERT_OK(db_->Get(ReadOptions(), handle, key, &value));
      ASSERT_TRUE(value == expected) << key;
    }
    ASSERT_OK(
        db_->CompactRange(CompactRangeOptions(), handle, nullptr, nullptr));
  }
  EXPECT_GT(Stat("remote_files"), 0U);
}

TEST_F(OperationsTest, OtherProcessesFollowDuringWrites) {
  constexpr int kKeys = 1000;
  std::string version;
  const auto write_round = [&](int round) {
    version = std::to_string(1000 + round);
    for (int i = 0; i < kKeys; ++i) {
      const std::string key = Key(i * 7919 % kKeys);
      Put(key, key + version + std::string(2000, 'v'));
    }
  };
  Open(OnNvm(Remote()));
  for (int round = 0; round < 3; ++round) {
    write_round(round);
  }
  Settle();
  const std::string command =
      SHALE_BIN "/follower " + path_ + " " + disk_ / "secondary";
  FILE* follower = popen(command.c_str(), "r");
  char line[100];
  EXPECT_STREQ(fgets(line, sizeof(line), follower), "following\n");
  const uint64_t before = Stat("column_compactions");
  for (int round = 3; round < 25; ++round) {
    write_round(round);
  }
  Settle();
  Put("done", version);
  int keys = 0;
  int rounds = 0;
  int read_only_opens = 0;
  int remote_reads = 0;
  int hinted_searches = 0;
  if (fgets(line, sizeof(line), follower) != nullptr) {
    std::istringstream(line) >> keys >> rounds >> read_only_opens >>
        remote_reads >> hinted_searches;
  }
  EXPECT_EQ(pclose(follower), 0);
  EXPECT_EQ(keys, kKeys);
  EXPECT_GT(rounds, 1);
  EXPECT_GT(read_only_opens, 0);
  EXPECT_GT(remote_reads, 0);
  EXPECT_GT(hinted_searches, 0);
  EXPECT_GT(Stat("column_compactions"), before);
}

TEST_F(OperationsTest, FileChecksumsHoldInEveryTierAndInBackups) {
  options_.file_checksum_gen_factory = GetFileChecksumGenCrc32cFactory();
  OpenAndFillAllTiers();
  for (const LiveFileMetaData& file : LiveFiles()) {
    EXPECT_EQ(file.file_checksum.size(), 4U) << file.name;
  }
  ASSERT_OK(db_->VerifyFileChecksums(ReadOptions()));

  BackupEngine* opened = nullptr;
  ASSERT_OK(BackupEngine::Open(BackupEngineOptions(disk_ / "backups"),
                               Env::Default(), &opened));
  const std::unique_ptr<BackupEngine> backups(opened);
  for (BackupID id = 1; id <= 2; ++id) {
    FillRandom(300, 4000);
    ASSERT_OK(backups->CreateNewBackup(db_.get()));
    ASSERT_OK(backups->VerifyBackup(id, /*verify_with_checksum=*/true));
  }
  // Over the DB itself, which leaves its namespaces to `shale gc`.
  const auto saved = model_;
  FillRandom(300, 4000);
  Close();
  model_ = saved;
  ASSERT_OK(backups->RestoreDBFromLatestBackup(path_, path_));
  Open(OnNvm(Remote()));
  ExpectModel();
  ASSERT_OK(db_->VerifyFileChecksums(ReadOptions()));
  std::string namespaces;
  ASSERT_EQ(RunCommand(SHALE_BIN "/shale gc " + server_.uri(), &namespaces), 0);
  EXPECT_NE(namespaces.find(" abandoned  "), std::string::npos) << namespaces;
}

TEST_F(OperationsTest, RestoreMayKeepTheWal) {
  OpenAndFillAllTiers();
  BackupEngineOptions without_wals(disk_ / "backups");
  without_wals.backup_log_files = false;
  BackupEngine* opened = nullptr;
  ASSERT_OK(BackupEngine::Open(without_wals, Env::Default(), &opened));
  const std::unique_ptr<BackupEngine> backups(opened);
  ASSERT_OK(backups->CreateNewBackup(db_.get(), /*flush_before_backup=*/true));
  Put("after", "the backup");
  Close();
  ASSERT_OK(backups->RestoreDBFromLatestBackup(
      path_, path_, RestoreOptions(/*_keep_log_files=*/true)));
  Open(OnNvm(Remote()));
  ExpectModel();
  EXPECT_EQ(std::distance(fs::directory_iterator(nvm_.path()), {}), 1);
}

TEST_F(OperationsTest, SstFileManagerCountsAndDeletesEveryTier) {
  const std::shared_ptr<SstFileManager> manager(NewSstFileManager(
      Env::Default(), nullptr, "", /*rate_bytes_per_sec=*/1 << 30, true,
      nullptr, /*max_trash_db_ratio=*/100));
  options_.sst_file_manager = manager;
  OpenAndFillAllTiers();
  for (int round = 0; round < 2; ++round) {
    uint64_t bytes = 0;
    uint64_t remote_files = 0;
    for (const LiveFileMetaData& file : LiveFiles()) {
      bytes += file.size;
      uint64_t free = 0;
      EXPECT_OK(Env::Default()->GetFreeSpace(path_ + file.name, &free));
      remote_files += file.level >= 2 ? 1 : 0;
    }
    EXPECT_TRUE(Eventually([&] { return manager->GetTotalSize() == bytes; }));
    EXPECT_TRUE(Eventually([&] { return FilesOn(server_) == remote_files; }));
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    ASSERT_OK(TryOpen());
  }
  ExpectModel();
  manager->SetMaxAllowedSpaceUsage(manager->GetTotalSize() + 1);
  Put("one", "too many");
  EXPECT_TRUE(FailsWith(db_->Flush(FlushOptions()), {"Max allowed space"}));
  db_.reset();
}

class TableLedger : public EventListener {
 public:
  void OnTableFileCreated(const TableFileCreationInfo& info) override {
    const std::lock_guard lock(mutex_);
    if (info.status.ok()) {
      live_[info.file_path] = info.file_size;
    }
  }
  void OnTableFileDeleted(const TableFileDeletionInfo& info) override {
    const std::lock_guard lock(mutex_);
    EXPECT_OK(info.status);
    EXPECT_EQ(live_.erase(info.file_path), 1U) << info.file_path;
  }
  void OnFlushCompleted(DB*, const FlushJobInfo& info) override {
    flushed_entries += info.table_properties.num_entries;
  }
  void OnCompactionCompleted(DB*, const CompactionJobInfo& info) override {
    compactions += info.status.ok() && !info.output_files.empty() ? 1 : 0;
  }

  std::map<std::string, uint64_t> live() {
    const std::lock_guard lock(mutex_);
    return live_;
  }

  std::atomic<uint64_t> flushed_entries{0};
  std::atomic<uint64_t> compactions{0};

 private:
  std::mutex mutex_;
  std::map<std::string, uint64_t> live_;
};

TEST_F(OperationsTest, ListenersSeeEveryTableComeAndGo) {
  const auto ledger = std::make_shared<TableLedger>();
  options_.listeners.push_back(ledger);
  OpenAndFillAllTiers();
  Flush();
  std::map<std::string, uint64_t> live;
  for (const LiveFileMetaData& file : LiveFiles()) {
    live[path_ + file.name] = file.size;
  }
  EXPECT_TRUE(Eventually([&] { return ledger->live() == live; }));
  EXPECT_GE(ledger->flushed_entries, model_.size());
  EXPECT_GE(ledger->compactions, Stat("column_compactions"));
}

TEST_F(OperationsTest, RateLimiterSeesCellsAndRemoteTables) {
  options_.rate_limiter.reset(NewGenericRateLimiter(int64_t{1} << 32));
  options_.disable_auto_compactions = true;
  Open(OnNvm(Remote()));
  FillRandom(500, 4000);
  Flush();
  RateLimiter& limiter = *options_.rate_limiter;
  EXPECT_GE(limiter.GetTotalBytesThrough(), Stat("l0_bytes"));
  const int64_t flushed = limiter.GetTotalBytesThrough();
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  EXPECT_GT(Stat("remote_files"), 0U);
  EXPECT_GE(limiter.GetTotalBytesThrough() - flushed, 500 * 4000);
}

TEST_F(OperationsTest, EncryptedEnvLeavesNoPlainTextInAnyTier) {
  std::shared_ptr<EncryptionProvider> provider;
  ASSERT_OK(EncryptionProvider::CreateFromString(ConfigOptions(), "CTR://test",
                                                 &provider));
  const std::unique_ptr<Env> encrypted(NewEncryptedEnv(base_env_, provider));
  base_env_ = options_.env = encrypted.get();
  OpenAndFillAllTiers();
  ExpectModel();
  for (const std::string& dir : {path_, nvm_.path(), server_.options().dir}) {
    for (const auto& [file, size] : FilesBelow(dir)) {
      // Stock does not encrypt its LOG either.
      EXPECT_TRUE(ReadFile(file).find("user0000") == std::string::npos ||
                  file == path_ + "/LOG")
          << file;
    }
  }
  ASSERT_OK(NewCheckpoint()->CreateCheckpoint(disk_ / "checkpoint"));
  ASSERT_OK(TryOpen());
  ExpectModel();
  Close();
  ASSERT_EQ(RunCommand(SHALE_BIN "/shale drain " + path_), 0);
  ExpectModelAt(path_);
  ExpectModelAt(disk_ / "checkpoint");
}

TEST_F(OperationsTest, SetOptionsTakesEffect) {
  OpenAndFillAllTiers();
  ASSERT_OK(db_->SetOptions({{"disable_auto_compactions", "true"},
                             {"write_buffer_size", "1048576"},
                             {"compression", "kZSTD"}}));
  ASSERT_OK(db_->SetDBOptions({{"max_background_jobs", "2"}}));
  Settle();
  const uint64_t compactions = Stat("column_compactions");
  const uint64_t rows = Stat("rows");
  FillRandom(1500, 4000);
  Settle();
  EXPECT_EQ(Stat("column_compactions"), compactions);
  EXPECT_LE(Stat("rows"), rows + 8);
  EXPECT_GT(Stat("spilled_files"), 0U);

  ASSERT_OK(db_->SetOptions({{"disable_auto_compactions", "false"}}));
  Settle();
  EXPECT_GT(Stat("column_compactions"), compactions);
  EXPECT_LE(Stat("l0_bytes"), 4 * kMiB);
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  TablePropertiesCollection tables;
  ASSERT_OK(db_->GetPropertiesOfAllTables(&tables));
  EXPECT_EQ(tables.begin()->second->compression_name, "ZSTD");
  ExpectModel();
}

TEST_F(OperationsTest, RepairRebuildsALostManifest) {
  OpenAndFillAllTiers();
  Close();
  for (const auto& [file, size] : FilesBelow(path_)) {
    if (file.find("/MANIFEST-") != std::string::npos) {
      fs::remove(file);
    }
  }
  ASSERT_OK(RepairDB(path_, options_));
  ASSERT_OK(TryOpen());
  ExpectModel();
  EXPECT_GT(Stat("remote_one_sided_reads") + Stat("remote_rpc_reads"), 0U);
}

TEST_F(OperationsTest, RepairThatLosesTheServerMustBeRunAgain) {
  class KillsAtTheFirstTable : public FileSystemWrapper {
   public:
    explicit KillsAtTheFirstTable(remote::TestServer* server)
        : FileSystemWrapper(FileSystem::Default()), server_(server) {}
    const char* Name() const override { return "KillsAtTheFirstTable"; }
    IOStatus GetFileSize(const std::string& path, const IOOptions& options,
                         uint64_t* size, IODebugContext* dbg) override {
      if (Slice(path).ends_with(".sst")) {
        server_->Kill();
      }
      return target()->GetFileSize(path, options, size, dbg);
    }

   private:
    remote::TestServer* const server_;
  };
  MoveToTmpfs(&server_);
  OpenAndFill(kShortTimeout);
  Close();
  const auto env =
      NewCompositeEnv(std::make_shared<KillsAtTheFirstTable>(&server_));
  Options unlucky = options_;
  unlucky.env = env.get();
  EXPECT_TRUE(FailsWith(RepairDB(path_, unlucky), {"run it again"}));
  ASSERT_OK(server_.Start());
  EXPECT_TRUE(FailsWith(TryOpen(), {"unfinished repair"}));
  ASSERT_OK(RepairDB(path_, options_));
  ExpectModelAt(path_);
}

// facebook/rocksdb pull requests 8929 and 9352: tools lose the custom Env.
TEST_F(OperationsTest, LdbAndSstDumpReachEveryTier) {
  OpenAndFillAllTiers();
  std::map<int, std::string> table_of_level;
  for (const LiveFileMetaData& file : LiveFiles()) {
    table_of_level[file.level] = path_ + file.name;
  }
  Close();
  const auto run = [](const std::string& command) {
    std::string output;
    EXPECT_EQ(RunCommand(SHALE_BIN "/" + command, &output), 0)
        << command << "\n"
        << output;
    return output;
  };
  const auto expect_in = [](const std::string& text, const std::string& part) {
    EXPECT_NE(text.find(part), std::string::npos) << text.substr(0, 2000);
  };
  const std::string ldb = "ldb --db=" + path_ + " ";
  ASSERT_EQ(table_of_level.size(), 3U);
  for (const auto& [level, table] : table_of_level) {
    expect_in(run("sst_dump --command=scan --read_num=1 --file=" + table),
              "'user0000");
    expect_in(run("sst_dump --show_properties --file=" + table), "# entries");
    expect_in(run("ldb dump --hex --path=" + table), "Table Properties");
  }
  const std::string keys = "Keys in range: " + std::to_string(model_.size());
  expect_in(run(ldb + "dump --count_only"), keys);
  expect_in(run(ldb + "list_live_files_metadata"), table_of_level[2]);
  expect_in(run(ldb + "checkconsistency"), "OK");
  {
    // Upstream's command never deletes its Checkpoint object.
    const ScopedVariable leaks("LSAN_OPTIONS", "detect_leaks=0");
    run(ldb + "checkpoint --checkpoint_dir=" + disk_ / "checkpoint");
  }
  run(ldb + "backup --backup_dir=" + disk_ / "backups");
  run("ldb --db=" + disk_ / "restored restore --backup_dir=" +
      disk_ / "backups");
  run(ldb + "compact");
  for (const char* db : {"db", "checkpoint", "restored"}) {
    ExpectModelAt(disk_ / db);
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
