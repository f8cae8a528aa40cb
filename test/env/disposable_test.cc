// What disposable=true lets an open reclaim, and all that it does not.

#include "rocksdb/utilities/checkpoint.h"
#include "shale/env.h"
#include "shale/env/removal_watch.h"
#include "shale/test/mirrored_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class DisposableTest : public MirroredDbTest {
 protected:
  DisposableTest() {
    // That keeps witnesses inside it.
    fs::permissions(disk_.path(), fs::perms::sticky_bit, fs::perm_options::add);
    fs::create_directory(job_);
    path_ = job_ + "/db";
    // As if each DB had been closed by a process that is gone.
    SetRemovalWatchForTest(false);
  }
  ~DisposableTest() override { SetRemovalWatchForTest(true); }

  void Make(const std::string& more = "disposable=true") {
    Open(Both(more));
    FillRandom(20, 100);
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    Put("in", "the WAL");
    Close();
  }

  // How many of the DB's three namespaces outlive the open of another DB.
  size_t Survivors() {
    Options options = options_;
    const auto env = NewEnv(Both(), base_env_);
    options.env = env.get();
    DB* db = nullptr;
    EXPECT_OK(DB::Open(options, disk_ / "other", &db));
    delete db;
    EXPECT_OK(DestroyDB(disk_ / "other", options));
    return Namespaces();
  }

  size_t Namespaces() {
    return FilesBelow(nvm_.path(), "OWNER").size() + NamespacesOn(server_) +
           NamespacesOn(second_);
  }

  std::string WitnessDir() const {
    return disk_ / ".shale-disposable-" + std::to_string(geteuid());
  }

  const std::string job_ = disk_ / "job";
};

TEST_F(DisposableTest, NextOpenReclaimsARemovedDbOnceItHasNoWriter) {
  Make();
  EXPECT_EQ(Survivors(), 3U);
  ASSERT_OK(TryOpen());
  fs::remove_all(job_);
  EXPECT_EQ(Survivors(), 3U);
  db_.reset();
  EXPECT_EQ(Survivors(), 0U);
  EXPECT_TRUE(fs::is_empty(WitnessDir()));
}

TEST_F(DisposableTest, ProcessThatClosedADbReclaimsItOnceItIsRemoved) {
  SetRemovalWatchForTest(true);
  Make();
  ExpectModelAt(path_);
  EXPECT_EQ(Namespaces(), 3U);
  fs::remove_all(job_);
  EXPECT_TRUE(Eventually([&] { return fs::is_empty(WitnessDir()); }));
  EXPECT_EQ(Namespaces(), 0U);
}

TEST_F(DisposableTest, GcReclaimsOnlyWhenItIsAsked) {
  Make();
  fs::remove_all(path_);
  for (const std::string& place : {nvm_.path(), server_.uri(), second_.uri()}) {
    EXPECT_EQ(Tool("gc " + place)["namespaces"][0]["state"], "abandoned");
    EXPECT_EQ(Tool("gc --disposable " + place)["namespaces"][0]["state"],
              "deleted");
    EXPECT_TRUE(Tool("gc " + place)["namespaces"].empty());
  }
}

TEST_F(DisposableTest, NewDbAtTheSamePathReclaimsOnlyTheOldOne) {
  Make();
  fs::remove_all(path_);
  model_.clear();
  Make();
  EXPECT_EQ(Survivors(), 3U);
  ExpectModelAt(path_);
}

TEST_F(DisposableTest, CopyOfARemovedDbKeepsItsDataIfItOpensFirst) {
  Make();
  ASSERT_EQ(RunCommand("cp -a " + job_ + " " + disk_ / "copy"), 0);
  fs::remove_all(job_);
  ExpectModelAt(disk_ / "copy/db");
  EXPECT_EQ(Survivors(), 3U);
  ExpectModelAt(disk_ / "copy/db");
}

TEST_F(DisposableTest, RenamedDbIsKept) {
  Make();
  fs::rename(job_, disk_ / "renamed");
  EXPECT_EQ(Survivors(), 3U);
  ExpectModelAt(disk_ / "renamed/db");
  fs::remove_all(disk_ / "renamed");
  EXPECT_EQ(Survivors(), 0U);
}

// So it looks when its disk is unmounted, and from another container.
TEST_F(DisposableTest, DbOutOfSightIsKept) {
  Make();
  const TempDir hidden = TempDir::OnDisk();
  fs::rename(job_, hidden / "job");
  fs::rename(WitnessDir(), hidden / "witnesses");
  EXPECT_EQ(Survivors(), 3U);
}

TEST_F(DisposableTest, DbOfAnotherHostIsKept) {
  Make();
  fs::remove_all(path_);
  const std::string owner = FilesBelow(nvm_.path(), "OWNER").begin()->first;
  std::string text = ReadFile(owner);
  WriteFile(owner, text.insert(text.find("\nhost=") + 6, "another-"));
  EXPECT_EQ(Survivors(), 1U);
}

TEST_F(DisposableTest, DbThatIsNoLongerDisposableIsKept) {
  Make();
  // This server never hears of the change.
  second_.Kill();
  Make("");
  ASSERT_OK(second_.Start());
  fs::remove_all(path_);
  EXPECT_EQ(Survivors(), 3U);
}

TEST_F(DisposableTest, DbThatLostOnlyItsMarkIsKept) {
  Make();
  ASSERT_TRUE(fs::remove(path_ + "/DISPOSABLE"));
  EXPECT_EQ(Survivors(), 3U);
  // The witness that is left is of an earlier generation.
  Make("");
  fs::remove_all(path_);
  EXPECT_EQ(Survivors(), 3U);
}

// Spark goes back to a version in place. It keeps each table that it has
// uploaded, if that shows the right size, and deletes every other file.
TEST_F(DisposableTest, CheckpointLoadedOverItsDbLeavesNothingBehind) {
  Make();
  ASSERT_OK(TryOpen());
  for (const bool keeps_tables : {true, true, false, true}) {
    FillRandom(20, 100);
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    Put("in", "a cell");
    const TempDir parent = TempDir::OnDisk();
    const fs::path version = parent / "version";
    Checkpoint* checkpoint = nullptr;
    ASSERT_OK(Checkpoint::Create(db_.get(), &checkpoint));
    ASSERT_OK(
        std::unique_ptr<Checkpoint>(checkpoint)->CreateCheckpoint(version));
    ASSERT_GT(Stat("remote_files"), 0U);
    ASSERT_OK(db_->Put(WriteOptions(), "in", "a later version"));
    ASSERT_OK(db_->Flush(FlushOptions()));
    Close();

    size_t kept_links = 0;
    for (const fs::path& file : fs::directory_iterator(path_)) {
      const fs::path uploaded = version / file.filename();
      if (keeps_tables && file.extension() == ".sst" && fs::exists(file) &&
          fs::exists(uploaded) &&
          fs::file_size(file) == fs::file_size(uploaded)) {
        kept_links += fs::is_symlink(file) ? 1 : 0;
      } else {
        fs::remove(file);
      }
    }
    ASSERT_EQ(kept_links > 0, keeps_tables);
    // Another partition opens meanwhile.
    EXPECT_EQ(Survivors(), keeps_tables ? 1U : 0U);
    fs::copy(version, path_,
             fs::copy_options::recursive | fs::copy_options::skip_existing);
    Open(Both("disposable=true"));
    ExpectModel();
    EXPECT_EQ(Survivors(), 3U);
    EXPECT_EQ(FilesBelow(nvm_.path(), ".sst").size(), kept_links);
  }
  Close();
  fs::remove_all(job_);
  EXPECT_EQ(Survivors(), 0U);
  EXPECT_TRUE(fs::is_empty(WitnessDir()));
}

TEST_F(DisposableTest, WitnessThatOthersCouldHaveWrittenIsIgnored) {
  Make();
  fs::remove_all(path_);
  fs::permissions(WitnessDir(), fs::perms::all);
  EXPECT_EQ(Survivors(), 3U);
}

TEST_F(DisposableTest, DestroyingACopyLeavesTheOriginalDisposable) {
  Make();
  ASSERT_EQ(RunCommand("cp -a " + path_ + " " + disk_ / "copy"), 0);
  ASSERT_OK(DestroyDB(disk_ / "copy", options_));
  EXPECT_FALSE(fs::exists(disk_ / "copy"));
  EXPECT_EQ(Survivors(), 3U);
  fs::remove_all(path_);
  EXPECT_EQ(Survivors(), 0U);
}

TEST_F(DisposableTest, NewerMarkIsRefused) {
  Make();
  WriteFile(path_ + "/DISPOSABLE", "format_version=99\n");
  EXPECT_TRUE(FailsWith(TryOpen(), {"version 99", "newer Shale"}));
  EXPECT_TRUE(FailsWith(DestroyDB(path_, options_), {"version 99"}));
  fs::remove_all(path_);
  EXPECT_EQ(Survivors(), 3U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
