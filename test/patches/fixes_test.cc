// Bugs of RocksDB 9.10.0 that patches/fix-*.patch mend. Unless a test gives
// settings, its DB has none.

#include <atomic>
#include <future>
#include <thread>
#include <utility>

#include "db/column_family.h"
#include "db/db_impl/db_impl.h"
#include "db/version_set.h"
#include "rocksdb/listener.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/snapshot.h"
#include "rocksdb/utilities/checkpoint.h"
#include "rocksdb/utilities/transaction_db.h"
#include "shale/test/harness.h"
#include "shale/test/patches/sync_points.h"
#include "utilities/merge_operators.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class FixesTest : public DbTest {
 protected:
  std::vector<SstFileMetaData> FilesAt(int level) {
    ColumnFamilyMetaData family;
    db_->GetColumnFamilyMetaData(&family);
    return family.levels[level].files;
  }
};

// A compaction's Version is installed before its SuperVersion, and an ingestion
// can take the DB mutex in between.
TEST_F(FixesTest, IngestionSeesAVersionThatIsJustInstalled) {
  ASSERT_OK(TryOpen());
  Put("key", "old");
  Flush();
  auto* const impl = static_cast<DBImpl*>(db_.get());
  VersionSet& versions = *impl->GetVersionSet();
  ColumnFamilyData* const cfd = versions.GetColumnFamilySet()->GetDefault();
  {
    const InstrumentedMutexLock lock(impl->mutex());
    FileMetaData file = *cfd->current()->storage_info()->LevelFiles(0)[0];
    file.refs = 0;
    file.table_reader_handle = nullptr;
    file.fd.table_reader = nullptr;
    VersionEdit move;
    move.DeleteFile(0, file.fd.GetNumber());
    move.AddFile(options_.num_levels - 1, file);
    ASSERT_OK(versions.LogAndApply(
        cfd, *cfd->GetLatestMutableCFOptions(), ReadOptions(), WriteOptions(),
        &move, impl->mutex(), /*dir_contains_current_file=*/nullptr));
  }
  SstFileWriter writer(EnvOptions(), options_);
  ASSERT_OK(writer.Open(disk_ / "new.sst"));
  ASSERT_OK(writer.Put("key", model_["key"] = "new"));
  ASSERT_OK(writer.Finish());
  ASSERT_OK(db_->IngestExternalFile({disk_ / "new.sst"}, {}));
  ExpectModel();
}

TEST_F(FixesTest, RoundRobinMovesAllVersionsOfAKeyTogether) {
  constexpr int kKeys = 8;
  options_.compaction_pri = kRoundRobin;
  options_.level_compaction_dynamic_level_bytes = false;
  options_.disable_auto_compactions = true;
  options_.target_file_size_base = 4 * kKiB;
  options_.max_compaction_bytes = kMiB;
  ASSERT_OK(TryOpen());
  // Two entries fill a file and only the first key has one version, so each
  // file ends with the key that starts the next.
  for (int i = 1; i < kKeys; ++i) {
    Put(Key(i), Value(i, 5000, 1));
  }
  Flush();
  const ManagedSnapshot snapshot(db_.get());
  for (int i = 0; i < kKeys; ++i) {
    Put(Key(i), Value(i, 5000, 2));
  }
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  const std::vector<SstFileMetaData> files = FilesAt(1);
  ASSERT_EQ(files.size(), size_t{kKeys});
  uint64_t bytes = files[0].size;
  for (size_t i = 1; i < files.size(); ++i) {
    ASSERT_EQ(files[i].smallestkey, files[i - 1].largestkey);
    bytes += files[i].size;
  }

  // The level is too large by more than one file, and by less than two.
  const uint64_t target = bytes - files[0].size * 3 / 2;
  ASSERT_OK(
      db_->SetOptions({{"max_bytes_for_level_base", std::to_string(target)},
                       {"disable_auto_compactions", "false"}}));
  Settle();
  EXPECT_EQ(FilesAt(1).size(), 0U);
  ExpectModel();
}

// Runs `action` in the job that writes the next table.
struct DuringNextTable : EventListener {
  void OnTableFileCreated(const TableFileCreationInfo&) override {
    if (action) {
      std::exchange(action, nullptr)();
    }
  }
  std::function<void()> action;
};

TEST_F(FixesTest, SetOptionsOutlastsTheJobThatWasRunning) {
  const auto listener = std::make_shared<DuringNextTable>();
  options_.listeners.push_back(listener);
  ASSERT_OK(TryOpen());
  const auto change_during = [&](size_t prefix,
                                 const std::function<void()>& job) {
    listener->action = [&] {
      EXPECT_OK(db_->SetOptions(
          {{"prefix_extractor", "fixed:" + std::to_string(prefix)},
           {"max_bytes_for_level_base", std::to_string(prefix * kMiB)}}));
    };
    job();
    ReadOptions read;
    read.prefix_same_as_start = true;
    const std::unique_ptr<Iterator> it(db_->NewIterator(read));
    size_t keys = 0;
    for (it->Seek("aa"); it->Valid(); it->Next()) {
      ++keys;
    }
    EXPECT_EQ(keys, 3 - prefix);
    // The levels' targets come from the Version's own copy.
    Version* version =
        static_cast<ColumnFamilyHandleImpl*>(db_->DefaultColumnFamily())
            ->cfd()
            ->current();
    EXPECT_EQ(version->GetMutableCFOptions().max_bytes_for_level_base,
              prefix * kMiB);
  };
  for (const char* key : {"aa", "ab", "bb"}) {
    Put(key, "value");
  }
  change_during(2, [&] { Flush(); });
  Put("ab", "newer");
  Flush();
  change_during(1, [&] {
    EXPECT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  });
}

struct ShiftedClock : EnvWrapper {
  ShiftedClock() : EnvWrapper(Env::Default()) {}
  Status GetCurrentTime(int64_t* now) override {
    Status s = target()->GetCurrentTime(now);
    *now += shift;
    return s;
  }
  std::atomic<int64_t> shift = 0;
};

TEST_F(FixesTest, ArchivedWalsExpireByAgeWhenTheClockStepsBack) {
  constexpr int64_t kHour = 3600;
  ShiftedClock clock;
  base_env_ = &clock;
  options_.WAL_ttl_seconds = kHour;
  // A compaction's purge could come first, and leave the flush's none to do.
  options_.disable_auto_compactions = true;
  const auto archived_after_a_flush = [&](int64_t shift) {
    clock.shift = shift;
    Put("key", "value");
    Flush();
    Settle();
    return FilesBelow(path_ + "/archive").size();
  };
  clock.shift = -kHour;
  ASSERT_OK(TryOpen());
  EXPECT_EQ(archived_after_a_flush(-kHour / 2), 1U);
  EXPECT_EQ(archived_after_a_flush(kHour / 2), 2U);
  EXPECT_EQ(archived_after_a_flush(10 * kHour), 0U);
  // Purges do not wait for the clock to be where it was.
  EXPECT_EQ(archived_after_a_flush(2 * kHour), 0U);
  Close();
}

// Two milliseconds pass between any two readings. It starts over after many,
// which lets a loop that waits for it end.
struct HastyClock : EnvWrapper {
  static constexpr uint64_t kMany = 10'000;
  HastyClock() : EnvWrapper(Env::Default()) {}
  uint64_t NowMicros() override {
    return std::this_thread::get_id() == owner
               ? start + readings++ % kMany * 2000
               : target()->NowMicros();
  }
  const std::thread::id owner = std::this_thread::get_id();
  const uint64_t start = target()->NowMicros();
  uint64_t readings = 0;
};

TEST_F(FixesTest, TransactionAtTheLockLimitGivesUpAtItsDeadline) {
  HastyClock clock;
  options_.env = &clock;
  TransactionDBOptions limits;
  limits.max_num_locks = 1;
  limits.transaction_lock_timeout = 1;
  TransactionDB* opened = nullptr;
  ASSERT_OK(TransactionDB::Open(options_, limits, path_, &opened));
  const std::unique_ptr<TransactionDB> db(opened);
  const std::unique_ptr<Transaction> transaction(
      db->BeginTransaction(WriteOptions()));
  ASSERT_OK(transaction->Put("first", "value"));
  clock.readings = 0;
  const Status s = transaction->Put("second", "value");
  EXPECT_TRUE(s.IsBusy() && s.subcode() == Status::kLockLimit) << s.ToString();
  EXPECT_LT(clock.readings, 10U);
  EXPECT_OK(transaction->Commit());
}

#ifndef NDEBUG
TEST_F(FixesTest, ExportHasAFlushThatAnotherThreadCommitted) {
  options_.max_background_flushes = 3;
  ASSERT_OK(TryOpen());
  std::vector<ColumnFamilyHandle*> families;
  ASSERT_OK(db_->CreateColumnFamilies(options_, {"a", "b"}, &families));
  const std::unique_ptr<ColumnFamilyHandle> a(families[0]);
  const std::unique_ptr<ColumnFamilyHandle> b(families[1]);
  families.push_back(db_->DefaultColumnFamily());
  Checkpoint* created = nullptr;
  ASSERT_OK(Checkpoint::Create(db_.get(), &created));
  const std::unique_ptr<Checkpoint> checkpoint(created);

  // The first flush holds the MANIFEST while two more queue, so the second
  // commits the third. The export comes before the third has the mutex back.
  std::atomic<size_t> queued = 0;
  ExportImportFilesMetaData* exported = nullptr;
  SyncPoints points;
  points.At("VersionSet::LogAndApply:BeforeWriterWaiting",
            [&](void*) { ++queued; });
  points.At("VersionSet::LogAndApply:WriteManifest", [&](void*) {
    EXPECT_TRUE(Eventually([&] { return queued == families.size(); }));
  });
  points.At("VersionSet::LogAndApply:WakeUpAndDone", [&](void* mutex) {
    const InstrumentedMutexUnlock unlock(
        static_cast<InstrumentedMutex*>(mutex));
    EXPECT_OK(checkpoint->ExportColumnFamily(families.back(), disk_ / "export",
                                             &exported));
  });
  FlushOptions no_wait;
  no_wait.wait = false;
  for (size_t i = 0; i < families.size(); ++i) {
    EXPECT_OK(db_->Put(WriteOptions(), families[i], "key", "value"));
    EXPECT_OK(db_->Flush(no_wait, families[i]));
    EXPECT_TRUE(Eventually([&] { return queued > i; }));
  }
  Settle();
  const std::unique_ptr<ExportImportFilesMetaData> metadata(exported);
  ASSERT_NE(metadata, nullptr);
  EXPECT_EQ(metadata->files.size(), 1U);
}

TEST_F(FixesTest, AnAtomicFlushThatACompactionCommittedIsReadOnce) {
  options_.atomic_flush = true;
  options_.merge_operator = MergeOperators::CreateStringAppendOperator();
  ASSERT_OK(TryOpen());
  ASSERT_OK(db_->Merge(WriteOptions(), "key", "a"));
  Flush();
  ASSERT_OK(db_->Merge(WriteOptions(), "key", "b"));
  const std::string table = FilesAt(0)[0].name;

  // SetOptions holds the MANIFEST while a compaction and then the flush queue.
  // The Get comes before the flush has the mutex back.
  std::atomic<size_t> queued = 0;
  std::string value;
  SyncPoints points;
  points.At("VersionSet::LogAndApply:BeforeWriterWaiting",
            [&](void*) { ++queued; });
  points.At("VersionSet::LogAndApply:WriteManifest", [&](void*) {
    EXPECT_TRUE(Eventually([&] { return queued >= 3; }));
  });
  points.At("VersionSet::LogAndApply:WakeUpAndDone", [&](void* mutex) {
    const InstrumentedMutexUnlock unlock(
        static_cast<InstrumentedMutex*>(mutex));
    EXPECT_OK(db_->Get(ReadOptions(), "key", &value));
  });
  std::thread holder([&] {
    EXPECT_OK(db_->SetOptions({{"max_write_buffer_number", "3"}}));
  });
  EXPECT_TRUE(Eventually([&] { return queued == 1; }));
  std::thread leader(
      [&] { EXPECT_OK(db_->CompactFiles(CompactionOptions(), {table}, 6)); });
  EXPECT_TRUE(Eventually([&] { return queued == 2; }));
  Flush();
  leader.join();
  holder.join();
  Settle();  // Flush can return before its thread has woken.
  EXPECT_EQ(value, "a,b");
}

TEST_F(FixesTest, AFlushAskedForWhileAnotherSyncsItsWalsIsMade) {
  options_.allow_2pc = true;  // Flushes then sync WALs, as with two families.
  options_.max_write_buffer_number = 6;
  options_.min_write_buffer_number_to_merge = 3;
  ASSERT_OK(TryOpen());
  Put("first", "flush");
  std::atomic<int> flushes = 0;
  SyncPoints points;
  points.At("DBImpl::SyncClosedWals:Start", [&](void*) {
    if (++flushes == 1) {
      EXPECT_OK(db_->Put(WriteOptions(), "second", "flush"));
      FlushOptions later;
      later.wait = false;
      EXPECT_OK(db_->Flush(later));
    }
  });
  Flush();
  Settle();
  EXPECT_EQ(flushes, 2);
  EXPECT_EQ(FilesAt(0).size(), 2U);
}

TEST_F(FixesTest, GetSortedWalFilesWakesWhenAPurgeFindsNothing) {
  ASSERT_OK(TryOpen());
  Put("key", "value");
  // An iterator that is the last to use a SuperVersion looks for dead files.
  std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
  ASSERT_OK(db_->SetOptions({{"max_write_buffer_number", "3"}}));
  VectorWalPtr wals;
  std::future<Status> listed;
  const std::thread::id caller = std::this_thread::get_id();
  {
    SyncPoints points;
    points.At("FindObsoleteFiles::PostMutexUnlock", [&](void*) {
      if (std::this_thread::get_id() != caller) {
        return;
      }
      listed = std::async(std::launch::async,
                          [&] { return db_->GetSortedWalFiles(wals); });
      EXPECT_EQ(listed.wait_for(std::chrono::milliseconds(300)),
                std::future_status::timeout);
    });
    it.reset();
  }
  ASSERT_TRUE(listed.valid());
  EXPECT_EQ(listed.wait_for(std::chrono::seconds(20)),
            std::future_status::ready);
  // This wakes every waiter, so that a failure is no hang.
  EXPECT_OK(db_->SetOptions({{"max_write_buffer_number", "4"}}));
  EXPECT_OK(listed.get());
  EXPECT_EQ(wals.size(), 1U);
}
#endif

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
