// Cells on a disk: how they are stored, and what reads of them cost.

#include <filesystem>

#include "rocksdb/filter_policy.h"
#include "rocksdb/perf_context.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/statistics.h"
#include "rocksdb/table.h"
#include "rocksdb/utilities/checkpoint.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

constexpr size_t kRows = 40;
constexpr uint64_t kKeys = 1'000'000;

class DiskCellsTest : public DbTest {
 protected:
  DiskCellsTest() {
    options_.statistics = CreateDBStatistics();
    options_.write_buffer_size = 512 * kKiB;
    table_.no_block_cache = true;
  }

  // Rows that stay as they are, whatever reads cost.
  void Load(size_t value_size) {
    options_.table_factory.reset(NewBlockBasedTableFactory(table_));
    Open("auto");
    for (size_t row = 0; row < kRows; ++row) {
      FillRandom(options_.write_buffer_size * 3 / 4 / value_size, value_size,
                 kKeys);
      Flush();
    }
    ASSERT_OK(db_->PauseBackgroundWork());
    ASSERT_GE(Stat("rows"), kRows);
    ASSERT_GT(Stat("cells"), Stat("rows") * 3 / 2);
  }

  // For each of 200 calls, with keys all over.
  static double BlocksRead(const std::function<void(uint64_t)>& read) {
    constexpr uint64_t kCalls = 200;
    SetPerfLevel(PerfLevel::kEnableCount);
    get_perf_context()->Reset();
    for (uint64_t i = 0; i < kCalls; ++i) {
      read(i * (kKeys / kCalls - 100));
    }
    return static_cast<double>(get_perf_context()->block_read_count) / kCalls;
  }

  size_t OpenCells() const {
    size_t open = 0;
    for (const auto& fd : fs::directory_iterator("/proc/self/fd")) {
      std::error_code gone;
      open += fs::read_symlink(fd, gone).extension() == ".sst" ? 1 : 0;
    }
    return open;
  }

  BlockBasedTableOptions table_;
};

TEST_F(DiskCellsTest, AreCompressedCachedAndNeverMapped) {
  options_.compression = kLZ4Compression;
  for (const std::string settings : {"auto", "l0_size=64M"}) {
    path_ = disk_ / settings;
    model_.clear();
    Open(settings);
    for (uint64_t i = 0; i < 20'000; ++i) {
      Put(Key(i * 7919 % kKeys), Value(i, 100) + std::string(400, 'z'));
    }
    Flush();
    ASSERT_OK(db_->PauseBackgroundWork());
    EXPECT_GT(Stat("rows"), 10U);
    EXPECT_GT(Stat("guide_bytes"), 0U);
    EXPECT_GT(Stat("row_synced_cells"), 10U);
    EXPECT_LT(BytesBelow(path_, ".sst"), 20'000U * 200);
    ASSERT_OK(options_.statistics->Reset());
    ExpectModel();
    EXPECT_GT(options_.statistics->getTickerCount(BLOCK_CACHE_DATA_HIT),
              10'000U);
    EXPECT_EQ(Stat("mapped_cells"), 0U);
    EXPECT_EQ(ReadFile("/proc/self/maps").find(".sst"), std::string::npos);
  }
}

TEST_F(DiskCellsTest, AGetReadsOneBlockAndAShortScanThoseThatItReturns) {
  Load(4200);
  std::string value;
  EXPECT_EQ(BlocksRead([&](uint64_t i) {
              const std::string key = model_.lower_bound(Key(i))->first;
              EXPECT_OK(db_->Get({}, key, &value));
            }),
            1);
  EXPECT_LT(BlocksRead([&](uint64_t i) {
              EXPECT_TRUE(db_->Get({}, Key(i) + "x", &value).IsNotFound());
            }),
            0.03);
  EXPECT_LT(BlocksRead([&](uint64_t i) {
              const std::unique_ptr<Iterator> it(db_->NewIterator({}));
              auto expected = model_.lower_bound(Key(i));
              it->Seek(Key(i));
              for (int step = 0; step < 10; ++step, ++expected, it->Next()) {
                ASSERT_TRUE(it->Valid() && it->key() == expected->first);
              }
            }),
            16);
  EXPECT_GT(Stat("hinted_searches"), 0U);
  ExpectModel();
}

TEST_F(DiskCellsTest, ASeekReadsNothingPastItsBoundOrWithoutItsPrefix) {
  table_.filter_policy.reset(NewBloomFilterPolicy(10));
  options_.prefix_extractor.reset(NewFixedPrefixTransform(Key(0).size()));
  Load(4200);
  const auto absent = [&](uint64_t i) {
    while (model_.count(Key(i)) > 0) {
      ++i;
    }
    return Key(i);
  };
  EXPECT_LT(BlocksRead([&](uint64_t i) {
              ReadOptions read;
              read.prefix_same_as_start = true;
              const std::unique_ptr<Iterator> it(db_->NewIterator(read));
              it->Seek(absent(i));
              EXPECT_FALSE(it->Valid());
            }),
            0.2);
  EXPECT_GT(Stat("prefix_filtered_seeks"), 150U);
  EXPECT_LT(BlocksRead([&](uint64_t i) {
              const std::string end = absent(i) + "x";
              const Slice bound = end;
              ReadOptions read;
              read.total_order_seek = true;
              read.iterate_upper_bound = &bound;
              const std::unique_ptr<Iterator> it(db_->NewIterator(read));
              it->Seek(absent(i));
              EXPECT_FALSE(it->Valid());
            }),
            3);
}

TEST_F(DiskCellsTest, DirectIoWritesReadsAndDrainsThem) {
  options_.use_direct_io_for_flush_and_compaction = true;
  options_.use_direct_reads = true;
  Load(1000);
  EXPECT_GT(Stat("pooled_io_buffers"), 0U);
  ExpectModel();
  ASSERT_OK(db_->ContinueBackgroundWork());
  ASSERT_OK(db_->CompactRange({}, nullptr, nullptr));
  EXPECT_EQ(Stat("cells"), 0U);
  ExpectModel();
}

TEST_F(DiskCellsTest, TheyKeepToMaxOpenFiles) {
  options_.max_open_files = 50;
  Load(1000);
  ExpectModel();
  EXPECT_GT(Stat("filtered_searches"), 0U);
  EXPECT_GT(OpenCells(), 0U);
  EXPECT_LE(OpenCells(), 12U);
}

TEST_F(DiskCellsTest, ADamagedOrShortenedOneIsAnError) {
  Load(1000);
  std::vector<LiveFileMetaData> files;
  db_->GetLiveFilesMetaData(&files);
  const std::string flipped = path_ + files[0].name;
  std::string bytes = ReadFile(flipped);
  bytes[100] ^= 1;
  WriteFile(flipped, bytes);
  fs::resize_file(path_ + files[1].name, 10);
  for (const LiveFileMetaData& file : {files[0], files[1]}) {
    std::string value;
    EXPECT_TRUE(FailsWith(db_->Get({}, file.smallestkey, &value),
                          {"Corruption", file.relative_filename}));
    const std::unique_ptr<Iterator> it(db_->NewIterator({}));
    it->Seek(file.smallestkey);
    EXPECT_TRUE(!it->Valid() && it->status().IsCorruption());
  }
}

TEST_F(DiskCellsTest, TheDirectoryIsAPlainOne) {
  options_.compression = kLZ4Compression;
  Load(1000);
  ASSERT_OK(db_->ContinueBackgroundWork());
  Checkpoint* checkpoint = nullptr;
  ASSERT_OK(Checkpoint::Create(db_.get(), &checkpoint));
  ASSERT_OK(std::unique_ptr<Checkpoint>(checkpoint)
                ->CreateCheckpoint(disk_ / "checkpoint"));
  const auto tables = FilesBelow(disk_ / "checkpoint", ".sst");
  EXPECT_GT(tables.size(), kRows);
  for (const auto& entry : fs::directory_iterator(disk_ / "checkpoint")) {
    EXPECT_TRUE(entry.path().extension() != ".sst" ||
                entry.hard_link_count() == 2);
  }
  Close();
  ASSERT_EQ(RunCommand("cp -a " + path_ + " " + disk_ / "copy"), 0);
  fs::remove_all(path_);
  ExpectModelAt(disk_ / "copy");

  path_ = disk_ / "checkpoint";
  ASSERT_OK(TryOpen());
  std::string stats;
  EXPECT_FALSE(db_->GetProperty("shale.stats", &stats)) << "as stock";
  ExpectModel();
}

TEST_F(DiskCellsTest, TheyLieUnderAndOverMappedOnes) {
  options_.disable_auto_compactions = true;
  for (const std::string& settings :
       {std::string("auto"), OnNvm(), std::string("l0_size=8M"), OnNvm()}) {
    Open(settings);
    FillRandom(1000, 1000, 2000);
    Flush();
    ExpectModel();
  }
  EXPECT_GT(Stat("mapped_cells"), 0U);
  EXPECT_GT(Stat("guide_bytes"), 0U);
  ASSERT_OK(db_->CompactRange({}, nullptr, nullptr));
  ExpectModel();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
