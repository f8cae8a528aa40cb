// A DB whose SSTs are on two shale-servers, each a process.

#include "shale/remote/mirror.h"

#include <atomic>
#include <thread>

#include "rocksdb/utilities/checkpoint.h"
#include "shale/env/shale_file.h"
#include "shale/test/mirrored_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class MirrorTest : public MirroredDbTest {
 protected:
  using MirroredDbTest::MirroredDbTest;

  void Rewrite() {
    CompactRangeOptions all;
    all.bottommost_level_compaction = BottommostLevelCompaction::kForce;
    ASSERT_OK(db_->CompactRange(all, nullptr, nullptr));
    Settle();
  }

  // Leaves a closed DB whose tables are on the first server alone, and the
  // second stopped, with older ones.
  void GoOnWithoutSecond() {
    OpenAndFill(Mirror());
    second_.Kill();
    Rewrite();
    ASSERT_EQ(Stat("mirror_lag_files"), Stat("remote_files"));
    ASSERT_GT(Stat("mirror_lag_bytes"), kMiB);
    Close();
  }
};

class MirrorTransportTest : public MirrorTest,
                            public testing::WithParamInterface<std::string> {
 protected:
  MirrorTransportTest() : MirrorTest(GetParam()) {}
};

TEST_P(MirrorTransportTest, KillingEachAndWipingOneUnderLoadLosesNothing) {
  OpenAndFill(Mirror());
  std::atomic<bool> done{false};
  std::atomic<uint64_t> puts{0};
  std::thread load([&] {
    for (uint64_t round = 0; !done && !HasFailure(); ++round) {
      FillRandom(50, 4000, 2000);
      puts += 50;
      auto entry = model_.lower_bound(Key(round * 37 % 2000));
      for (int i = 0; i < 50 && entry != model_.end(); ++i, ++entry) {
        std::string value;
        EXPECT_OK(db_->Get(ReadOptions(), entry->first, &value));
        EXPECT_TRUE(value == entry->second);
      }
    }
  });
  for (const auto& [victim, wiped] :
       {std::pair(&server_, false), {&second_, false}, {&server_, true}}) {
    const uint64_t copied = Stat("mirror_copied_files");
    const uint64_t puts_before = puts;
    wiped ? Wipe(victim) : victim->Kill();
    EXPECT_TRUE(Eventually([&] {
      return puts > puts_before + 1200 && Stat("mirror_lag_files") > 2;
    }));
    EXPECT_EQ(Stat("mirror_servers"), 1U);
    EXPECT_OK(victim->Start());
    EXPECT_TRUE(Eventually([&] {
      return Stat("mirror_servers") == 2 &&
             Stat("mirror_copied_files") > copied;
    }));
    // A job that began in the outage leaves one copy, so all must have ended.
    EXPECT_OK(db_->PauseBackgroundWork());
    EXPECT_TRUE(Eventually([&] { return Stat("mirror_lag_files") == 0; }));
    EXPECT_OK(db_->ContinueBackgroundWork());
  }
  done = true;
  load.join();
  AwaitTwoCopies();
  EXPECT_GT(Stat("remote_errors") + Stat("remote_reconnects"), 2U);
  EXPECT_GT(Stat("remote_sync_calls"), 0U);
  // The server that was wiped now has everything.
  Wipe(&second_);
  ExpectModel();
  ASSERT_OK(TryOpen());
  EXPECT_EQ(Stat("mirror_servers"), 1U);
  ExpectModel();
  ASSERT_OK(db_->VerifyChecksum());
}

INSTANTIATE_TEST_SUITE_P(, MirrorTransportTest, testing::Values("shm", "tls"),
                         [](const auto& test) { return test.param; });

class MirrorOverTcpTest : public MirrorTest {
 protected:
  MirrorOverTcpTest() : MirrorTest("tcp") {}
};

TEST_F(MirrorOverTcpTest, HungServerDelaysOnlyTheCallsThatFindItOut) {
  MoveToTmpfs(&server_);
  MoveToTmpfs(&second_);
  OpenAndFill(Mirror("remote_timeout_ms=4000"));
  AwaitTwoCopies();
  server_.Pause();
  ExpectModel();
  EXPECT_GT(Stat("mirror_failovers"), 0U);
  EXPECT_GT(Stat("remote_read_calls"), 1000U);
  Rewrite();
  EXPECT_LT(Stat("mirror_failovers"), 20U);
  EXPECT_GT(Stat("mirror_lag_files"), 0U);
  server_.Resume();
  AwaitTwoCopies();
}

TEST_F(MirrorOverTcpTest, TwoNamesForOneServerAreRefused) {
  OpenAndFill();
  const std::string port = server_.uri().substr(server_.uri().rfind(':'));
  EXPECT_TRUE(FailsWith(TryOpen(Remote("remote_mirror=tcp://localhost" + port)),
                        {"are one server"}));
  EXPECT_TRUE(FailsWith(TryOpen(Remote("remote_mirror=" + server_.uri())),
                        {"needs two servers"}));
  EXPECT_TRUE(FailsWith(TryOpen(Mirror()), {"name the first"}));
  EXPECT_EQ(Tool("move " + path_ + " tcp://localhost" + port)["files"], 0);
  ExpectModelAt(path_);
}

TEST_F(MirrorTest, FileThatOnlyAnAbsentServerMayHaveIsNeverLost) {
  MoveToTmpfs(&second_);
  GoOnWithoutSecond();
  server_.Kill();
  ASSERT_OK(second_.Start());
  options_.best_efforts_recovery = true;
  EXPECT_FALSE(TryOpen(Both("remote_timeout_ms=200")).ok());
  options_.best_efforts_recovery = false;
  EXPECT_TRUE(FailsWith(TryOpen(Both("remote_timeout_ms=200")),
                        {server_.uri(), "unreachable"}));
  EXPECT_TRUE(
      FailsWith(TryOpen(OnNvm(SettingsFor(second_) + "remote_timeout_ms=3000")),
                {"may be only on " + server_.uri()}));
  for (const char* command : {"salvage --accept_loss ", "check ", "drain "}) {
    EXPECT_TRUE(FailsWith(ToolError(command + path_), {server_.uri()}));
  }
  EXPECT_TRUE(FailsWith(RepairDB(path_, options_), {server_.uri()}));
  EXPECT_TRUE(FailsWith(DestroyDB(path_, options_), {server_.uri()}));

  ASSERT_OK(server_.Start());
  Open(Both());
  ExpectModel();
  // What was deleted in its absence has left the second server too.
  AwaitTwoCopies();
}

TEST_F(MirrorTest, ToolShowsFilesWithOneCopyAndCopiesThatDiffer) {
  GoOnWithoutSecond();
  EXPECT_EQ(Tool("status " + path_, 1)["servers_away"].size(), 1U);
  ASSERT_OK(second_.Start());
  const auto status = Tool("status " + path_);
  EXPECT_EQ(status["one_copy"].size(), status["tiers"]["remote"]["files"]);
  EXPECT_EQ(status["one_copy"][0]["server"], server_.uri());
  EXPECT_EQ(Tool("check " + path_)["one_copy"], status["one_copy"]);
  Open(Both());
  AwaitTwoCopies();
  Close();
  EXPECT_TRUE(Tool("check " + path_)["one_copy"].empty());

  ASSERT_EQ(second_.Stop(), 0);
  const std::string names = second_.options().dir + "/namespaces/" +
                            status["remote_namespace"].get<std::string>() +
                            "/files";
  const std::string file = fs::directory_iterator(names)->path();
  WriteFile(file, ReadFile(file).replace(20, 4, "\1\2\3\4"));
  ASSERT_OK(second_.Start());
  EXPECT_TRUE(
      FailsWith(Status::Aborted(Tool("check " + path_, 2)["problems"].dump()),
                {second_.uri() + " differs", "is sound"}));
}

TEST_F(MirrorTest, IsAddedToAndDroppedFromAnExistingDb) {
  OpenAndFill();
  Open(Both());
  AwaitTwoCopies();
  EXPECT_GT(Stat("mirror_copied_files"), 0U);
  // An older Shale refuses it.
  EXPECT_EQ(ReadFile(path_ + "/SHALE").find("format_version=2\n"), 0U);
  second_.Kill();
  Rewrite();
  Close();
  ASSERT_OK(second_.Start());
  // The server that stays lacks every file.
  Open(OnNvm(SettingsFor(second_)));
  EXPECT_GT(Stat("remote_files"), 0U);
  EXPECT_TRUE(FilesBelow(path_, ".sst").empty());
  EXPECT_EQ(NamespacesOn(server_), 0U);
  EXPECT_EQ(ReadFile(path_ + "/SHALE").find("format_version=1\n"), 0U);
  ExpectModel();
}

TEST_F(MirrorTest, DeadServerIsReplacedByOneAtAnotherAddress) {
  OpenAndFill(Mirror());
  AwaitTwoCopies();
  Close();
  second_.Kill();
  Server third;
  ASSERT_OK(third.Start());
  Open(OnNvm(Remote("remote_mirror=" + third.uri())));
  EXPECT_TRUE(Eventually([&] { return Stat("mirror_lag_files") == 0; }));
  EXPECT_GT(Stat("mirror_copied_files"), 0U);
  ExpectModel();
  Close();
  ShaleFile file;
  ASSERT_OK(file.Read(path_));
  ASSERT_OK(second_.Start());
  for (const std::string& uri : {server_.uri(), third.uri()}) {
    EXPECT_EQ(Tool("gc " + uri)["namespaces"][0]["state"], "closed");
  }
  Tool("gc " + second_.uri() + " " + file.remote_id);
  EXPECT_EQ(NamespacesOn(second_), 0U);
}

TEST_F(MirrorTest, ReplacedServerKeepsItsCopyUntilTheNewOneIsFull) {
  OpenAndFill(Mirror());
  AwaitTwoCopies();
  Close();
  Server third;
  ASSERT_OK(third.Start());
  ASSERT_EQ(third.Stop(), 0);
  const std::string settings = OnNvm(Remote("remote_mirror=" + third.uri()));
  Open(settings);
  EXPECT_EQ(NamespacesOn(second_), 1U);
  ASSERT_OK(third.Start());
  EXPECT_TRUE(Eventually([&] {
    Open(settings);
    Eventually([&] { return Stat("mirror_lag_files") == 0; });
    return NamespacesOn(second_) == 0;
  }));
  ExpectModel();
}

TEST_F(MirrorTest, ReadersAndCopiesNeedOneServerAndRemovalNeedsBoth) {
  OpenAndFill(Mirror());
  Flush();
  AwaitTwoCopies();
  DB* opened = nullptr;
  options_.max_open_files = -1;
  ASSERT_OK(DB::OpenAsSecondary(options_, path_, disk_ / "second", &opened));
  std::unique_ptr<DB> reader(opened);
  server_.Kill();
  ExpectModel(reader.get());
  ASSERT_OK(DB::OpenForReadOnly(options_, path_, &opened));
  reader.reset(opened);
  ExpectModel(reader.get());
  reader.reset();

  Checkpoint* checkpoint = nullptr;
  ASSERT_OK(Checkpoint::Create(db_.get(), &checkpoint));
  ASSERT_OK(std::unique_ptr<Checkpoint>(checkpoint)
                ->CreateCheckpoint(disk_ / "checkpoint"));
  Close();
  ExpectModelAt(disk_ / "checkpoint");
  ASSERT_EQ(RunCommand("cp -a " + path_ + " " + disk_ / "copy"), 0);
  ExpectModelAt(disk_ / "copy");
  fs::rename(path_, disk_ / "moved");
  path_ = disk_ / "moved";
  EXPECT_TRUE(FailsWith(DestroyDB(path_, options_), {server_.uri()}));
  ExpectModelAt(path_);

  ASSERT_OK(server_.Start());
  ASSERT_OK(DestroyDB(disk_ / "copy", options_));
  Tool("drain " + path_);
  EXPECT_EQ(NamespacesOn(server_) + NamespacesOn(second_), 0U);
  ExpectModelAt(path_);
}

TEST_F(MirrorTest, FullServerIsLeftOutUntilItHasRoom) {
  ASSERT_EQ(second_.Stop(), 0);
  second_.options().disk_limit = kMiB;
  ASSERT_OK(second_.Start());
  OpenAndFill(Mirror());
  Rewrite();
  EXPECT_GT(second_.Metric("no_space_total"), 0U);
  EXPECT_GT(Stat("mirror_lag_files"), 0U);
  ExpectModel();
  ASSERT_EQ(second_.Stop(), 0);
  second_.options().disk_limit = 1024 * kMiB;
  ASSERT_OK(second_.Start());
  AwaitTwoCopies();
}

// A clone of the DB's volume on another host passes for the DB.
TEST_F(MirrorTest, AnotherHostNeedsBothServers) {
  OpenAndFill(Mirror());
  Close();
  ShaleFile file;
  ASSERT_OK(file.Read(path_));
  file.mirror_host = "another";
  ASSERT_OK(file.Write(path_));
  second_.Kill();
  for (const std::string& settings : {Both(), OnNvm(Remote())}) {
    EXPECT_TRUE(FailsWith(TryOpen(settings + "remote_timeout_ms=500"),
                          {"another host", second_.uri()}));
  }
  const uint64_t generation = file.generation;
  ASSERT_OK(file.Read(path_));
  EXPECT_EQ(file.generation, generation);
  ASSERT_OK(second_.Start());
  Open(Both());
  Close();
  second_.Kill();
  Open(Both());
  ExpectModel();
}

TEST_F(MirrorTest, WriterThatMeetsASuccessorOnEitherServerStopsOnBoth) {
  const std::string id(32, 'a');
  const auto connect = [&] {
    std::shared_ptr<remote::Mirror> mirror;
    EXPECT_OK(remote::Mirror::Connect(server_.client_options(), second_.uri(),
                                      &mirror));
    return mirror;
  };
  const auto first = connect();
  ASSERT_OK(first->OpenWriter(id, {"one", "/db", 1, true}, true));
  Wipe(&second_);
  // The rival's one lease is taken where the first writer cannot see.
  const std::string address = second_.uri();
  second_.options().listen = {address + "-hidden"};
  ASSERT_OK(second_.Start());
  const auto rival = connect();
  EXPECT_TRUE(rival->OpenWriter(id, {"two", "/db", 2, true}, true).IsBusy());
  EXPECT_EQ(NamespacesOn(second_), 0U);
  {
    std::shared_ptr<remote::Client> client;
    std::shared_ptr<remote::Namespace> space;
    ASSERT_OK(remote::Client::Connect(second_.client_options(), &client));
    ASSERT_OK(client->OpenWriter(id, {"two", "/db", 2, true}, &space));
  }
  ASSERT_EQ(second_.Stop(), 0);
  second_.options().listen = {address};
  ASSERT_OK(second_.Start());
  int files = 0;
  EXPECT_TRUE(Eventually([&] {
    std::unique_ptr<FSWritableFile> file;
    return first->NewWritableFile(std::to_string(++files), &file).IsIOFenced();
  }));
  EXPECT_EQ(first->GetStats().servers, 0U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
