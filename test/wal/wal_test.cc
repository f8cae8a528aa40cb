// The mapped WAL: what it costs, and what a crash leaves of it.

#include <sys/stat.h>

#include <thread>

#include "shale/test/wal/system_calls.h"
#include "shale/test/wal/wal_fixture.h"
#include "shale/wal/short_crc.h"
#include "test_util/sync_point.h"
#include "util/random.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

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
