// What may be deleted from a tier, and on what proof.

#include <filesystem>

#include "rocksdb/sst_file_manager.h"
#include "shale/nvm_l0/namespace.h"
#include "shale/test/tiered_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class DeletionTest : public TieredDbTest {
 protected:
  // Leaves tables on the server and in cells, an empty WAL, and the DB closed.
  void FillTiers(const std::string& more = "") {
    options_.disable_auto_compactions = true;
    Open(OnNvm(Remote(more)));
    FillRandom(200, 2000);
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    FillRandom(100, 2000);
    Flush();
    ASSERT_GT(Stat("remote_files"), 0U);
    ASSERT_GT(Stat("cells"), 0U);
    Close();
  }

  // In nvm_dir and on the server.
  std::pair<size_t, size_t> Tables() const {
    return {FilesBelow(nvm_.path(), ".sst").size(), FilesOn(server_)};
  }
  size_t Wals() const { return FilesBelow(nvm_.path(), ".log").size(); }

  std::string Space() const {
    return fs::directory_iterator(nvm_.path())->path();
  }

  // The links in the DB directory whose targets begin and end so, by name.
  std::set<std::string> Links(const std::string& to, const char* suffix) const {
    std::set<std::string> links;
    for (const auto& entry : fs::directory_iterator(path_)) {
      if (entry.is_symlink() && entry.path().extension() == suffix &&
          fs::read_symlink(entry).native().rfind(to, 0) == 0) {
        links.insert(entry.path());
      }
    }
    return links;
  }

  void TakeAway(const std::string& path) { fs::rename(path, away_); }

  // Whatever has taken its place goes, as under a mount.
  void BringBack(const std::string& path) {
    Close();
    fs::remove_all(path);
    fs::rename(away_, path);
  }

  static int Shale(const std::string& arguments) {
    return RunCommand(SHALE_BIN "/shale " + arguments);
  }

  const std::string data_ = disk_ / "data";
  const std::string away_ = disk_ / "away";
};

TEST_F(DeletionTest, TablesOutliveTheAbsenceOfTheirDirectory) {
  for (auto* paths : {&options_.cf_paths, &options_.db_paths}) {
    *paths = {{data_, kMiB << 20}};
    FillTiers();
    const auto tables = Tables();
    TakeAway(data_);
    options_.paranoid_checks = false;
    // The second open finds an empty directory, as at a mount point.
    for (int open = 0; open < 2; ++open) {
      ASSERT_OK(TryOpen());
      EXPECT_EQ(Tables(), tables);
    }
    BringBack(data_);
    options_.paranoid_checks = true;
    ExpectModelAt(path_);
    ASSERT_OK(DestroyDB(path_, options_, {{"default", options_}}));
    EXPECT_EQ(Tables(), std::pair(size_t{0}, size_t{0}));
    paths->clear();
    model_.clear();
  }
}

TEST_F(DeletionTest, TableOutlivesTheAbsenceOfItsLink) {
  FillTiers();
  const auto tables = Tables();
  for (const std::string& tier : {nvm_.path(), std::string("remote:")}) {
    const std::string link = *Links(tier, ".sst").begin();
    TakeAway(link);
    options_.paranoid_checks = false;
    ASSERT_OK(TryOpen());
    Close();
    EXPECT_EQ(Tables(), tables);
    options_.paranoid_checks = true;
    if (tier == nvm_.path()) {
      EXPECT_TRUE(FailsWith(TryOpen(Remote()),
                            {fs::path(link).filename(), "bring it back"}));
    }
    BringBack(link);
    ExpectModelAt(path_);
  }
  const std::string link = *Links("remote:", ".sst").begin();
  TakeAway(link);
  EXPECT_EQ(Shale("drain " + path_), 1);
  EXPECT_EQ(Tables(), tables);
  BringBack(link);
  EXPECT_EQ(Shale("drain " + path_), 0);
  ExpectModelAt(path_);
}

TEST_F(DeletionTest, NamespaceStaysThoughTheDirectoryInItsLinksPlaceHasFilled) {
  options_.cf_paths = {{data_, kMiB << 20}};
  FillTiers();
  TakeAway(data_);
  options_.paranoid_checks = false;
  ASSERT_OK(TryOpen());
  ASSERT_OK(db_->Put(WriteOptions(), "new", "row"));
  Flush();
  const auto tables = Tables();
  EXPECT_TRUE(FailsWith(TryOpen(";"), {"of the MANIFEST", "bring it back"}));
  EXPECT_EQ(Tables(), tables);
  fs::copy(away_, data_,
           fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  model_["new"] = "row";
  ExpectModelAt(path_);
}

TEST_F(DeletionTest, ManifestMadeWithoutADirectoryProvesNothing) {
  options_.db_paths = {{data_, kMiB << 20}};
  FillTiers();
  const auto tables = Tables();
  for (const bool best_efforts : {true, false}) {
    TakeAway(data_);
    if (!best_efforts) {
      fs::remove(path_ + "/CURRENT");
      for (const std::string& wal : Links("", ".log")) {
        fs::remove(wal);
      }
    }
    options_.best_efforts_recovery = best_efforts;
    ASSERT_OK(TryOpen());
    EXPECT_EQ(Stat("cells"), 0U);
    EXPECT_EQ(Tables(), tables);
    BringBack(data_);
    options_.best_efforts_recovery = false;
    ASSERT_OK(RepairDB(path_, options_));
    ExpectModelAt(path_);
  }
}

TEST_F(DeletionTest, RepairWaitsForAnUnmountedDirectory) {
  options_.db_paths = {{data_, kMiB << 20}, {disk_ / "unused", kMiB << 20}};
  FillTiers();
  TakeAway(data_);
  fs::create_directory(data_);
  EXPECT_TRUE(FailsWith(RepairDB(path_, options_), {data_, "link_dir"}));
  BringBack(data_);
  WriteFile(Space() + "/1-9999.sst", "left by a crash");
  ASSERT_OK(RepairDB(path_, options_));
  ExpectModelAt(path_);
}

TEST_F(DeletionTest, NamespaceIsNotForgottenWhileItAndItsLinksAreAway) {
  options_.cf_paths = {{data_, kMiB << 20}};
  FillTiers("nvm_wal=false");
  TakeAway(data_);
  const std::string space = Space();
  fs::rename(space, nvm_ / "away");
  options_.paranoid_checks = false;
  EXPECT_TRUE(FailsWith(TryOpen(), {space, data_}));
  fs::rename(nvm_ / "away", space);
  BringBack(data_);
  ExpectModelAt(path_);
}

TEST_F(DeletionTest, WalOutlivesTheAbsenceOfItsDirectory) {
  options_.wal_dir = data_;
  FillTiers("nvm_wal=true");
  for (const bool empty : {true, false}) {
    ASSERT_OK(TryOpen());
    if (!empty) {
      Put("only in", "the WAL");
    }
    Close();
    TakeAway(data_);
    ASSERT_OK(TryOpen());
    EXPECT_EQ(Wals(), 2U);
    BringBack(data_);
    ExpectModelAt(path_);
    EXPECT_EQ(Wals(), 1U);
  }
}

TEST_F(DeletionTest, NewestWalOutlivesTheAbsenceOfItsLink) {
  Open(OnNvm());
  ColumnFamilyHandle* handle = nullptr;
  ASSERT_OK(db_->CreateColumnFamily(options_, "other", &handle));
  Put("in", "the first WAL");
  ASSERT_OK(db_->Put(WriteOptions(), handle, "key", "value"));
  ASSERT_OK(db_->Flush(FlushOptions(), handle));
  ASSERT_OK(db_->DropColumnFamily(handle));
  delete handle;
  Put("and in", "the second");
  Close();
  ASSERT_EQ(Links("", ".log").size(), 2U);
  const std::string link = *Links("", ".log").rbegin();
  const std::string wal = fs::read_symlink(link);
  TakeAway(link);
  EXPECT_TRUE(FailsWith(TryOpen(";"), {"the newest WAL"}));
  ASSERT_OK(TryOpen());
  EXPECT_TRUE(fs::exists(wal));

  // Stock too would now skip that WAL, and delete it.
  Put("past", "it");
  Flush();
  Close();
  EXPECT_FALSE(fs::exists(wal));
  EXPECT_EQ(Wals(), 1U);
}

TEST_F(DeletionTest, OrphansOfACrashGoAtTheNextOpen) {
  // One that stays empty must not hold them up.
  options_.db_paths = {{path_, kMiB << 20}, {data_, kMiB << 20}};
  FillTiers();
  ASSERT_OK(TryOpen());
  Put("flushed", "soon");
  Close();
  const std::string wal = ReadFile(*Links("", ".log").begin());
  ASSERT_OK(TryOpen());
  Close();
  const auto tables = Tables();
  for (const bool best_efforts : {false, true}) {
    WriteFile(Space() + "/1-9997.log", wal);
    WriteFile(Space() + "/1-9998.log", std::string(4096, '\0'));
    WriteFile(Space() + "/1-9999.sst", "a cell without a link");
    options_.best_efforts_recovery = best_efforts;
    ASSERT_OK(TryOpen());
    EXPECT_EQ(Tables(), tables);
    // Best-efforts recovery reads no WAL, and retires none.
    EXPECT_EQ(fs::exists(Space() + "/1-9997.log"), best_efforts);
    EXPECT_FALSE(fs::exists(Space() + "/1-9998.log"));
    ExpectModel();
    Close();
  }
}

TEST_F(DeletionTest, ServerKeepsEitherHalfOfANamespace) {
  FillTiers();
  ASSERT_EQ(server_.Stop(), 0);
  remote::TestServer server;
  server.options().dir = server_.options().dir;
  server.options().listen = server_.options().listen;
  server.options().file_grace = {};
  server.options().collect_period = std::chrono::milliseconds(1);
  const fs::path spaces = server.options().dir + "/namespaces";
  const fs::path space = fs::directory_iterator(spaces)->path();
  for (const char* half : {"files", "data"}) {
    TakeAway(space / half);
    fs::create_directory(space / half);
    // The janitor removes these, and comes to the last after the namespace.
    const fs::path last = spaces / std::string(32, 'f');
    fs::create_directory(last);
    ASSERT_OK(server.Start());
    EXPECT_TRUE(Eventually([&] { return !fs::exists(last); }));
    EXPECT_FALSE(TryOpen().ok());
    ASSERT_EQ(server.Stop(), 0);
    BringBack(space / half);
  }
  ASSERT_OK(server_.Start());
  ExpectModelAt(path_);
}

TEST_F(DeletionTest, RefusedDestroyDeletesNothing) {
  FillTiers();
  const auto tables = Tables();
  const auto expect_refused = [&](const char* cause) {
    EXPECT_TRUE(FailsWith(DestroyDB(path_, options_), {cause}));
    EXPECT_EQ(Tables(), tables);
  };
  {
    NvmNamespace space(Space());
    ASSERT_OK(space.Lock());
    expect_refused("in use");
  }
  ASSERT_OK(TryOpen());
  expect_refused("lock");
  ExpectModel();
  Close();

  // A clone of the DB's volume holds the lease.
  std::shared_ptr<remote::Client> client;
  std::vector<remote::NamespaceInfo> infos;
  std::shared_ptr<remote::Namespace> lease;
  ASSERT_OK(remote::Client::Connect(server_.client_options(), &client));
  ASSERT_OK(client->ListNamespaces(&infos));
  std::string text = ReadFile(path_ + "/SHALE");
  text.replace(text.find("generation=2"), 12, "generation=3");
  WriteFile(path_ + "/SHALE", text);
  ASSERT_OK(client->OpenWriter(infos[0].id, {"host", "clone", 3}, &lease));
  expect_refused("has a writer");
  ASSERT_OK(lease->Close());
  ExpectModelAt(path_);

  options_.sst_file_manager.reset(
      NewSstFileManager(Env::Default(), nullptr, "", 1 << 30));
  WriteFile(path_ + "/SHALE.new", "left by a crash");
  ASSERT_OK(DestroyDB(path_, options_));
  EXPECT_FALSE(fs::exists(path_));
  EXPECT_TRUE(fs::is_empty(nvm_.path()));
  EXPECT_EQ(FilesOn(server_), 0U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
