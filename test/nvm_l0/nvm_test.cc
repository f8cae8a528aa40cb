// The container: budget, recycling, spilling and the kinds of device.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "rocksdb/listener.h"
#include "rocksdb/sst_file_manager.h"
#include "shale/env.h"
#include "shale/nvm_l0/device.h"
#include "shale/nvm_l0/nvm_file.h"
#include "shale/test/harness.h"
#include "shale/wal/writer.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class ContainerTest : public testing::Test {
 protected:
  static constexpr uint64_t kCell = 256 * kKiB;

  void SetUp() override {
    fs::create_directory(dir_ / "space");
    // OWNER and the end of a WAL count against the device.
    ASSERT_OK(Container::Open(dir_ / "space", 1, {kMiB, kMiB + 2 * kPageSize},
                              &container_));
  }
  void TearDown() override { container_->Close(); }

  // Returns the cell's name.
  std::string Write(char fill) {
    std::unique_ptr<NvmFile> cell;
    EXPECT_OK(NvmFile::NewCell(container_, kCell, &cell));
    EXPECT_OK(cell->Append(std::string(kCell, fill)));
    EXPECT_OK(cell->Sync());
    return BaseName(cell->path());
  }

  const TempDir dir_ = TempDir::OnNvm();
  std::shared_ptr<Container> container_;
};

TEST_F(ContainerTest, RecyclesUnderANewNameWithoutTheOldFooter) {
  const std::string first = Write('a');
  container_->Remove(first);
  EXPECT_EQ(container_->usage().free_bytes, kCell);
  std::unique_ptr<NvmFile> cell;
  ASSERT_OK(NvmFile::NewCell(container_, kCell, &cell));
  EXPECT_EQ(container_->usage().recycled_cells, 1U);
  EXPECT_NE(BaseName(cell->path()), first);
  EXPECT_EQ(ReadFile(cell->path()).substr(kCell - 8), std::string(8, '\0'));
  ASSERT_OK(cell->Append("short"));
  ASSERT_OK(cell->Sync());
  EXPECT_EQ(ReadFile(cell->path()), "short");
  EXPECT_EQ(container_->usage().cell_bytes, kPageSize);
}

TEST_F(ContainerTest, NeverRecyclesWhatAnyoneCanStillRead) {
  const std::string opened = Write('a');
  const std::string linked = Write('b');
  const std::string mapped = Write('c');
  Descriptor reader;
  ASSERT_OK(OpenFile(container_->PathOf(opened), O_RDONLY, &reader));
  fs::create_hard_link(container_->PathOf(linked), dir_ / "link");
  Mapping mapping;
  ASSERT_OK(container_->Map(mapped, &mapping));
  for (const std::string& name : {opened, linked, mapped}) {
    container_->Remove(name);
  }
  for (int i = 0; i < 3; ++i) {
    Write('z');
  }
  EXPECT_EQ(container_->usage().recycled_cells, 0U);
  char last = 0;
  EXPECT_EQ(pread(reader.get(), &last, 1, kCell - 1), 1);
  EXPECT_EQ(last, 'a');
  EXPECT_EQ(ReadFile(dir_ / "link"), std::string(kCell, 'b'));
  EXPECT_EQ(mapping.bytes, std::string(kCell, 'c'));

  std::unique_ptr<NvmFile> cell;
  EXPECT_TRUE(NvmFile::NewCell(container_, kCell, &cell).IsNoSpace());
  mapping = Mapping();
  Write('z');
  EXPECT_EQ(container_->usage().recycled_cells, 1U);
}

TEST_F(ContainerTest, FreeCellsMakeRoomAndAreTrimmed) {
  for (const std::string& name : {Write('a'), Write('b'), Write('c')}) {
    container_->Remove(name);
  }
  std::unique_ptr<NvmFile> wal;
  ASSERT_OK(NewWalFile(container_, 2 * kCell, &wal));
  ASSERT_OK(wal->Append(std::string(2 * kCell, 'w')));
  EXPECT_EQ(container_->usage().free_bytes, 2 * kCell);
  container_->Trim(std::chrono::hours(1));
  EXPECT_EQ(container_->usage().free_bytes, 2 * kCell);
  container_->Trim({});
  EXPECT_EQ(BytesBelow(dir_.path()), 2 * kCell);
}

TEST_F(ContainerTest, OneFreeWalIsKeptWhileWalsAreWritten) {
  container_->MapWals(true);
  const std::string empty_record("\x05\x2b\x28\x43\0\0\1", 7);
  std::vector<std::unique_ptr<NvmFile>> wals(6);
  for (auto& wal : wals) {
    ASSERT_OK(NewWalFile(container_, kCell, &wal));
    ASSERT_OK(wal->Append(empty_record));
    wal->Discard();
  }
  wals.clear();
  EXPECT_EQ(FilesBelow(dir_.path(), ".log").size(), 4U);
  container_->Trim({});
  const auto kept = FilesBelow(dir_.path(), ".log");
  ASSERT_EQ(kept.size(), 1U);
  EXPECT_EQ(ReadFile(kept.begin()->first),
            std::string(container_->usage().free_bytes, '\0'));
  container_->Trim({});
  EXPECT_TRUE(FilesBelow(dir_.path()).empty());
}

class NvmTest : public DbTest {
 protected:
  bool WalIsOnNvm() const {
    return !FilesBelow(nvm_.path(), ".log").empty() &&
           FilesBelow(path_, ".log").empty();
  }
};

// thustorage/pacman 2 and pmem/issues 1061: each kind of device, and its mode.
// SHALE_TEST_NVM_DIR must be DAX where it is set.
TEST_F(NvmTest, EachKindOfDeviceWorksAndIsReported) {
  const TempDir tmpfs = TempDir::InMemory();
  const TempDir plain = TempDir::OnDisk();
  std::map<std::string, Persistence> devices = {
      {tmpfs.path(), Persistence::kVolatile},
      {plain.path(), Persistence::kFile}};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it.
  if (std::getenv("SHALE_TEST_NVM_DIR") != nullptr) {
    devices[nvm_.path()] = Persistence::kDax;
  }
  for (const auto& [dir, mode] : devices) {
    SCOPED_TRACE(ToString(mode));
    Open("l0_size=4M;nvm_dir=" + dir + ";nvm_allow_volatile=" +
         (mode == Persistence::kVolatile ? "true" : "false"));
    FillRandom(1500, 4000, 1000);
    Settle();
    FillRandom(200, 4000, 1000);
    EXPECT_EQ(Stat("nvm_mode"), static_cast<uint64_t>(mode) + 1);
    EXPECT_GT(Stat("recycled_cells"), 0U);
    Close();
    EXPECT_NE(ReadFile(path_ + "/LOG").find(ToString(mode)), std::string::npos);
    ExpectModelAt(path_);
  }
}

// pmem/pmem-rocksdb 7: page faults made it slower than stock.
TEST_F(NvmTest, WorkingDirectoryNeverChanges) {
  const std::filesystem::path home = std::filesystem::current_path();
  std::atomic<bool> done{false};
  std::thread watcher([&] {
    while (!done && !HasFailure()) {
      EXPECT_EQ(std::filesystem::current_path(), home);
    }
  });
  Open(OnNvm());
  FillRandom(800, 4000);
  Flush();
  done = true;
  watcher.join();
  EXPECT_GT(Stat("cells") + Stat("column_compactions"), 10U);
}

TEST_F(NvmTest, SteadyStateFlushTakesAlmostNoPageFaults) {
  class FaultCounter : public EventListener {
   public:
    static uint64_t Faults() {
      rusage usage{};
      getrusage(RUSAGE_THREAD, &usage);
      return usage.ru_minflt + usage.ru_majflt;
    }
    void OnFlushBegin(DB*, const FlushJobInfo&) override { start = Faults(); }
    void OnFlushCompleted(DB*, const FlushJobInfo& flush) override {
      faults += Faults() - start;
      pages += flush.table_properties.data_size / kPageSize;
    }
    uint64_t start = 0;
    std::atomic<uint64_t> faults{0};
    std::atomic<uint64_t> pages{0};
  };
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer faults in pages of its own";
#endif
  const auto counter = std::make_shared<FaultCounter>();
  options_.listeners.push_back(counter);
  options_.write_buffer_size = 8 * kMiB;
  Open(OnNvm("l0_size=48M;nvm_wal=false"));
  WriteOptions quick;
  quick.disableWAL = true;
  const std::string value = Value(0, 4000);
  for (uint64_t row = 0; row < 18; ++row) {
    if (row == 12) {
      counter->faults = counter->pages = 0;
    }
    for (uint64_t i = 0; i < 1600; ++i) {
      ASSERT_OK(db_->Put(quick, Key(i), value));
    }
    Flush();
    Settle();
  }
  EXPECT_GT(Stat("recycled_cells"), 0U);
  EXPECT_LT(counter->faults * 20, counter->pages);
}

// PDS-Lab/MatrixKV 2: an 8 GB setting took 20 GB, then crashed.
TEST_F(NvmTest, PinnedRowsStayWithinTheBudgetAndWritesGoOn) {
  Open(OnNvm());
  FillRandom(3000, 1000);
  Settle();
  const auto old_model = model_;
  std::unique_ptr<Iterator> pin(db_->NewIterator(ReadOptions()));
  for (int i = 0; i < 30; ++i) {
    FillRandom(500, 1000);
    Settle();
    ASSERT_LE(BytesBelow(nvm_.path(), ".sst"), 4 * kMiB);
  }
  EXPECT_GT(Stat("spilled_files"), 0U);
  pin->SeekToFirst();
  for (const auto& [key, value] : old_model) {
    ASSERT_TRUE(pin->Valid() && pin->key() == key && pin->value() == value);
    pin->Next();
  }

  pin.reset();
  const uint64_t spilled = Stat("spilled_files");
  FillRandom(400, 1000);
  Settle();
  EXPECT_EQ(Stat("spilled_files"), spilled);
  ExpectModel();
}

TEST_F(NvmTest, PinnedValueOutlivesItsCellAndItsDb) {
  // Slow deletion would shrink the file in steps.
  options_.sst_file_manager.reset(NewSstFileManager(
      Env::Default(), nullptr, "", 1 << 30, true, nullptr, 100, 4096));
  for (const std::string& settings : {OnNvm(), std::string("l0_size=4M")}) {
    Open(settings);
    Put("pinned", Value(1, 100 * kKiB));
    Flush();
    PinnableSlice value;
    ASSERT_OK(
        db_->Get(ReadOptions(), db_->DefaultColumnFamily(), "pinned", &value));
    EXPECT_TRUE(value.IsPinned());
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    FillRandom(6000, 1000);
    Close();
    EXPECT_TRUE(value == model_["pinned"]);
  }
}

// facebook/rocksdb 10841: configured paths are skipped or overfilled.
TEST_F(NvmTest, PlacementMatchesTheSettings) {
  Open(OnNvm());
  FillRandom(8000, 1000);
  Settle();
  EXPECT_TRUE(WalIsOnNvm());
  std::vector<LiveFileMetaData> files;
  db_->GetLiveFilesMetaData(&files);
  size_t local_cells = 0;
  for (const LiveFileMetaData& file : files) {
    const bool linked = fs::is_symlink(path_ + file.name);
    EXPECT_TRUE(file.level == 0 || !linked);
    local_cells += file.level == 0 && !linked ? 1 : 0;
  }
  EXPECT_LE(local_cells, Stat("spilled_files"));
  // Free cells go when they have been unused for a while.
  EXPECT_TRUE(Eventually([&] {
    uint64_t used = 0;
    for (const char* suffix : {".sst", ".log"}) {
      for (const auto& [name, size] : FilesBelow(nvm_.path(), suffix)) {
        used += RoundUpToPage(size);
      }
    }
    return Stat("nvm_bytes") == used;
  }));

  Open(OnNvm("nvm_wal=false"));
  EXPECT_FALSE(WalIsOnNvm());
  options_.wal_dir = disk_ / "wal";
  Open(OnNvm());
  EXPECT_EQ(FilesBelow(options_.wal_dir, ".log").size(), 1U);
  Open(OnNvm("nvm_wal=true"));
  Put("last", "write");
  EXPECT_TRUE(FilesBelow(options_.wal_dir, ".log").empty());
  ASSERT_OK(TryOpen());
  ExpectModel();
}

TEST_F(NvmTest, LinksFromAShortDirectoryFitInAnInode) {
  constexpr size_t kShortDirectory = 23;
  Open(OnNvm());
  FillRandom(1000, 1000);
  Flush();
  size_t links = 0;
  for (const auto& entry : fs::directory_iterator(path_)) {
    if (entry.is_symlink()) {
      const size_t target = fs::read_symlink(entry).string().size();
      EXPECT_LT(target - nvm_.path().size() + kShortDirectory, 60U);
      ++links;
    }
  }
  EXPECT_GT(links, 1U);
}

TEST_F(NvmTest, DbsOfAProcessShareTheDirectoryLimit) {
  const std::string settings = OnNvm("nvm_dir_limit=3M");
  Open(settings);
  // In steps, since the WALs of a late flush would count against the limit too.
  for (int step = 0; step < 15; ++step) {
    FillRandom(100, 1000);
    Settle();
  }
  EXPECT_EQ(Stat("spilled_files"), 0U);
  const auto first_env = std::move(env_);
  const auto first = std::move(db_);

  path_ = disk_ / "second";
  model_.clear();
  options_.disable_auto_compactions = true;
  Open(settings);
  FillRandom(4000, 1000);
  Settle();
  EXPECT_GT(Stat("spilled_files"), 0U);
  EXPECT_LE(BytesBelow(nvm_.path()), 3 * kMiB);
  ExpectModel();
}

TEST_F(NvmTest, WalThatOutgrowsTheLimitMovesWithNothingLost) {
  Open(OnNvm("nvm_dir_limit=512K"));
  Put("first", "small");
  EXPECT_TRUE(WalIsOnNvm());
  Put("second", Value(2, kMiB));
  EXPECT_EQ(Stat("spilled_files"), 1U);
  EXPECT_GT(BytesBelow(path_, ".log"), kMiB);
  ASSERT_OK(TryOpen());
  ExpectModel();
}

// FirebirdSQL/firebird 8048: SIGBUS when a mapped file meets a full device.
TEST_F(NvmTest, FullDeviceSpills) {
  if (!nvm_.Mount("size=2M")) {
    GTEST_SKIP() << "cannot mount";
  }
  Open(OnNvm("l0_size=8M;nvm_dir_limit=1G"));
  FillRandom(5000, 1000);
  Flush();
  EXPECT_GT(Stat("spilled_files"), 0U);
  ExpectModel();
  Close();

  WriteFile(nvm_ / "filler", std::string(2 * kMiB, 'x'));
  ASSERT_OK(TryOpen());
  FillRandom(1000, 1000);
  ExpectModel();
  Close();

  path_ = disk_ / "new";
  model_.clear();
  WriteFile(nvm_ / "more filler", std::string(2 * kMiB, 'x'));
  Open(OnNvm());
  FillRandom(1000, 1000);
  EXPECT_GT(Stat("spilled_files"), 0U);
  ExpectModel();
}

TEST_F(NvmTest, FullDiskIsNoSpaceAndResumeWorks) {
  class NoAutomaticRecovery : public EventListener {
    void OnErrorRecoveryBegin(BackgroundErrorReason, Status,
                              bool* automatic) override {
      *automatic = false;
    }
  };
  TempDir small = TempDir::InMemory();
  if (!small.Mount("size=1M")) {
    GTEST_SKIP() << "cannot mount";
  }
  path_ = small / "db";
  options_.listeners.push_back(std::make_shared<NoAutomaticRecovery>());
  options_.allow_fallocate = false;
  options_.write_buffer_size = 16 * kMiB;
  Open(OnNvm("nvm_dir_limit=1G"));
  FillRandom(2000, 4000);
  EXPECT_TRUE(db_->Flush(FlushOptions()).IsNoSpace());
  EXPECT_GT(Stat("spilled_files"), 0U);
  EXPECT_EQ(Stat("cells"), 0U) << "half a row was kept";

  ASSERT_TRUE(small.Mount("size=128M"));
  ASSERT_OK(db_->Resume());
  FillRandom(100, 4000);
  Flush();
  ASSERT_OK(TryOpen());
  ExpectModel();
  Close();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
