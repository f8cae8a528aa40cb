// The mapped WAL: what it costs, what a crash leaves of it, and who reads it.

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "rocksdb/convenience.h"
#include "rocksdb/env_encryption.h"
#include "rocksdb/transaction_log.h"
#include "rocksdb/utilities/backup_engine.h"
#include "rocksdb/utilities/checkpoint.h"
#include "rocksdb/utilities/transaction_db.h"
#include "shale/test/harness.h"
#include "shale/test/wal/system_calls.h"
#include "shale/wal/end.h"
#include "shale/wal/short_crc.h"
#include "test_util/sync_point.h"
#include "util/random.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class WalTest : public DbTest {
 protected:
  // The next writes go to a WAL that has held records of the same size, for
  // keys that were deleted since.
  void OpenOnRecycledWal() {
    Open(OnNvm());
    for (int round = 0; round < 3; ++round) {
      for (uint64_t i = 0; i < 150; ++i) {
        ASSERT_OK(db_->Put(WriteOptions(), Key(i), Value(i, 1000)));
      }
      ASSERT_OK(db_->DeleteRange(WriteOptions(), db_->DefaultColumnFamily(),
                                 Key(0), Key(150)));
      Flush();
      Settle();
    }
    ASSERT_EQ(Stat("recycled_wals"), 2U);
  }

  void PutSome(size_t count) {
    Fill(count, 1000, [&] { return 1000 + writes_; });
  }

  std::string NewestWal() const {
    std::string newest;
    for (const auto& entry : fs::directory_iterator(path_)) {
      if (entry.path().extension() == ".log") {
        newest = std::max(newest, entry.path().native());
      }
    }
    return newest;
  }

  uint64_t LogLength() const {
    uint64_t size = 0;
    EXPECT_OK(Env::Default()->GetFileSize(NewestWal(), &size));
    return size;
  }

  // Leaves the files as a kill would, if no background work is under way.
  void Kill(const std::function<void()>& close = nullptr) {
    const std::string saved = disk_ / "saved";
    fs::create_directory(saved);
    Run("cp -a " + path_ + " " + saved + "/db");
    Run("cp -a " + nvm_.path() + " " + saved + "/nvm");
    close ? close() : Close();
    Run("rm -r " + path_ + "/* " + nvm_.path() + "/*");
    Run("cp -a " + saved + "/db/* " + path_);
    Run("cp -a " + saved + "/nvm/* " + nvm_.path());
    fs::remove_all(saved);
  }

  // What the links lead to, as plain files: only stock's code reads those.
  std::string AsStockSeesIt() const {
    std::string copy = disk_ / "stock";
    fs::remove_all(copy);
    Run("cp -rL " + path_ + " " + copy);
    fs::remove(copy + "/SHALE");
    return copy;
  }

  static void Run(const std::string& command) {
    std::string output;
    EXPECT_EQ(RunCommand(command, &output), 0) << output;
  }

  static void Overwrite(const std::string& path, uint64_t offset,
                        const std::string& bytes) {
    Descriptor fd;
    ASSERT_OK(OpenFile(path, O_WRONLY, &fd));
    ASSERT_OK(WriteAt(fd, path, offset, bytes));
  }

  std::string EndPage() const {
    return WalEndPath(fs::read_symlink(NewestWal()));
  }
};

class WalModeTest : public WalTest,
                    public testing::WithParamInterface<WALRecoveryMode> {
 protected:
  WalModeTest() { options_.wal_recovery_mode = GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(
    EachRecoveryMode, WalModeTest,
    testing::Values(WALRecoveryMode::kTolerateCorruptedTailRecords,
                    WALRecoveryMode::kAbsoluteConsistency,
                    WALRecoveryMode::kPointInTimeRecovery,
                    WALRecoveryMode::kSkipAnyCorruptedRecords));

TEST_P(WalModeTest, OldRecordsAreNeverReplayed) {
  OpenOnRecycledWal();
  PutSome(3);
  Kill();
  ASSERT_GT(fs::file_size(NewestWal()), 150'000U);
  ExpectModelAt(AsStockSeesIt());
  ExpectModelAt(path_);
}

// The commit arrived, and a word of its bytes and the published length did not.
TEST_P(WalModeTest, TornAppendIsNotThere) {
  OpenOnRecycledWal();
  PutSome(40);
  const uint64_t length = LogLength();
  ASSERT_OK(db_->Put(WriteOptions(), "torn", Value(1, 70'000)));
  Kill();
  Overwrite(EndPage(), kCacheLine, std::string(16, '\0'));
  EXPECT_GT(LogLength(), length + 70'000);
  Overwrite(NewestWal(), length + 40'000, std::string(8, '\0'));
  EXPECT_EQ(LogLength(), length);
  ExpectModelAt(path_);
}

// Damage gets the verdict that stock gives to a WAL with no zeros after it.
TEST_P(WalModeTest, DamageIsJudgedAsStockJudgesIt) {
  for (const bool cut : {false, true}) {
    model_.clear();
    OpenOnRecycledWal();
    PutSome(40);
    ASSERT_OK(db_->Put(WriteOptions(), "damaged", Value(1, 1000)));
    Kill();
    const uint64_t length = LogLength();
    if (cut) {
      fs::resize_file(NewestWal(), length - 10);
    } else {
      Overwrite(NewestWal(), length - 10, "damage");
    }
    const std::string stock = AsStockSeesIt();
    fs::resize_file(stock + "/" + BaseName(NewestWal()), LogLength());
    DB* db = nullptr;
    const Status expected = DB::Open(options_, stock, &db);
    delete db;
    const bool strict =
        GetParam() == WALRecoveryMode::kAbsoluteConsistency ||
        (!cut && GetParam() == WALRecoveryMode::kTolerateCorruptedTailRecords);
    EXPECT_EQ(expected.IsCorruption(), strict);
    EXPECT_EQ(TryOpen().code(), expected.code());
    if (db_ != nullptr) {
      ExpectModel();
    }
    Close();
    ASSERT_OK(DestroyDB(path_, options_));
  }
}

#ifndef NDEBUG
TEST_F(WalTest, ShortcutWritesTheBytesThatStockDoes) {
  std::atomic<size_t> shortcuts{0};
  SyncPoint& points = *SyncPoint::GetInstance();
  points.SetCallBack("shale::AddWalRecord", [&](void*) { ++shortcuts; });
  points.EnableProcessing();
  options_.write_buffer_size = 64 * kMiB;
  // These end at each distance from the end of a block, or span several.
  std::vector<size_t> sizes;
  for (size_t size = 32'720; size < 32'750; ++size) {
    sizes.insert(sizes.end(), {size, 0});
  }
  // These start and end all over a cache line, with and without a second copy.
  for (size_t size = 0; size < 1200; size += 7) {
    sizes.push_back(size);
  }
  sizes.insert(sizes.end(), {65'000, 5, 200'000, 150'000, 4'000'000, 1});
  const auto log_with = [&](const std::string& name, const std::string& with) {
    path_ = disk_ / name;
    Open(with);
    WriteOptions synced;
    synced.sync = true;
    for (const size_t size : sizes) {
      // Fills the block, unless it is fresh.
      const size_t left = 32'768 - LogLength() % 32'768;
      if (size > 32'000 && left > 200 && left < 32'768) {
        EXPECT_OK(db_->Put(synced, "", std::string(left - 24, 'f')));
      }
      EXPECT_OK(db_->Put(synced, "k", std::string(size, 'v')));
    }
    return ReadFile(NewestWal()).substr(0, LogLength());
  };
  const std::string stock = log_with("stock", ";");
  EXPECT_EQ(shortcuts, 0U);
  EXPECT_TRUE(log_with("ours", OnNvm()) == stock);
  EXPECT_GE(shortcuts, sizes.size() - 2);
  points.DisableProcessing();
  points.ClearAllCallBacks();
}
#endif

TEST(ShortCrcTest, EqualsStocksAtEachLengthAndAlignment) {
  const std::string bytes = Random(1).RandomBinaryString(600);
  for (size_t start = 0; start < 8; ++start) {
    for (size_t size = 0; start + size <= bytes.size(); ++size) {
      const auto seed = static_cast<uint32_t>(size * 0x9e3779b9);
      ASSERT_EQ(ExtendShortCrc(seed, bytes.data() + start, size),
                crc32c::Extend(seed, bytes.data() + start, size));
    }
  }
}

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

TEST_F(WalTest, SyncedPutMakesNoSystemCall) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer makes calls of its own";
#endif
  constexpr uint64_t kPuts = 2000;
  WriteOptions synced;
  synced.sync = true;
  const auto put = [&](uint64_t count) {
    for (uint64_t i = 0; i < count; ++i) {
      ASSERT_OK(db_->Put(synced, Key(i), Value(i, 200)));
    }
  };
  options_.write_buffer_size = 2 * kMiB;
  Open(OnNvm());
  for (int round = 0; round < 2; ++round) {
    put(kPuts + 1);
    Flush();
    Settle();
  }
  EXPECT_EQ(Stat("recycled_wals"), 1U);
  put(1);  // The first sync of a WAL is its link's too.
  const auto mapped = CountSystemCalls([&] { put(kPuts); });
  if (!mapped) {
    GTEST_SKIP() << "no seccomp listener";
  }
  Open(OnNvm("nvm_wal=false"));
  const auto plain = CountSystemCalls([&] { put(100); });
  ASSERT_TRUE(plain);
  EXPECT_EQ(mapped->other, std::vector<int>());
  EXPECT_LT(mapped->incidental, kPuts / 10);
  EXPECT_GE(plain->other.size(), 200U);
}

TEST_F(WalTest, SizesAreTheLogsAndAClosedDbHasOrdinaryFiles) {
  OpenOnRecycledWal();
  EXPECT_EQ(LogLength(), 0U);
  PutSome(5);
  std::unique_ptr<WalFile> current;
  ASSERT_OK(db_->GetCurrentWalFile(&current));
  const uint64_t length = 5 * (7 + 12 + 1 + 1 + 16 + 2 + 1000);
  EXPECT_EQ(current->SizeFileBytes(), length);
  std::string bytes;
  ASSERT_OK(ReadFileToString(Env::Default(), NewestWal(), &bytes));
  EXPECT_EQ(bytes.size(), length);
  Close();
  EXPECT_EQ(ReadFile(NewestWal()), bytes);
  EXPECT_EQ(FilesBelow(nvm_.path(), ".log").size(), 1U);
  EXPECT_TRUE(FilesBelow(nvm_.path(), ".end").empty());
}

TEST_F(WalTest, NewerOrDamagedEndIsRefused) {
  Open(OnNvm());
  PutSome(5);
  Kill();
  Overwrite(EndPage(), 8, "\2");
  EXPECT_TRUE(FailsWith(TryOpen(), {"format version 2", "newer Shale"}));
  Overwrite(EndPage(), 0, "?");
  EXPECT_TRUE(FailsWith(TryOpen(), {EndPage(), "damaged"}));
  fs::remove(EndPage());
  ExpectModelAt(path_);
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

TEST_F(WalTest, WalOutgrowsItsMappingAndThenItsLimit) {
  Open(OnNvm("nvm_dir_limit=6M"));
  WriteBatch nothing;
  ASSERT_OK(nothing.PutLogData(Value(0, 100'000)));
  for (int i = 0; i < 70; ++i) {
    ASSERT_OK(db_->Write(WriteOptions(), &nothing));
    PutSome(1);
    ASSERT_EQ(Stat("spilled_files"), LogLength() > 6 * kMiB ? 1U : 0U);
  }
  EXPECT_EQ(Stat("nvm_bytes"), 0U);
  EXPECT_TRUE(FilesBelow(nvm_.path(), ".end").empty());
  options_.wal_recovery_mode = WALRecoveryMode::kAbsoluteConsistency;
  ASSERT_OK(TryOpen());
  ExpectModel();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
