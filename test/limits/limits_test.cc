// Mappings and addresses belong to the process, and nothing fails without them.

#include <filesystem>
#include <thread>

#include "shale/env/io_buffer_pool.h"
#include "shale/env/unmapped_file.h"
#include "shale/hooks/direct_io.h"
#include "shale/nvm_l0/device.h"
#include "shale/nvm_l0/nvm_file.h"
#include "shale/test/harness.h"
#include "shale/test/limits/process.h"
#include "shale/wal/end.h"
#include "shale/wal/writer.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SKIP_UNDER_SANITIZER() GTEST_SKIP() << "a sanitizer maps terabytes"
#else
#define SKIP_UNDER_SANITIZER()
#endif

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kNoLimit = UINT64_MAX;

class LimitsTest : public DbTest {
 protected:
  ~LimitsTest() override {
    Close();
    for (const auto& container : containers_) {
      container->Close();
    }
    OverrideAddressSpaceLimit(std::nullopt);
    EXPECT_EQ(AddressSpaceInUse().mappings, 0U);
    EXPECT_EQ(AddressSpaceInUse().bytes, 0U);
  }

  static void Limit(uint64_t mappings, uint64_t bytes = kNoLimit) {
    OverrideAddressSpaceLimit(AddressSpace{mappings, bytes});
  }

  std::shared_ptr<Container> NewContainer() {
    const std::string dir = nvm_ / std::to_string(containers_.size());
    std::filesystem::create_directory(dir);
    EXPECT_OK(Container::Open(dir, 1, {64 * kMiB, 256 * kMiB},
                              &containers_.emplace_back()));
    containers_.back()->MapWals(true);
    return containers_.back();
  }

  // Returns the cell's name.
  static std::string WriteCell(const std::shared_ptr<Container>& container,
                               const std::string& bytes) {
    std::unique_ptr<NvmFile> cell;
    EXPECT_OK(NvmFile::NewCell(container, bytes.size(), &cell));
    EXPECT_OK(cell->Append(bytes));
    EXPECT_OK(cell->Sync());
    return BaseName(cell->path());
  }

  const std::string empty_record_{"\x05\x2b\x28\x43\0\0\1", 7};
  std::vector<std::shared_ptr<Container>> containers_;
};

TEST_F(LimitsTest, LimitIsAQuarterOfTheSystems) {
  EXPECT_EQ(AddressSpaceLimit().mappings,
            std::stoull(ReadFile("/proc/sys/vm/max_map_count")) / 4);
  const ScopedRlimit addresses(RLIMIT_AS, rlim_t{1} << 60);
  EXPECT_EQ(AddressSpaceLimit().bytes, uint64_t{1} << 58);
}

TEST_F(LimitsTest, LedgerAgreesWithTheKernel) {
  options_.disable_auto_compactions = true;
  for (int round = 0; round < 2; ++round) {
    Open(OnNvm());
    FillRandom(1000, 1000);
    Flush();
    Settle();
    Put("in", "the WAL");
    const AddressSpace mapped = MappingsOf(nvm_.path());
    EXPECT_GT(mapped.mappings, Stat("cells"));
    EXPECT_EQ(AddressSpaceInUse().mappings, mapped.mappings);
    EXPECT_EQ(AddressSpaceInUse().bytes, mapped.bytes);
  }
}

TEST_F(LimitsTest, FreeFilesOfAnyDbYieldFirst) {
  const std::string bytes = Value(1, 64 * kKiB);
  const auto idle = NewContainer();
  const auto busy = NewContainer();
  Limit(3);
  const std::string kept = WriteCell(idle, bytes);
  for (const auto& name : {WriteCell(idle, bytes), WriteCell(idle, bytes)}) {
    idle->Remove(name);
  }
  for (const uint64_t free_cells : {1, 0}) {
    WriteCell(busy, bytes);
    EXPECT_EQ(idle->usage().free_bytes, free_cells * bytes.size());
  }
  const std::string unmapped = WriteCell(busy, bytes);
  EXPECT_EQ(MappingsOf(idle->dir()).mappings, 1U);
  EXPECT_EQ(MappingsOf(busy->dir()).mappings, 2U);
  EXPECT_EQ(ReadFile(idle->PathOf(kept)), bytes);
  EXPECT_EQ(ReadFile(busy->PathOf(unmapped)), bytes);
  EXPECT_EQ(busy->usage().cell_bytes, 3 * bytes.size());
}

TEST_F(LimitsTest, CellThatOutgrowsTheLimitIsFinishedByWrites) {
  const auto container = NewContainer();
  Limit(kNoLimit, 256 * kKiB);
  std::unique_ptr<NvmFile> cell;
  ASSERT_OK(NvmFile::NewCell(container, 20 * kKiB, &cell));
  std::string bytes;
  for (uint64_t i = 0; i < 40; ++i) {
    EXPECT_TRUE(i > 2 || MappingsOf(cell->path()).mappings == 1);
    bytes += Value(i, 10'000);
    ASSERT_OK(cell->Append(Value(i, 10'000)));
  }
  ASSERT_OK(cell->Sync());
  EXPECT_EQ(MappingsOf(cell->path()).mappings, 0U);
  EXPECT_TRUE(ReadFile(cell->path()) == bytes);
  EXPECT_EQ(container->usage().cell_bytes, RoundUpToPage(bytes.size()));
  EXPECT_TRUE(cell->Append(std::string(64 * kMiB, 'x')).IsNoSpace());
}

// The limit leaves no room for its end page, for its log, or for all of that.
TEST_F(LimitsTest, WalGoesOverToWritesWithNothingLost) {
  for (const uint64_t limit : {uint64_t{0}, 8 * kKiB, 256 * kKiB}) {
    SCOPED_TRACE(limit);
    const auto container = NewContainer();
    Limit(kNoLimit, limit);
    std::unique_ptr<NvmFile> wal;
    ASSERT_OK(NewWalFile(container, kMiB, &wal));
    std::string log = empty_record_;
    ASSERT_OK(wal->Append(log));
    EXPECT_EQ(MappingsOf(container->dir()).mappings, limit > 8 * kKiB ? 2 : 0);
    for (uint64_t i = 0; i < 40; ++i) {
      log += Value(i, 10'000);
      ASSERT_OK(wal->Append(Value(i, 10'000)));
      uint64_t length = 0;
      ASSERT_OK(WalLength(wal->path(), &length));
      ASSERT_EQ(length, log.size());
    }
    ASSERT_OK(wal->Sync());
    EXPECT_EQ(MappingsOf(container->dir()).mappings, 0U);
    EXPECT_EQ(FilesBelow(container->dir()).size(), 1U) << "an end page is left";
    EXPECT_TRUE(ReadFile(wal->path()) == log);
    EXPECT_EQ(container->usage().wal_bytes, RoundUpToPage(log.size()));
  }
}

TEST_F(LimitsTest, NothingFailsWhenTheKernelRefuses) {
  SKIP_UNDER_SANITIZER();
  const auto container = NewContainer();
  const std::string bytes = Value(1, 8 * kKiB);
  container->Remove(WriteCell(container, Value(2, 64 * kKiB)));
  Limit(kNoLimit);
  DeviceInfo device;
  std::unique_ptr<NvmFile> wal;
  std::string cell;
  {
    // Small allocations go on in what the heap has already.
    const ScopedRlimit none(RLIMIT_AS, 0);
    EXPECT_OK(ProbeDevice(nvm_.path(), /*allow_volatile=*/true, &device));
    cell = WriteCell(container, bytes);
    ASSERT_OK(NewWalFile(container, kMiB, &wal));
    ASSERT_OK(wal->Append(empty_record_));
  }
  EXPECT_EQ(container->usage().free_bytes, 0U);
  EXPECT_EQ(MappingsOf(nvm_.path()).mappings, 0U);
  EXPECT_EQ(ReadFile(container->PathOf(cell)), bytes);
  EXPECT_EQ(ReadFile(wal->path()), empty_record_);
}

TEST_F(LimitsTest, BuffersOfDirectIoCountToo) {
  const auto pool = std::make_shared<IoBufferPool>();
  Limit(kNoLimit, 3 * kMiB);
  const FSAllocationPtr first = pool->Take(kMiB);
  EXPECT_NE(first, nullptr);
  EXPECT_EQ(pool->Take(kMiB), nullptr);
  const DirectBuffers use(pool.get());
  EXPECT_NE(NewIoBuffer(kMiB), nullptr);
  EXPECT_EQ(pool->buffers_taken(), 1U);
}

TEST_F(LimitsTest, UnmappedFileIsOpenedAgainButNeverAsAnother) {
  const ScopedRlimit descriptors(RLIMIT_NOFILE, 64);
  std::vector<std::unique_ptr<FSRandomAccessFile>> files(100);
  for (size_t i = 0; i < files.size(); ++i) {
    WriteFile(disk_ / Key(i), Key(i));
    ASSERT_OK(NewUnmappedFile(disk_ / Key(i), /*direct=*/false,
                              DescriptorCacheFor(SIZE_MAX, /*read_only=*/false),
                              &files[i]));
  }
  EXPECT_EQ(DescriptorsOf(disk_.path()), 8U);
  WriteFile(disk_ / "other", Key(999));
  std::filesystem::rename(disk_ / "other", disk_ / Key(0));
  std::filesystem::remove(disk_ / Key(1));
  for (size_t i = 0; i < files.size(); ++i) {
    char scratch[64];
    Slice got;
    const Status s = files[i]->Read(0, 64, IOOptions(), &got, scratch, nullptr);
    EXPECT_EQ(got, i < 2 ? "" : Key(i));
    EXPECT_TRUE(i < 2 ? s.IsIOError() && FailsWith(s, {Key(i)}) : s.ok());
  }
  files.clear();
  EXPECT_EQ(DescriptorsOf(disk_.path()), 0U);
}

struct Scarcity {
  const char* name;
  AddressSpace limit;
};

void PrintTo(const Scarcity& scarcity, std::ostream* out) {
  *out << scarcity.name;
}

class ScarcityTest : public LimitsTest,
                     public testing::WithParamInterface<Scarcity> {};

INSTANTIATE_TEST_SUITE_P(Each, ScarcityTest,
                         testing::Values(Scarcity{"none", {0, 0}},
                                         Scarcity{"mappings", {6, kNoLimit}},
                                         Scarcity{"bytes",
                                                  {kNoLimit, 1536 * kKiB}}),
                         [](const auto& test) { return test.param.name; });

TEST_P(ScarcityTest, DbReadsAndWritesBothWays) {
  const AddressSpace limit = GetParam().limit;
  Limit(limit.mappings, limit.bytes);
  uint64_t most_mapped = 0;
  uint64_t most_unmapped = 0;
  for (const bool mmap_reads : {false, true}) {
    // Stock maps the other tables then, so only nvm_dir is ours alone.
    options_.allow_mmap_reads = mmap_reads;
    Open(OnNvm());
    for (uint64_t step = 0; step < 12; ++step) {
      FillRandom(200, 2000, 5000);
      const std::string begin = Key(step * 400);
      const std::string end = Key(step * 400 + 50);
      ASSERT_OK(db_->DeleteRange({}, db_->DefaultColumnFamily(), begin, end));
      model_.erase(model_.lower_bound(begin), model_.lower_bound(end));
      Settle();
      const AddressSpace mapped = MappingsOf(nvm_.path());
      ASSERT_LE(mapped.mappings, limit.mappings);
      ASSERT_LE(mapped.bytes, limit.bytes);
      const uint64_t mapped_cells = MappingsOf(".sst").mappings;
      const uint64_t cells = Stat("cells");
      if (!options_.allow_mmap_reads) {
        most_mapped = std::max(most_mapped, mapped_cells);
        most_unmapped =
            std::max(most_unmapped, cells - std::min(cells, mapped_cells));
      }
    }
    ExpectModel();
    EXPECT_GT(Stat("column_compactions"), 0U);
    EXPECT_GT(Stat("nvm_bytes"), 0U);
    EXPECT_TRUE(FilesBelow(path_, ".log").empty());
  }
  EXPECT_EQ(most_mapped > 0, limit.mappings > 0);
  EXPECT_GT(most_unmapped, 0U);

  // What was written without a mapping can be read in one.
  Close();
  OverrideAddressSpaceLimit(std::nullopt);
  options_.allow_mmap_reads = false;
  options_.disable_auto_compactions = true;
  ASSERT_OK(TryOpen());
  ExpectModel();
  EXPECT_GE(MappingsOf(".sst").mappings, Stat("cells"));
  EXPECT_GT(Stat("filtered_searches"), 0U);
}

TEST_F(LimitsTest, FewThreadsOpenCellsWhenAddressesAreScarce) {
  class Openers : public FileSystemWrapper {
   public:
    Openers() : FileSystemWrapper(FileSystem::Default()) {}
    const char* Name() const override { return "Openers"; }
    IOStatus NewRandomAccessFile(const std::string& path,
                                 const FileOptions& options,
                                 std::unique_ptr<FSRandomAccessFile>* file,
                                 IODebugContext* dbg) override {
      // Gives any other thread its turn.
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      ++(std::this_thread::get_id() == caller ? by_caller : by_others);
      return target()->NewRandomAccessFile(path, options, file, dbg);
    }
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<uint64_t> by_caller{0};
    std::atomic<uint64_t> by_others{0};
  };
  options_.disable_auto_compactions = true;
  Open(OnNvm());
  FillRandom(2000, 1000);
  Flush();
  const auto openers = std::make_shared<Openers>();
  const std::unique_ptr<Env> env = NewCompositeEnv(openers);
  base_env_ = env.get();
  Limit(kNoLimit, 200 * kMiB);
  Open(OnNvm());
  EXPECT_GE(openers->by_caller, Stat("cells"));
  EXPECT_EQ(openers->by_others, 0U);
  Close();
}

TEST_F(LimitsTest, DefaultBudgetWorksUnderALimitOnAddresses) {
  SKIP_UNDER_SANITIZER();
  constexpr uint64_t kLimit = 800'000 * kKiB;
  std::string output;
  ASSERT_EQ(
      RunCommand("ulimit -v " + std::to_string(kLimit / kKiB) +
                     " && SHALE_OPTIONS='nvm_allow_volatile=true;nvm_dir=" +
                     nvm_.path() + "' '" SHALE_BIN "/default_load' " + path_ +
                     " " + nvm_.path() + " 600",
                 &output),
      0)
      << output;
  EXPECT_LE(std::stoull(output), kLimit / 4);
  EXPECT_GT(std::stoull(output), kLimit / 32);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
