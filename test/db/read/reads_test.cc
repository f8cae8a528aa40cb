// Reads of a deep L0 in a running DB.

#include <filesystem>

#include "rocksdb/perf_context.h"
#include "rocksdb/sst_file_writer.h"
#include "rocksdb/statistics.h"
#include "rocksdb/table.h"
#include "shale/test/harness.h"
#include "utilities/merge_operators.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class ReadsTest : public DbTest {
 protected:
  ReadsTest() {
    options_.disable_auto_compactions = true;
    options_.statistics = CreateDBStatistics();
  }

  void AddRows(int rows) {
    for (int i = 0; i < rows; ++i) {
      FillRandom(200, 100);
      Flush();
    }
  }

  // Puts keys in order below L0, where each read of a block goes to the file.
  void FillUncachedSsts(int count, size_t value_size) {
    BlockBasedTableOptions table;
    table.no_block_cache = true;
    options_.table_factory.reset(NewBlockBasedTableFactory(table));
    options_.compression = kNoCompression;
    options_.target_file_size_base = 4 * kMiB;
    Open("l0_size=4M");
    uint64_t key = 0;
    Fill(count, value_size, [&] { return key++; });
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  }

  // The key comparisons that `read` takes.
  static uint64_t Cost(const std::function<void()>& read) {
    SetPerfLevel(PerfLevel::kEnableCount);
    get_perf_context()->Reset();
    read();
    return get_perf_context()->user_key_comparison_count;
  }

  // How many cascades one Seek takes.
  uint64_t HintedSeeks() {
    const uint64_t before = Stat("hinted_searches");
    const std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
    it->Seek(Key(500'000));
    EXPECT_EQ(it->key(), model_.lower_bound(Key(500'000))->first);
    return Stat("hinted_searches") - before;
  }
};

TEST_F(ReadsTest, ScansOfSstsReadAheadSooner) {
  options_.use_direct_reads = true;
  // The larger block is longer than stock's first readahead.
  for (const size_t value_size : {4 * kKiB, 64 * kKiB}) {
    ASSERT_NO_FATAL_FAILURE(FillUncachedSsts(20, value_size));
    for (const auto& [settings, hits] :
         {std::pair("l0_size=4M", 1U), {";", 0U}}) {
      Open(settings);
      options_.statistics->Reset().PermitUncheckedError();
      const std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
      it->SeekToFirst();
      it->Next();
      it->Next();
      EXPECT_EQ(options_.statistics->getTickerCount(PREFETCH_HITS), hits)
          << value_size;
    }
  }
}

TEST_F(ReadsTest, DirectReadsUnderAMatrixTakePooledBuffers) {
  ASSERT_NO_FATAL_FAILURE(FillUncachedSsts(40, 64 * kKiB));
  for (const auto& [settings, direct, pooled] :
       {std::tuple("l0_size=4M", true, true),
        {"l0_size=4M", false, false},
        {";", true, false}}) {
    options_.use_direct_reads = direct;
    Open(settings);
    std::string value;
    ASSERT_OK(db_->Get(ReadOptions(), model_.begin()->first, &value));
    const uint64_t by_get = Stat("pooled_io_buffers");
    EXPECT_EQ(by_get > 0, pooled) << settings;
    for (const bool async_io : {false, true}) {
      const uint64_t before = Stat("pooled_io_buffers");
      ReadOptions read;
      read.async_io = async_io;
      const std::unique_ptr<Iterator> it(db_->NewIterator(read));
      it->SeekToFirst();
      for (const auto& [name, expected] : model_) {
        ASSERT_TRUE(it->Valid());
        ASSERT_EQ(it->value(), expected) << name;
        it->Next();
      }
      ASSERT_OK(it->status());
      EXPECT_EQ(Stat("pooled_io_buffers") > before + 1, pooled) << settings;
    }
  }
}

TEST_F(ReadsTest, With1500CellsReadsTouchOnlyThoseThatMatter) {
  const TempDir quick = TempDir::InMemory();
  path_ = quick / "db";
  options_.max_open_files = 50;
  Open(OnNvm("l0_size=1G"));
  // With compaction off a row is one cell, so each is of one range of keys.
  for (uint64_t row = 0; row < 1500 && !HasFailure(); ++row) {
    Fill(10, 10, [&] { return row % 25 * 40'000 + writes_ * 7919 % 39'989; });
    Flush();
  }
  ASSERT_OK(TryOpen());
  EXPECT_LT(std::distance(fs::directory_iterator("/proc/self/fd"), {}), 50);
  const uint64_t opens = options_.statistics->getTickerCount(NO_FILE_OPENS);
  ExpectModel();

  std::string value;
  const std::string key = model_.begin()->first;
  EXPECT_LT(Cost([&] { EXPECT_OK(db_->Get(ReadOptions(), key, &value)); }),
            20U);
  std::vector<std::string> values;
  EXPECT_LT(Cost([&] {
              for (const Status& s : db_->MultiGet(
                       ReadOptions(), {key, model_.rbegin()->first}, &values)) {
                EXPECT_OK(s);
              }
            }),
            40U);
  EXPECT_LT(Cost([&] { EXPECT_EQ(HintedSeeks(), 1U); }), 20U);
  EXPECT_EQ(options_.statistics->getTickerCount(NO_FILE_OPENS), opens);
  EXPECT_EQ(options_.statistics->getTickerCount(BLOCK_CACHE_DATA_MISS), 0U);
  Close();
}

TEST_F(ReadsTest, HintsSurviveReopenAndServeGetsWithoutFilters) {
  Open(OnNvm());
  AddRows(10);
  Open(OnNvm("ablate=filters"));
  EXPECT_EQ(HintedSeeks(), 1U);
  ExpectModel();
  EXPECT_GT(Stat("hinted_searches"), model_.size() / 2);
  EXPECT_EQ(Stat("filtered_searches"), 0U);
  Open(OnNvm("ablate=filters,hints"));
  ExpectModel();
  EXPECT_EQ(Stat("hinted_searches"), 0U);
}

TEST_F(ReadsTest, FilesWithoutAnIndexCostOnlySpeed) {
  ASSERT_OK(TryOpen());
  AddRows(2);
  Open(OnNvm());
  AddRows(3);
  SstFileWriter writer(EnvOptions(), options_);
  ASSERT_OK(writer.Open(disk_ / "ingested"));
  for (uint64_t i = 0; i < 1'000'000; i += 1000) {
    ASSERT_OK(writer.Put(Key(i), "ingested"));
    model_[Key(i)] = "ingested";
  }
  ASSERT_OK(writer.Finish());
  ASSERT_OK(db_->IngestExternalFile({disk_ / "ingested"}, {}));
  AddRows(3);
  Open(OnNvm("ablate=row_index"));
  AddRows(2);
  ExpectModel();
  EXPECT_EQ(HintedSeeks(), 2U);
}

TEST_F(ReadsTest, ScansStayHintedAndJumpOverADeletedRange) {
  Open(OnNvm("l0_size=64M"));
  AddRows(20);
  ASSERT_OK(db_->DeleteRange(WriteOptions(), db_->DefaultColumnFamily(),
                             Key(100'000), Key(900'000)));
  model_.erase(model_.lower_bound(Key(100'000)),
               model_.lower_bound(Key(900'000)));
  Flush();
  EXPECT_LT(Cost([&] { EXPECT_GE(HintedSeeks(), 1U); }), 100U);
  AddRows(5);
  EXPECT_GE(HintedSeeks(), 2U);
  ExpectModel();
}

// PDS-Lab/MatrixKV: its L0 ignores deletes, snapshots and merges, loses range
// deletes, and is skipped by MultiGet.
TEST_F(ReadsTest, EveryKindOfEntryMeansWhatItDoesInStock) {
  options_.merge_operator = MergeOperators::CreateStringAppendOperator();
  Open(OnNvm());
  const std::vector<Slice> keys = {"deleted", "kept", "merged", "ranged"};
  for (const Slice& key : keys) {
    Put(key.ToString(), "old");
  }
  Flush();
  ReadOptions then;
  then.snapshot = db_->GetSnapshot();
  ASSERT_OK(db_->Delete(WriteOptions(), "deleted"));
  ASSERT_OK(db_->Merge(WriteOptions(), "merged", "new"));
  Flush();
  ASSERT_OK(
      db_->DeleteRange(WriteOptions(), db_->DefaultColumnFamily(), "r", "s"));
  Flush();
  ASSERT_EQ(Stat("rows"), 3U);

  std::vector<std::string> values;
  db_->MultiGet(then, keys, &values);
  EXPECT_EQ(values, std::vector<std::string>(4, "old"));
  db_->ReleaseSnapshot(then.snapshot);
  const std::vector<Status> found = db_->MultiGet(ReadOptions(), keys, &values);
  EXPECT_TRUE(found[0].IsNotFound() && found[3].IsNotFound());
  model_ = {{"kept", values[1]}, {"merged", values[2]}};
  EXPECT_EQ(values[2], "old,new");
  ExpectModel();
}

TEST_F(ReadsTest, ExtremeKeysAndValuesWork) {
  Open(OnNvm("l0_size=16M"));
  for (uint64_t row = 0; row < 3; ++row) {
    Put("", Value(row, 10));
    Put(std::string(kMiB, 'k') + std::to_string(row), "long key");
    Put(std::string(kMiB, 'k'), Value(row, 10));
    Put("large", Value(row, 6 * kMiB));
    Put("nothing", "");
    AddRows(1);
  }
  ExpectModel();
  ASSERT_OK(db_->VerifyChecksum());
  options_.disable_auto_compactions = false;
  ASSERT_OK(TryOpen());
  Settle();
  EXPECT_GT(Stat("column_compactions"), 0U);
  ExpectModel();
}

TEST_F(ReadsTest, OpenReadsNeitherValuesNorTheRowIndex) {
  options_.write_buffer_size = 16 * kMiB;
  options_.disable_auto_compactions = false;
  Open(OnNvm("l0_size=64M"));
  FillRandom(20'000, 10);
  Flush();
  Close();
  // All before the tail of each cell becomes garbage.
  for (const auto& [file, size] : FilesBelow(nvm_.path(), ".sst")) {
    std::string bytes = ReadFile(file);
    ASSERT_GT(size, 8000U);
    std::fill(bytes.begin(), bytes.end() - 2000, 'x');
    WriteFile(file, bytes);
  }
  ASSERT_OK(TryOpen());
  std::string value;
  EXPECT_TRUE(
      db_->Get(ReadOptions(), model_.begin()->first, &value).IsCorruption());
  const std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
  it->SeekToFirst();
  EXPECT_TRUE(it->status().IsCorruption());
  EXPECT_TRUE(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr)
                  .IsCorruption());
}

TEST_F(ReadsTest, DamagedValueIsNeitherReturnedNorCompacted) {
  Open("l0_size=4M");
  AddRows(1);
  Put(Key(5), "a value that is easy to find");
  Flush();
  Close();
  const std::string cell = FilesBelow(path_, ".sst").rbegin()->first;
  std::string bytes = ReadFile(cell);
  bytes[bytes.find("easy")] ^= 1;
  WriteFile(cell, bytes);
  ASSERT_OK(TryOpen());
  std::string value;
  EXPECT_TRUE(
      FailsWith(db_->Get(ReadOptions(), Key(5), &value), {"Corruption", cell}));
  EXPECT_OK(db_->Get(ReadOptions(), model_.rbegin()->first, &value));
  EXPECT_TRUE(db_->VerifyChecksum().IsCorruption());
  EXPECT_TRUE(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr)
                  .IsCorruption());
  db_.reset();
}

TEST_F(ReadsTest, SstDumpReadsAndVerifiesCells) {
  Open(OnNvm());
  AddRows(2);
  Close();
  const std::string dump = SHALE_BIN "/sst_dump --file=" + path_;
  std::string output;
  ASSERT_EQ(RunCommand(dump + " --command=verify", &output), 0) << output;
  EXPECT_NE(output.find("The file is ok"), std::string::npos);
  EXPECT_EQ(output.find("corrupted"), std::string::npos);
  ASSERT_EQ(RunCommand(dump + " --command=scan --verify_checksum", &output), 0);
  for (const auto& [key, value] : model_) {
    ASSERT_NE(output.find(key), std::string::npos);
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
