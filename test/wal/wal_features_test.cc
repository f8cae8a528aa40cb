// RocksDB's own options for the WAL, and its readers, on a mapped one.

#include <atomic>
#include <csignal>
#include <thread>

#include "rocksdb/convenience.h"
#include "rocksdb/env_encryption.h"
#include "rocksdb/transaction_log.h"
#include "rocksdb/utilities/backup_engine.h"
#include "rocksdb/utilities/checkpoint.h"
#include "rocksdb/utilities/transaction_db.h"
#include "shale/test/wal/wal_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

TEST_F(WalTest, ListenersStillSeeEachAppend) {
  struct Counter : EventListener {
    bool ShouldBeNotifiedOnFileIO() override { return true; }
    void OnFileWriteFinish(const FileOperationInfo& info) override {
      appends += Slice(info.path).ends_with(".log") ? 1 : 0;
    }
    std::atomic<int> appends{0};
  };
  const auto counter = std::make_shared<Counter>();
  options_.listeners.push_back(counter);
  Open(OnNvm());
  const int before = counter->appends;
  PutSome(10);
  EXPECT_EQ(counter->appends - before, 10);
  EXPECT_EQ(Stat("mapped_wals"), 1U);
}

TEST_F(WalTest, UpdatesAreTailedAndArchived) {
  options_.WAL_ttl_seconds = 1000;
  Open(OnNvm());
  PutSome(1);
  std::unique_ptr<TransactionLogIterator> updates;
  ASSERT_OK(db_->GetUpdatesSince(1, &updates));
  for (uint64_t sequence = 1; sequence < 100; ++sequence) {
    ASSERT_TRUE(updates->Valid());
    ASSERT_EQ(updates->GetBatch().sequence, sequence);
    updates->Next();
    ASSERT_FALSE(updates->Valid());
    PutSome(1);
    updates->Next();
  }
  const uint64_t length = LogLength();
  Flush();
  Settle();
  EXPECT_EQ(Stat("mapped_wals"), 2U);
  const auto archive = FilesBelow(path_ + "/archive");
  ASSERT_EQ(archive.size(), 1U);
  EXPECT_EQ(archive.begin()->second, length);
}

// The other process of the next test.
TEST_F(WalTest, DISABLED_WriteInOrderAndDie) {
  fs::remove(disk_.path());
  fs::remove(nvm_.path());
  path_ = std::getenv("SHALE_TEST_DB");  // NOLINT(concurrency-mt-unsafe)
  options_.write_buffer_size = 16 * kMiB;
  ASSERT_OK(TryOpen());
  for (uint64_t i = 0; i < 4000; ++i) {
    Put(Key(i), Value(i, 1000));
    if (i % 400 == 0) {  // The secondary sees at least ten lengths.
      ASSERT_TRUE(Eventually([&] { return fs::exists(path_ + "." + Key(i)); }));
    }
  }
  raise(SIGKILL);
}

TEST_F(WalTest, SecondaryTailsAnotherProcessUntilItIsKilled) {
  options_.write_buffer_size = 16 * kMiB;
  Open(OnNvm());
  Close();
  DB* db = nullptr;
  ASSERT_OK(DB::OpenAsSecondary(options_, path_, disk_ / "second", &db));
  const std::unique_ptr<DB> secondary(db);
  std::atomic<bool> dead{false};
  std::thread writer([&] {
    RunCommand("SHALE_TEST_DB=" + path_ + " " +
               fs::read_symlink("/proc/self/exe").native() +
               " --gtest_also_run_disabled_tests --gtest_filter=*AndDie");
    dead = true;
  });
  for (bool last = false; !last; std::this_thread::yield()) {
    last = dead;
    const Status s = db->TryCatchUpWithPrimary();
    // While the primary opens, its MANIFEST is being replaced.
    EXPECT_TRUE(s.ok() || model_.empty()) << s.ToString();
    std::string value;
    for (uint64_t i = model_.size();
         db->Get(ReadOptions(), Key(i), &value).ok(); ++i) {
      model_[Key(i)] = Value(i, 1000);
      if (i % 400 == 0) {
        WriteFile(path_ + "." + Key(i), "seen");
      }
    }
  }
  writer.join();
  EXPECT_EQ(model_.size(), 4000U);
  EXPECT_GT(fs::file_size(NewestWal()), LogLength());
  ExpectModel(db);
  options_.wal_recovery_mode = WALRecoveryMode::kAbsoluteConsistency;
  ExpectModelAt(AsStockSeesIt());
  ExpectModelAt(path_);
}

TEST_F(WalTest, TrackedWalThatLostItsEndIsNoticed) {
  options_.track_and_verify_wals_in_manifest = true;
  options_.max_write_buffer_number = 4;
  options_.min_write_buffer_number_to_merge = 3;
  options_.avoid_flush_during_recovery = true;
  Open(OnNvm());
  const std::string first = NewestWal();
  PutSome(300);
  ASSERT_NE(NewestWal(), first);
  ASSERT_OK(db_->SyncWAL());
  Kill();
  const std::string end = WalEndPath(fs::read_symlink(first));
  const std::string page = ReadFile(end);
  Overwrite(end, kCacheLine, std::string(kPageSize - kCacheLine, '\0'));
  EXPECT_TRUE(FailsWith(TryOpen(), {"Size mismatch"}));
  Overwrite(end, 0, page);
  ASSERT_OK(TryOpen());
  PutSome(5);
  Kill();
  ExpectModelAt(path_);
}

TEST_F(WalTest, ManualFlushCompressionAndStocksRecyclingWork) {
  options_.manual_wal_flush = true;
  for (const bool compress : {true, false}) {
    options_.wal_compression = compress ? kZSTD : kNoCompression;
    options_.recycle_log_file_num = compress ? 0 : 1;
    Open(OnNvm());
    for (int round = 0; round < 5; ++round) {
      PutSome(100);
      Flush();
      Settle();
    }
    EXPECT_GT(Stat("recycled_wals"), 0U);
    PutSome(50);
    EXPECT_EQ(LogLength(), 0U);
    ASSERT_OK(db_->FlushWAL(true));
    ASSERT_OK(db_->Put(WriteOptions(), "not flushed", "so lost"));
    Kill();
    ExpectModelAt(AsStockSeesIt());
    ExpectModelAt(path_);
  }
}

TEST_F(WalTest, PreparedTransactionOutlivesFlushesAndAKill) {
  const ScopedVariable settings("SHALE_OPTIONS", OnNvm());
  TransactionDB* db = nullptr;
  ASSERT_OK(TransactionDB::Open(options_, {}, path_, &db));
  db_.reset(db);
  std::unique_ptr<Transaction> transaction(db->BeginTransaction({}));
  for (int round = 0; round < 5; ++round) {
    if (round == 3) {
      ASSERT_OK(transaction->SetName("prepared"));
      ASSERT_OK(transaction->Put("two", "phases"));
      ASSERT_OK(transaction->Prepare());
    }
    PutSome(100);
    Flush();
    Settle();
  }
  EXPECT_GT(Stat("recycled_wals"), 0U);
  Kill([&] {
    transaction.reset();
    db_.reset();
  });
  ASSERT_OK(TransactionDB::Open(options_, {}, path_, &db));
  db_.reset(db);
  transaction.reset(db->GetTransactionByName("prepared"));
  ASSERT_NE(transaction, nullptr);
  ASSERT_OK(transaction->Commit());
  model_["two"] = "phases";
  ExpectModel();
}

TEST_F(WalTest, CopiesHoldTheLogAndNoZeros) {
  OpenOnRecycledWal();
  PutSome(5);
  const uint64_t length = LogLength();
  Checkpoint* checkpoint = nullptr;
  ASSERT_OK(Checkpoint::Create(db_.get(), &checkpoint));
  const std::unique_ptr<Checkpoint> checkpoint_owner(checkpoint);
  ASSERT_OK(checkpoint->CreateCheckpoint(disk_ / "point", ~uint64_t{0}));
  BackupEngine* backups = nullptr;
  ASSERT_OK(BackupEngine::Open(BackupEngineOptions(disk_ / "backups"),
                               Env::Default(), &backups));
  const std::unique_ptr<BackupEngine> backups_owner(backups);
  ASSERT_OK(backups->CreateNewBackup(db_.get()));
  ASSERT_OK(backups->RestoreDBFromLatestBackup(disk_ / "back", disk_ / "back"));
  Kill();
  options_.avoid_flush_during_recovery = true;
  Open("");
  Close();
  for (const std::string& copy : {disk_ / "point", disk_ / "back", path_}) {
    EXPECT_EQ(BytesBelow(copy, ".log"), length);
    ExpectModelAt(copy);
  }
}

TEST_F(WalTest, EncryptedWalGetsOrdinaryWrites) {
  std::shared_ptr<EncryptionProvider> provider;
  ASSERT_OK(EncryptionProvider::CreateFromString({}, "CTR://test", &provider));
  const std::unique_ptr<Env> encrypted(
      NewEncryptedEnv(Env::Default(), provider));
  options_.env = base_env_ = encrypted.get();
  options_.wal_recovery_mode = WALRecoveryMode::kAbsoluteConsistency;
  Open(OnNvm());
  PutSome(600);
  Settle();
  EXPECT_EQ(Stat("mapped_wals"), 1U) << "only the first, until its prefix";
  EXPECT_GT(Stat("nvm_wal_bytes"), 0U);
  Kill();
  ExpectModelAt(AsStockSeesIt());
  ExpectModelAt(path_);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
