// What bounds an L0 that has no fixed budget.

#include <filesystem>
#include <random>
#include <thread>

#include "rocksdb/statistics.h"
#include "shale/base/memory_limit.h"
#include "shale/db/compaction/room.h"
#include "shale/db/scale.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBytes = 2000;

// A disk of `capacity` bytes for the tables under `dir`, which takes
// `table_millis` to make one.
class Disk : public FileSystemWrapper {
 public:
  explicit Disk(std::string dir)
      : FileSystemWrapper(FileSystem::Default()), dir_(std::move(dir)) {}

  const char* Name() const override { return "Disk"; }

  IOStatus GetFreeSpace(const std::string&, const IOOptions&, uint64_t* bytes,
                        IODebugContext*) override {
    *bytes = capacity - std::min<uint64_t>(Used(), capacity);
    return IOStatus::OK();
  }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<FSWritableFile>* file,
                           IODebugContext* dbg) override {
    if (Slice(path).ends_with(".sst")) {
      std::this_thread::sleep_for(std::chrono::milliseconds(table_millis));
      if (capacity < kRoomy && Used() > capacity) {
        return IOStatus::NoSpace(path);
      }
    }
    return target()->NewWritableFile(path, options, file, dbg);
  }

  static constexpr uint64_t kRoomy = uint64_t{1} << 40;
  std::atomic<uint64_t> capacity{kRoomy};
  std::atomic<int> table_millis{0};

 private:
  uint64_t Used() const {
    uint64_t used = 0;
    std::error_code gone;
    for (const auto& entry : fs::directory_iterator(dir_, gone)) {
      const uint64_t size = entry.file_size(gone);
      used += !gone && entry.path().extension() == ".sst" ? size : 0;
    }
    return used;
  }

  const std::string dir_;
};

class AutoTest : public DbTest {
 protected:
  AutoTest() {
    path_ = memory_ / "db";
    options_.statistics = CreateDBStatistics();
    options_.write_buffer_size = 512 * kKiB;
    base_env_ = env_of_disk_.get();
  }
  ~AutoTest() override {
    Close();
    Scale::OfProcess().guide_bytes = 0;
  }

  // The bytes that compactions have written, and that tables take, for each
  // live one.
  double Rewritten() const {
    return PerLiveByte(
        options_.statistics->getTickerCount(COMPACT_WRITE_BYTES));
  }
  double Space() const { return PerLiveByte(BytesBelow(path_, ".sst")); }
  double PerLiveByte(uint64_t bytes) const {
    return static_cast<double>(bytes) /
           static_cast<double>(model_.size() * kBytes);
  }

  void Load(uint64_t mebibytes, uint64_t keys = 1'000'000'000) {
    FillRandom(mebibytes * kMiB / kBytes, kBytes, keys);
    Flush();
    Settle();
  }

  const TempDir memory_ = TempDir::InMemory();
  const std::shared_ptr<Disk> device_ = std::make_shared<Disk>(memory_ / "db");
  const std::unique_ptr<Env> env_of_disk_ = NewCompositeEnv(device_);
};

TEST_F(AutoTest, NewKeysAreWrittenOnceAndStayAfterAReopen) {
  Open("auto");
  Load(40);
  EXPECT_GT(Stat("rows"), 40U);
  EXPECT_EQ(Stat("column_compactions"), 0U);
  EXPECT_LT(Rewritten(), 0.05);
  ASSERT_OK(TryOpen());
  Settle();
  EXPECT_GT(Stat("l0_bytes"), 39 * kMiB);
  ExpectModel();
}

TEST_F(AutoTest, OverwritesDrainOnlyWhatSpaceAsksFor) {
  Open("auto");
  constexpr uint64_t kKeys = 24 * kMiB / kBytes;
  Load(24, kKeys);
  EXPECT_GT(Stat("drains_for_space"), 0U);
  EXPECT_GT(Stat("cells"), 0U);
  EXPECT_LT(Space(), 1.45);
  for (int pass = 0; pass < 3; ++pass) {
    Load(24, kKeys);
    EXPECT_LT(Space(), 1.5);
  }
  EXPECT_LT(Rewritten(), 4 * 2) << "of four passes";
  ExpectModel();
}

// Nothing in L0 repeats, so only the sketches of the runs can tell.
TEST_F(AutoTest, ASweepOverOldKeysIsToldFromOneOverNewKeys) {
  Open("auto");
  const auto sweep = [&](uint64_t odd) {
    uint64_t i = 0;
    Fill(8000, kBytes, [&] { return ++i * 7919 % 8000 * 2 + odd; });
    Flush();
    Settle();
  };
  sweep(0);
  ASSERT_OK(db_->CompactRange({}, nullptr, nullptr));
  sweep(1);
  EXPECT_EQ(Stat("column_compactions"), 0U);
  sweep(0);
  EXPECT_GT(Stat("drains_for_space"), 0U);
  EXPECT_LT(Space(), 1.45);
  ExpectModel();
}

TEST_F(AutoTest, GuidesKeepToTheirMemoryInAllDbsTogether) {
  constexpr uint64_t kRoom = 1500 * kKiB;
  Scale::OfProcess().guide_bytes = kRoom;
  Open("auto");
  Load(16);
  const uint64_t alone = Stat("guide_bytes");
  ASSERT_GT(alone, kRoom / 4);
  const std::unique_ptr<Env> first_env = std::move(env_);
  const std::unique_ptr<DB> first = std::move(db_);
  path_ = memory_ / "second";
  model_.clear();
  Open("auto");
  Load(80);
  EXPECT_GT(Stat("drains_for_budget"), 0U);
  EXPECT_TRUE(Eventually([&] {
    const uint64_t idle = shale::Stat(first.get(), "guide_bytes");
    return idle < alone && idle + Stat("guide_bytes") <= kRoom;
  }));
  ExpectModel();
}

TEST_F(AutoTest, ABulkLoadStopsMakingGuidesAndDrainsLater) {
  constexpr uint64_t kRoom = 100 * kKiB;
  Scale::OfProcess().guide_bytes = kRoom;
  options_.disable_auto_compactions = true;
  Open("auto");
  Load(24);
  EXPECT_GT(Stat("guide_bytes"), kRoom);
  EXPECT_LT(Stat("guide_bytes"), kRoom * 5 / 4);
  ASSERT_OK(db_->EnableAutoCompaction({db_->DefaultColumnFamily()}));
  Load(1);
  EXPECT_LT(Stat("rows"), 20U);
  ExpectModel();
}

TEST_F(AutoTest, ANearlyFullDiskShrinksL0AndGarbageBeforeAnythingFails) {
  constexpr uint64_t kKeys = 12 * kMiB / kBytes;
  device_->capacity = 20 * kMiB;
  options_.write_buffer_size = 256 * kKiB;
  Open("auto");
  std::mt19937_64 random(kKeys);
  uint64_t i = 0;
  while (i < 3 * kKeys && !HasFailure()) {
    Fill(kMiB / kBytes, kBytes,
         [&] { return (++i <= kKeys ? i * 7919 : random()) % kKeys; });
    // Writers never quite stop, so they could fill any disk while a job is off
    // the CPU. Unlike Settle, this does not count as a rest.
    ASSERT_OK(db_->PauseBackgroundWork());
    ASSERT_OK(db_->ContinueBackgroundWork());
  }
  Flush();
  Settle();
  EXPECT_GT(Stat("drains_for_budget"), 0U);
  EXPECT_LT(Stat("l0_size"), 8 * kMiB);
  EXPECT_LT(Space(), 1.4);
  ExpectModel();
}

TEST_F(AutoTest, AnIdleDbDrainsWhenSomethingElseFillsTheDisk) {
  Open("auto");
  Load(24);
  device_->capacity = 28 * kMiB;
  EXPECT_TRUE(Eventually([&] { return Stat("l0_bytes") < 8 * kMiB; }));
  ExpectModel();
}

TEST_F(AutoTest, ScansPayForDrainsAndLeaveOtherColumnsAlone) {
  Open("auto");
  Load(16, 1'000'000);
  const uint64_t cells = Stat("cells");
  ASSERT_TRUE(Eventually([&] {
    for (uint64_t i = 0; i < 100; ++i) {
      const std::unique_ptr<Iterator> it(db_->NewIterator({}));
      it->Seek(Key(i * 100));
      for (int step = 0; step < 20; ++step) {
        it->Next();
      }
    }
    return Stat("drains_for_reads") > 0;
  }));
  Settle();
  EXPECT_GT(Stat("cells"), cells / 3);
  EXPECT_LT(Stat("cells"), cells);
}

// Without stems, each seek would read a block of every cell.
TEST_F(AutoTest, ColumnsStayShallowUnderAComparatorOfTheUsers) {
  options_.comparator = OpaqueComparator();
  Open("auto");
  Load(32);
  EXPECT_GT(Stat("drains_for_loose_files"), 0U);
  EXPECT_LT(Stat("cells"), 20 * Stat("columns"));
  ExpectModel();
}

TEST_F(AutoTest, AHundredSmallDbsKeepFewFiles) {
  std::vector<std::pair<std::unique_ptr<Env>, std::unique_ptr<DB>>> dbs;
  for (int i = 0; i < 100; ++i) {
    path_ = memory_ / std::to_string(i);
    Open("auto");
    for (int row = 0; row < 9; ++row) {
      FillRandom(5, 200);
      Flush();
      Settle();
    }
    EXPECT_LE(FilesBelow(path_, ".sst").size(), 5U);
    EXPECT_EQ(Stat("paced_writes"), 0U);
    dbs.emplace_back(std::move(env_), std::move(db_));
  }
}

TEST_F(AutoTest, BlobsAreWrittenOnceAtTheFlush) {
  options_.enable_blob_files = true;
  Open("auto");
  Load(16);
  EXPECT_NEAR(FilesBelow(path_, ".blob").size(), 32, 18);
  EXPECT_LT(Rewritten(), 0.15);
  ExpectModel();
}

TEST_F(AutoTest, WithNvmDirItIsAShareOfThePool) {
  const std::string nvm = ";nvm_allow_volatile=true;nvm_dir=" + nvm_.path();
  Open("auto;nvm_dir_limit=8M" + nvm);
  Load(24);
  EXPECT_LE(Stat("l0_size"), 8 * kMiB);
  EXPECT_GT(Stat("mapped_cells"), 0U);
  EXPECT_GT(Stat("drains_for_budget"), 0U);
  ExpectModel();
}

TEST_F(AutoTest, WritersThatOutrunFlushesGetTheirSpeedAndABurstIsFree) {
  Open("auto");
  device_->table_millis = 100;
  FillRandom(400, kBytes);
  Flush();
  EXPECT_EQ(Stat("flush_pacings"), 0U);
  ASSERT_TRUE(Eventually([&] {
    FillRandom(200, kBytes);
    return Stat("paced_writes") > 100;
  }));
  EXPECT_GT(Stat("flush_pacings"), 0U);
  EXPECT_TRUE(Eventually([&] { return Stat("write_rate_limit") == 0; }));
}

TEST_F(AutoTest, ACompactionThreadHelpsAFlushThatWritersWaitFor) {
  options_.max_background_jobs = 4;
  options_.write_buffer_size = kMiB;
  Open("auto");
  base_env_->SetBackgroundThreads(1, Env::HIGH);
  device_->table_millis = 50;
  EXPECT_TRUE(Eventually([&] {
    FillRandom(200, kBytes, 1'000'000'000);
    return Stat("helped_cells") > 0;
  }));
  ExpectModel();
}

TEST(RoomTest, GuidesGetAPartOfTheMemory) {
  constexpr uint64_t kGiB = kMiB << 10;
  EXPECT_EQ(GuideRoom(UINT64_MAX, 200 * kMiB), 56 * kMiB);
  EXPECT_EQ(GuideRoom(UINT64_MAX, 16 * kGiB), kGiB);
  EXPECT_EQ(GuideRoom(256 * kMiB, 200 * kMiB), 16 * kMiB);
  const uint64_t before = AnonymousMemory();
  const std::string touched = Value(1, 64 * kMiB);
  EXPECT_GT(AnonymousMemory(), before + touched.size() / 2);
}

TEST(RoomTest, TheLowestLimitOfACgroupAndThoseAboveItHolds) {
  const TempDir root = TempDir::InMemory();
  const auto write = [&](const std::string& path, const std::string& text) {
    fs::create_directories(fs::path(root / path).parent_path());
    WriteFile(root / path, text + "\n");
  };
  EXPECT_EQ(CgroupMemoryLimit(root.path()), UINT64_MAX);
  write("proc/self/cgroup", "0::/pods/a:b");
  write("sys/fs/cgroup/pods/a:b/memory.max", "max");
  EXPECT_EQ(CgroupMemoryLimit(root.path()), UINT64_MAX);
  write("sys/fs/cgroup/pods/memory.max", "900");
  EXPECT_EQ(CgroupMemoryLimit(root.path()), 900U);
  write("sys/fs/cgroup/pods/a:b/memory.high", "800");
  EXPECT_EQ(CgroupMemoryLimit(root.path()), 800U);

  write("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/unseen\n0::/");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "700");
  EXPECT_EQ(CgroupMemoryLimit(root.path()), 700U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
