// Checkpoints of tiered files: what is copied, what is linked, and what stays.

#include "shale/env/twins.h"

#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "rocksdb/sst_file_manager.h"
#include "rocksdb/utilities/backup_engine.h"
#include "rocksdb/utilities/checkpoint.h"
#include "shale/env/tiers.h"
#include "shale/test/tiered_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class TwinsTest : public TieredDbTest {
 protected:
  // Leaves tables on the server and in cells, and then lets nothing move.
  void OpenAtRest() {
    Open(OnNvm(Remote()));
    FillRandom(300, 4000);
    ASSERT_OK(db_->CompactRange({}, nullptr, nullptr));
    options_.disable_auto_compactions = true;
    Open(OnNvm(Remote()));
    FillRandom(100, 4000);
    Flush();
    ASSERT_GT(Stat("remote_files"), 0U);
    ASSERT_GT(Stat("cells"), 0U);
  }

  static Status Take(DB* db, const std::string& dir) {
    Checkpoint* checkpoint = nullptr;
    EXPECT_OK(Checkpoint::Create(db, &checkpoint));
    return std::unique_ptr<Checkpoint>(checkpoint)
        ->CreateCheckpoint(dir, ~uint64_t{0});
  }
  void Take(const std::string& name) {
    ASSERT_OK(Take(db_.get(), disk_ / name));
  }

  uint64_t TieredTables() const {
    std::vector<TierLink> links;
    EXPECT_OK(FindTierLinks({path_}, &links));
    return std::count_if(links.begin(), links.end(), [](const TierLink& link) {
      return Slice(link.path).ends_with(".sst");
    });
  }

  std::map<std::string, uint64_t> Kept() const {
    return FilesBelow(path_, kTwinSuffix);
  }
  void Trim(std::chrono::seconds idle) {
    Tiers::Find(path_)->twins().Trim(idle);
  }
};

TEST_F(TwinsTest, EachTableIsCopiedOnceAndCheckpointsOutliveTheDb) {
  OpenAtRest();
  Put("in", "the WAL");
  const uint64_t tables = TieredTables();
  Take("first");
  EXPECT_EQ(Stat("twin_copies"), tables);
  EXPECT_EQ(Kept().size(), tables);
  EXPECT_EQ(Stat("twin_bytes"), BytesBelow(path_, kTwinSuffix));
  EXPECT_EQ(Stat("twin_copied_bytes"), Stat("twin_bytes"));

  // As Flink does. The WAL grows meanwhile.
  fs::remove_all(disk_ / "first");
  Tiers::Find(path_)->TrimFreeList();
  Put("later", "in the WAL");
  Take("second");
  EXPECT_EQ(Stat("twin_copies"), tables);
  EXPECT_EQ(Stat("twin_links"), tables);

  Open(OnNvm(Remote()));
  Take("third");
  EXPECT_EQ(Stat("twin_links"), tables);
  EXPECT_EQ(Stat("twin_copies"), TieredTables() - tables);
  std::vector<LiveFileMetaData> live;
  db_->GetLiveFilesMetaData(&live);
  for (const LiveFileMetaData& table : live) {
    const std::string held = disk_ / "third/" + table.relative_filename;
    EXPECT_FALSE(fs::is_symlink(held));
    EXPECT_EQ(fs::file_size(held), table.size);
  }
  Close();
  ASSERT_OK(DestroyDB(path_, options_));
  EXPECT_FALSE(fs::exists(path_));
  ExpectModelAt(disk_ / "second");
  ExpectModelAt(disk_ / "third");
}

TEST_F(TwinsTest, CheckpointsAtOnceShareOneCopy) {
  OpenAtRest();
  std::thread other([&] { Take("a"); });
  Take("b");
  other.join();
  EXPECT_EQ(Stat("twin_copies"), TieredTables());
  EXPECT_EQ(Stat("twin_links"), TieredTables());
  ExpectModelAt(disk_ / "a");
  ExpectModelAt(disk_ / "b");
}

TEST_F(TwinsTest, LinkReplacesNoFile) {
  OpenAtRest();
  Take("a");
  WriteFile(disk_ / "mine", "text");
  std::vector<TierLink> links;
  ASSERT_OK(FindTierLinks({path_}, &links));
  for (const TierLink& link : links) {
    EXPECT_TRUE(FailsWith(Env::Default()->LinkFile(link.path, disk_ / "mine"),
                          {"exists"}));
  }
  EXPECT_EQ(ReadFile(disk_ / "mine"), "text");
}

TEST_F(TwinsTest, TwinGoesWithItsTableUnderRateLimitedDeletion) {
  options_.sst_file_manager.reset(NewSstFileManager(
      Env::Default(), nullptr, "", 1 << 30, true, nullptr, 100, 4096));
  OpenAtRest();
  Take("held");
  ASSERT_GT(Stat("twin_bytes"), 0U);
  ASSERT_OK(db_->CompactRange({}, nullptr, nullptr));
  EXPECT_TRUE(Eventually([&] { return Stat("twin_bytes") == 0; }));
  Close();
  EXPECT_TRUE(Eventually([&] { return Kept().empty(); }));
  ExpectModelAt(disk_ / "held");
}

TEST_F(TwinsTest, SpareTwinsGoWhenIdleAndAtClose) {
  OpenAtRest();
  Take("a");
  Trim({});
  EXPECT_EQ(Kept().size(), TieredTables());
  fs::remove_all(disk_ / "a");
  Trim({});
  EXPECT_TRUE(Kept().empty());
  EXPECT_EQ(Stat("twin_bytes"), 0U);
  Take("b");
  EXPECT_EQ(Stat("twin_copies"), 2 * TieredTables());
  fs::remove_all(disk_ / "b");
  Close();
  EXPECT_TRUE(Kept().empty());
}

TEST_F(TwinsTest, TwinThatIsCutShortOrDeletedIsMadeAgain) {
  OpenAtRest();
  Take("a");
  Take("linked");
  const auto twins = Kept();
  fs::resize_file(twins.begin()->first, 100);
  fs::remove(twins.rbegin()->first);
  Take("b");
  EXPECT_EQ(Stat("twin_copies"), twins.size() + 2);
  EXPECT_EQ(Kept(), twins);
  EXPECT_EQ(Stat("twin_bytes"), BytesBelow(path_, kTwinSuffix));
  ExpectModelAt(disk_ / "b");
}

TEST_F(TwinsTest, TableWithTheNumberAndSizeOfAnOldOneIsCopied) {
  for (const char* life : {"one", "two"}) {
    Open(OnNvm());
    Put("key", life);
    Flush();
    Take(life);
    EXPECT_EQ(Stat("twin_links"), 0U);
    EXPECT_EQ(Kept().size(), 1U);
    Close();
    ExpectModelAt(disk_ / life);
    // As a DestroyDB that knows no twins leaves it.
    for (const auto& file : fs::directory_iterator(path_)) {
      if (!IsTwin(file.path().native())) {
        fs::remove(file);
      }
    }
  }
}

TEST_F(TwinsTest, CheckpointOnAnotherFileSystemMakesAndBreaksNoTwin) {
  const TempDir elsewhere = TempDir::InMemory();
  OpenAtRest();
  ASSERT_OK(Take(db_.get(), elsewhere / "a"));
  EXPECT_TRUE(Kept().empty());
  Take("near");
  ASSERT_OK(Take(db_.get(), elsewhere / "b"));
  EXPECT_EQ(Stat("twin_copies"), 3 * TieredTables());
  EXPECT_EQ(Kept().size(), TieredTables());
  ExpectModelAt(elsewhere / "b");
}

TEST_F(TwinsTest, ReaderLinksTwinsAndMakesNone) {
  OpenAtRest();
  Take("a");
  Close();
  fs::remove(Kept().begin()->first);
  const auto twins = Kept();
  DB* opened = nullptr;
  ASSERT_OK(DB::OpenForReadOnly(options_, path_, &opened));
  const std::unique_ptr<DB> reader(opened);
  ASSERT_OK(Take(reader.get(), disk_ / "b"));
  EXPECT_EQ(Kept(), twins);
  for (const auto& [path, size] : twins) {
    EXPECT_EQ(fs::hard_link_count(path), 3U);
  }
  ExpectModelAt(disk_ / "b");
}

TEST_F(TwinsTest, ExportLinksThemAndBackupsStayIncremental) {
  OpenAtRest();
  BackupEngine* opened = nullptr;
  ASSERT_OK(BackupEngine::Open(BackupEngineOptions(disk_ / "backups"),
                               Env::Default(), &opened));
  const std::unique_ptr<BackupEngine> backups(opened);
  ASSERT_OK(backups->CreateNewBackup(db_.get()));
  const auto shared = FilesBelow(disk_ / "backups", ".sst");
  Take("a");
  ASSERT_OK(backups->CreateNewBackup(db_.get()));
  EXPECT_EQ(FilesBelow(disk_ / "backups", ".sst"), shared);
  EXPECT_TRUE(FilesBelow(disk_ / "backups", kTwinSuffix).empty());

  Checkpoint* checkpoint = nullptr;
  ASSERT_OK(Checkpoint::Create(db_.get(), &checkpoint));
  ExportImportFilesMetaData* files = nullptr;
  ASSERT_OK(std::unique_ptr<Checkpoint>(checkpoint)
                ->ExportColumnFamily(db_->DefaultColumnFamily(),
                                     disk_ / "export", &files));
  delete files;
  EXPECT_EQ(Stat("twin_links"), TieredTables());
  EXPECT_EQ(Stat("twin_copies"), TieredTables());
}

TEST_F(TwinsTest, DrainLeavesNone) {
  OpenAtRest();
  Take("a");
  Close();
  ASSERT_FALSE(Kept().empty());
  ASSERT_EQ(RunCommand(SHALE_BIN "/shale drain " + path_), 0);
  EXPECT_TRUE(Kept().empty());
  ExpectModelAt(path_);
  ExpectModelAt(disk_ / "a");
}

TEST_F(TwinsTest, TheyGiveWayOnAFullDisk) {
  TempDir small = TempDir::InMemory();
  if (!small.Mount("size=4M")) {
    GTEST_SKIP() << "mounting takes a privilege";
  }
  path_ = small / "db";
  options_.allow_fallocate = false;
  OpenAtRest();
  const auto leave_free = [&](uint64_t bytes) {
    fs::remove(small / "ballast");
    WriteFile(small / "ballast",
              std::string(fs::space(small.path()).available - bytes, 'x'));
  };
  EXPECT_OK(Take(db_.get(), small / "a"));
  const uint64_t bytes = Stat("twin_bytes");
  fs::remove_all(small / "a");
  leave_free(bytes / 2);
  Trim(std::chrono::hours(1));
  EXPECT_TRUE(Kept().empty());

  leave_free(bytes - 16 * kKiB);
  EXPECT_TRUE(Take(db_.get(), small / "b").IsNoSpace());
  EXPECT_GT(Stat("twin_copies"), TieredTables());
  EXPECT_TRUE(Kept().empty());
  ExpectModel();
  Close();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
