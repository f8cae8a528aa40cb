// What is under nvm_dir and the DB directory: devices that are volatile or go
// bad, and file systems whose directories have no lasting inode number.

#include "shale/env/media.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>

#include "shale/env/identity.h"
#include "shale/nvm_l0/backing.h"
#include "shale/nvm_l0/nvm_file.h"
#include "shale/nvm_l0/shutdowns.h"
#include "shale/test/harness.h"
#include "shale/test/patches/sync_points.h"
#include "shale/tools/shale/salvage.h"
#include "shale/wal/end.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class MediaTest : public DbTest {
 protected:
  // Leaves "a" and "b" in a cell each, and "c" in the WAL.
  void OpenAndWrite() {
    Open(OnNvm());
    for (const char* key : {"a", "b"}) {
      Put(key, Value(1, 20'000));
      Flush();
    }
    Put("c", "in the WAL");
  }

  std::vector<TierLink> Links(const char* suffix) const {
    std::vector<TierLink> links;
    EXPECT_OK(FindTierLinks({path_}, &links));
    std::vector<TierLink> chosen;
    std::copy_if(
        links.begin(), links.end(), std::back_inserter(chosen),
        [&](const auto& l) { return Slice(l.path).ends_with(suffix); });
    std::sort(chosen.begin(), chosen.end(),
              [](const auto& a, const auto& b) { return a.path < b.path; });
    return chosen;
  }

  std::string Namespace() const {
    ShaleFile file;
    EXPECT_OK(file.Read(path_));
    return file.nvm_namespace;
  }

  int Salvage(const std::string& flags = "") {
    return RunCommand(SHALE_BIN "/shale salvage " + path_ + " " + flags,
                      &said_);
  }

  std::string said_;
};

class Overlay {
 public:
  Overlay(const std::string& lower, const std::string& top, std::string at)
      : at_(std::move(at)) {
    for (const std::string& dir :
         {lower, top + "/up per", top + "/work", at_}) {
      fs::create_directories(dir);
    }
    const std::string options = "xino=off,lowerdir=" + lower +
                                ",upperdir=" + top + "/up per,workdir=" + top +
                                "/work";
    mounted = mount("none", at_.c_str(), "overlay", 0, options.c_str()) == 0;
  }
  Overlay(const Overlay&) = delete;
  Overlay& operator=(const Overlay&) = delete;
  ~Overlay() {
    if (mounted) {
      umount2(at_.c_str(), MNT_DETACH);
    }
  }

  bool mounted = false;

 private:
  const std::string at_;
};

TEST_F(MediaTest, VolatileDisksAreFoundBelowPartitionsAndMappers) {
  struct stat dir {};
  ASSERT_EQ(stat(disk_.path().c_str(), &dir), 0);
  if (major(dir.st_dev) == 0) {
    GTEST_SKIP() << "the tests' directory is on no block device";
  }
  const auto machine = [&](const std::string& disk, const std::string& boot) {
    const std::string root = disk_ / "root";
    const std::string mapper = root + "/sys/devices/virtual/block/dm-0";
    const std::string part = root + "/sys/devices/" + disk + "/part1";
    fs::remove_all(root);
    for (const std::string& made :
         {mapper + "/slaves", part, root + "/sys/dev/block", root + "/proc"}) {
      fs::create_directories(made);
    }
    WriteFile(part + "/partition", "1\n");
    WriteFile(part + "/../badblocks", "\n");
    WriteFile(root + "/proc/cmdline", boot + "\n");
    fs::create_symlink(part, mapper + "/slaves/part1");
    fs::create_symlink(mapper, root + "/sys/dev/block/" +
                                   std::to_string(major(dir.st_dev)) + ":" +
                                   std::to_string(minor(dir.st_dev)));
    return VolatileBacking(disk_.path(), root);
  };
  const std::string legacy = "platform/e820_pmem/ndbus0/region0/block/pmem0";
  const std::string acpi = "ACPI0012:00/ndbus0/region0/block/pmem0";
  EXPECT_EQ(machine("virtual/block/zram0", "ro"), "zram");
  EXPECT_EQ(machine("virtual/block/ram0", "ro"), "a RAM disk");
  EXPECT_EQ(machine(legacy, "ro memmap=4G!12G"),
            "RAM that memmap= has set aside");
  EXPECT_EQ(machine(legacy, "ro memmap=4G$12G"), "");
  EXPECT_EQ(machine(acpi, "ro memmap=4G!12G"), "");

  EXPECT_FALSE(HasBadBlocks(disk_.path(), disk_ / "root"));
  WriteFile(disk_ / "root/sys/devices/" + acpi + "/badblocks", "2048 8\n");
  EXPECT_TRUE(HasBadBlocks(disk_.path(), disk_ / "root"));
}

TEST_F(MediaTest, OverlayOnTmpfsIsRefusedUnlessTheDbIsAlreadyThere) {
  const TempDir memory = TempDir::InMemory();
  const Overlay overlay(disk_ / "lower", memory.path(), disk_ / "nvm");
  if (!overlay.mounted) {
    GTEST_SKIP() << "mounting takes a privilege";
  }
  const std::string settings = "l0_size=4M;nvm_dir=" + disk_ / "nvm";
  EXPECT_TRUE(FailsWith(TryOpen(settings),
                        {"an overlay on tmpfs", "nvm_allow_volatile=true"}));
  Open(settings + ";nvm_allow_volatile=true");
  Put("key", "value");
  Open(settings);
  ExpectModel();
  Close();
  EXPECT_NE(ReadFile(path_ + "/LOG").find("is on an overlay on tmpfs"),
            std::string::npos);
}

TEST_F(MediaTest, RamfsIsRefused) {
  const std::string dir = disk_ / "ramfs";
  fs::create_directory(dir);
  if (mount("none", dir.c_str(), "ramfs", 0, nullptr) != 0) {
    GTEST_SKIP() << "mounting takes a privilege";
  }
  EXPECT_TRUE(
      FailsWith(TryOpen("nvm_dir=" + dir), {"ramfs, which a reboot empties"}));
  umount2(dir.c_str(), MNT_DETACH);
}

TEST_F(MediaTest, DbOnAnOverlayKeepsItsNamespaceOverARemount) {
  const TempDir lower = TempDir::InMemory();
  std::optional<Overlay> overlay;
  const auto remount = [&] {
    overlay.reset();
    return overlay.emplace(lower.path(), disk_ / "top", disk_ / "at").mounted;
  };
  if (!remount()) {
    GTEST_SKIP() << "mounting takes a privilege";
  }
  path_ = disk_ / "at/db";
  OpenAndWrite();
  Close();
  const std::string first = Namespace();
  ASSERT_TRUE(remount());
  fs::create_directory(disk_ / "at/takes the next inode number");
  Open(OnNvm());
  EXPECT_EQ(Namespace(), first);
  ExpectModel();
  Close();

  ASSERT_EQ(RunCommand("cp -a " + path_ + " " + disk_ / "at/copy"), 0);
  path_ = disk_ / "at/copy";
  Open(OnNvm());
  EXPECT_NE(Namespace(), first);
  ExpectModel();
  Close();
}

TEST_F(MediaTest, LargeCellsGrowInHugeStepsAndSmallOnesDoNot) {
  fs::create_directory(nvm_ / "space");
  std::shared_ptr<Container> container;
  ASSERT_OK(Container::Open(nvm_ / "space", 1, {7 * kMiB, 64 * kMiB, true},
                            &container));
  std::unique_ptr<NvmFile> cell;
  ASSERT_OK(NvmFile::NewCell(container, 256 * kKiB, &cell));
  std::set<uint64_t> lengths = {fs::file_size(cell->path())};
  for (int i = 0; i < 13; ++i) {
    ASSERT_OK(cell->Append(std::string(512 * kKiB, 'x')));
    lengths.insert(fs::file_size(cell->path()));
  }
  // The last step would not fit in the budget, so it takes just what it needs.
  EXPECT_EQ(lengths, (std::set{256 * kKiB, 512 * kKiB, kMiB, 1536 * kKiB,
                               2 * kMiB, 4 * kMiB, 6 * kMiB, 6656 * kKiB}));
  ASSERT_OK(cell->Sync());
  EXPECT_EQ(ReadFile(cell->path()), std::string(6656 * kKiB, 'x'));
  for (const auto& [planned, length] : {std::pair(2560 * kKiB, 2560 * kKiB),
                                        std::pair(3840 * kKiB, 4 * kMiB)}) {
    std::exchange(cell, nullptr)->Discard();
    container->StopRecyclingCells();
    ASSERT_OK(NvmFile::NewCell(container, planned, &cell));
    EXPECT_EQ(fs::file_size(cell->path()), length);
  }
  container->Close();
}

class OnDaxTest : public MediaTest {
 protected:
  void SetUp() override {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it.
    if (std::getenv("SHALE_TEST_DAX_DIR") == nullptr) {
      GTEST_SKIP() << "it is for the guest, whose device it damages";
    }
  }

  // Puts a block of the file on the driver's list of bad ones.
  static void Poison(const std::string& path, int block) {
    Descriptor fd;
    ASSERT_OK(OpenFile(path, O_RDONLY, &fd));
    ASSERT_OK(SyncFile(fd, path));
    ASSERT_EQ(ioctl(fd.get(), FIBMAP, &block), 0);
    ASSERT_GT(block, 0);
    WriteFile(DisksUnder(path).at(0) + "/badblocks",
              std::to_string(block * 8) + " 8\n");
    ASSERT_TRUE(HasBadBlocks(path));
  }
};

TEST_F(OnDaxTest, WalGrowsInHugeSteps) {
  options_.write_buffer_size = 16 * kMiB;
  Open(OnNvm("l0_size=64M"));
  Put("small", "value");
  EXPECT_LE(fs::file_size(Links(".log").at(0).target), 64 * kKiB);
  FillRandom(25, 100'000);
  EXPECT_EQ(fs::file_size(Links(".log").at(0).target), 2 * kHugePage);
}

TEST_F(OnDaxTest, FilesWithBadBlocksStopAnOpenUntilTheyAreSalvaged) {
  OpenAndWrite();
  Close();
  EXPECT_EQ(VolatileBacking(nvm_.path()), "");
  WriteFile(nvm_ / "other", std::string(kPageSize, 'x'));
  Poison(nvm_ / "other", 0);
  options_.avoid_flush_during_recovery = true;
  Open(OnNvm());
  Close();

  // A WAL can do without its end page.
  const std::string end = WalEndPath(Links(".log").at(0).target);
  WriteFile(end, std::string(kPageSize, 'x'));
  Poison(end, 0);
  EXPECT_TRUE(FailsWith(TryOpen(OnNvm()), {"bad block in 1", ".end"}));
  EXPECT_EQ(Salvage("--accept_loss"), 0) << said_;
  Open(OnNvm());
  ExpectModel();
  Close();

  const TierLink cell = Links(".sst").at(0);
  Poison(cell.target, 2);
  Poison(Links(".log").at(0).target, 0);
  EXPECT_TRUE(FailsWith(TryOpen(OnNvm()), {"bad block in 2", "shale salvage"}));
  EXPECT_EQ(Salvage(), 2);
  EXPECT_EQ(Salvage("--accept_loss"), 0) << said_;
  EXPECT_FALSE(fs::exists(cell.target));
  model_.erase("a");
  model_.erase("c");
  Open(OnNvm());
  ExpectModel();
  FillRandom(100, 4000);
  Flush();
  ExpectModel();
}

#ifndef NDEBUG
class ShutdownTest : public MediaTest {
 protected:
  ShutdownTest() {
    points_.At("shale::ShutdownCount", [this](void* count) {
      *static_cast<std::optional<ShutdownCount>*>(count) = device_;
    });
  }

  // Leaves the record as it is while the DB is open.
  void Crash() {
    const std::string path = Namespace() + "/DEVICE";
    const std::string record = ReadFile(path);
    Close();
    WriteFile(path, record);
  }

  ShutdownCount device_ = {"dimm-1", 7};
  SyncPoints points_;
};

TEST_F(ShutdownTest, OnlyOneUnderAnOpenDbCounts) {
  OpenAndWrite();
  Crash();
  Open(OnNvm());
  Close();
  ++device_.count;
  Open(OnNvm());
  Crash();
  device_ = {"dimm-2", 0};
  Open(OnNvm());
  ExpectModel();
  Crash();
  ++device_.count;
  EXPECT_TRUE(
      FailsWith(TryOpen(OnNvm()), {"unsafe shutdown", "shale salvage"}));
  DB* reader = nullptr;
  EXPECT_TRUE(FailsWith(DB::OpenForReadOnly(options_, path_, &reader),
                        {"unsafe shutdown"}));
}

TEST_F(ShutdownTest, SalvageDropsOnlyTheCellsThatItDamaged) {
  OpenAndWrite();
  Crash();
  ++device_.count;
  const std::string cell = Links(".sst").at(0).target;
  WriteFile(cell, ReadFile(cell).replace(4096, 64, 64, '\0'));
  admin::Target target;
  target.db_dir = path_;
  for (const bool accept : {false, true}) {
    EXPECT_TRUE(FailsWith(TryOpen(OnNvm()), {"unsafe shutdown"}));
    admin::Loss loss;
    ASSERT_OK(admin::Salvage(target, accept, &loss));
    ASSERT_EQ(loss.tables.size(), 1U);
    EXPECT_EQ(loss.tables[0].first_key, "a");
    EXPECT_NE(loss.media.find("unsafe shutdown"), std::string::npos);
  }
  model_.erase("a");
  Open(OnNvm());
  ExpectModel();
}

TEST_F(ShutdownTest, NewerRecordIsRefusedAndNoneIsAccepted) {
  OpenAndWrite();
  Close();
  WriteFile(Namespace() + "/DEVICE", "format_version=2\n");
  EXPECT_TRUE(FailsWith(TryOpen(OnNvm()), {"DEVICE", "newer Shale"}));
  fs::remove(Namespace() + "/DEVICE");
  Open(OnNvm());
  ExpectModel();
}

TEST_F(MediaTest, OnNfsTheFileHandleTellsACopyWithTheSameInodeNumber) {
  SyncPoints points;
  points.At("shale::DirectoryIdentity::Read", [](void* found) {
    *static_cast<DirectoryIdentity*>(found) = {DirectoryIdentity::Kind::kNfs,
                                               "42", "", ""};
  });
  DirectoryIdentity identity;
  ASSERT_OK(identity.Read(disk_.path()));
  EXPECT_TRUE(identity.Matches("42"));  // As a release has recorded it.
  EXPECT_FALSE(identity.Matches("43"));
  if (identity.handle.empty()) {
    GTEST_SKIP() << "the tests' directory has no file handles";
  }
  OpenAndWrite();
  Close();
  const std::string first = Namespace();
  fs::rename(path_, disk_ / "moved");
  path_ = disk_ / "moved";
  Open(OnNvm());
  EXPECT_EQ(Namespace(), first);
  Close();
  ASSERT_EQ(RunCommand("cp -a " + path_ + " " + disk_ / "copy"), 0);
  path_ = disk_ / "copy";
  Open(OnNvm());
  EXPECT_NE(Namespace(), first);
  ExpectModel();
  Close();
}
#endif

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
