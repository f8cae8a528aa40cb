// Tiers that are full, away or taken, and processes that fork.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "rocksdb/listener.h"
#include "shale/db/scale.h"
#include "shale/env/tiers.h"
#include "shale/test/tiered_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class ErrorLog : public EventListener {
 public:
  void OnBackgroundError(BackgroundErrorReason, Status* error) override {
    const std::lock_guard lock(mutex_);
    all_ += error->ToString();
  }

  Status all() {
    const std::lock_guard lock(mutex_);
    return Status::Aborted(all_);
  }

 private:
  std::mutex mutex_;
  std::string all_;
};

// With a matrix, and without.
class StoppageTest : public TieredDbTest,
                     public testing::WithParamInterface<bool> {
 protected:
  StoppageTest() {
    options_.listeners.push_back(errors_);
    options_.level0_slowdown_writes_trigger = 6;
    options_.level0_stop_writes_trigger = 6;
  }

  void OpenWith(const std::string& more = "") {
    Open(GetParam() ? OnNvm(Remote(more)) : Remote(more));
  }

  void RestartWithLimit(uint64_t bytes) {
    ASSERT_EQ(server_.Stop(), 0);
    server_.options().disk_limit = bytes;
    ASSERT_OK(server_.Start());
  }

  // Gives up, with OK, at ten times the budget.
  Status WriteUntilRefused() {
    Status s;
    for (int i = 0; i < 10'000 && s.ok(); ++i) {
      const uint64_t key = ++writes_ * 7919 % 100'003;
      s = db_->Put(WriteOptions(), Key(key), Value(key, 4000));
      if (s.ok()) {
        model_[Key(key)] = Value(key, 4000);
      }
    }
    return s;
  }

  void ExpectRefusedFor(const std::string& cause) {
    EXPECT_TRUE(FailsWith(WriteUntilRefused(), {cause}));
    EXPECT_TRUE(FailsWith(errors_->all(), {cause}));
  }

  void ExpectToResume() {
    ASSERT_OK(db_->Resume());
    FillRandom(300, 4000);
    Settle();
    EXPECT_GT(Stat("remote_files"), 0U);
    ExpectModel();
  }

  // Fills the server, and makes room again.
  void RunOutOfSpace() {
    RestartWithLimit(64 * kKiB);
    OpenWith();
    const Status s = WriteUntilRefused();
    EXPECT_TRUE(s.IsNoSpace());
    EXPECT_TRUE(FailsWith(s, {server_.uri(), "disk limit"}));
    EXPECT_TRUE(FailsWith(errors_->all(), {"disk limit"}));
    EXPECT_TRUE(db_->WaitForCompact(WaitForCompactOptions()).IsNoSpace());
    RestartWithLimit(1024 * kMiB);
    ExpectToResume();
  }

  const std::shared_ptr<ErrorLog> errors_ = std::make_shared<ErrorLog>();
};

INSTANTIATE_TEST_SUITE_P(, StoppageTest, testing::Bool(), [](const auto& test) {
  return test.param ? "matrix" : "plain";
});

TEST_P(StoppageTest, ServerAtItsLimit) { RunOutOfSpace(); }

// With either, RocksDB would not recover from NoSpace by itself.
TEST_P(StoppageTest, ServerAtItsLimitUnderTwoPhaseCommitAndTwoPaths) {
  options_.allow_2pc = true;
  options_.db_paths = {{path_, kMiB << 20}, {disk_ / "more", kMiB << 20}};
  RunOutOfSpace();
}

TEST_P(StoppageTest, ServerWithAFullDisk) {
  TempDir disk = TempDir::InMemory();
  if (!disk.Mount("size=128K")) {
    GTEST_SKIP() << "cannot mount";
  }
  server_.options().dir = disk.path();
  RestartWithLimit(1024 * kMiB);
  options_.paranoid_checks = false;
  OpenWith();
  ExpectRefusedFor("No space left");
  ASSERT_TRUE(disk.Mount("size=64M"));
  ExpectToResume();
  Close();
}

TEST_P(StoppageTest, ServerAway) {
  MoveToTmpfs(&server_);
  OpenWith(kShortTimeout);
  server_.Kill();
  ExpectRefusedFor(server_.uri());
  // L0 only grows, so a manual flush comes to wait too.
  Status s;
  for (int i = 0; i < 1000 && s.ok(); ++i) {
    s = db_->Put(WriteOptions(), model_.begin()->first, model_.begin()->second);
    s.UpdateIfOk(db_->Flush(FlushOptions()));
  }
  EXPECT_TRUE(FailsWith(s, {server_.uri()}));
  ASSERT_OK(server_.Start());
  ASSERT_TRUE(Eventually(
      [&] { return db_->WaitForCompact(WaitForCompactOptions()).ok(); }));
  ExpectToResume();
}

TEST_P(StoppageTest, LeaseLost) {
  OpenWith();
  // The server comes back with an empty directory.
  server_.options().dir += "2";
  RestartWithLimit(1024 * kMiB);
  ExpectRefusedFor(server_.uri());
  db_.reset();
}

TEST_P(StoppageTest, ServerAwayFromFlushes) {
  options_.compaction_style = kCompactionStyleUniversal;
  MoveToTmpfs(&server_);
  OpenWith(kShortTimeout + "remote_min_level=0");
  server_.Kill();
  ExpectRefusedFor(server_.uri());
  ASSERT_OK(server_.Start());
  ASSERT_TRUE(Eventually([&] { return db_->Resume().ok(); }));
  ExpectToResume();
}

TEST_P(StoppageTest, NvmDirRemoved) {
  for (const bool paranoid : {true, false}) {
    path_ += "x";
    options_.paranoid_checks = paranoid;
    Open(OnNvm(GetParam() ? "nvm_wal=true" : "nvm_wal=false"));
    Put("one", "key");
    fs::remove_all(nvm_.path());
    EXPECT_TRUE(FailsWith(db_->Flush(FlushOptions()), {nvm_.path()}));
    EXPECT_TRUE(FailsWith(WriteUntilRefused(), {nvm_.path()}));
    db_.reset();
    fs::create_directory(nvm_.path());
  }
}

// Holds up a Flush between asking for its job and waiting for it.
class LateWaiter : public EventListener {
 public:
  void OnManualFlushScheduled(DB* db,
                              const std::vector<ManualFlushInfo>&) override {
    while (db->GetIntProperty(DB::Properties::kBackgroundErrors, &errors) &&
           errors == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  uint64_t errors = 0;
};

using LateWaiterTest = TieredDbTest;

TEST_F(LateWaiterTest, FlushFailsBeforeItsCallerWaits) {
  options_.paranoid_checks = false;
  for (const bool atomic : {false, true}) {
    path_ += "x";
    const auto waiter = std::make_shared<LateWaiter>();
    options_.listeners = {waiter};
    options_.atomic_flush = atomic;
    Open(OnNvm("nvm_wal=false"));
    Put("one", "key");
    fs::remove_all(nvm_.path());
    EXPECT_TRUE(FailsWith(db_->Flush(FlushOptions()), {nvm_.path()}));
    EXPECT_GT(waiter->errors, 0U);
    db_.reset();
    fs::create_directory(nvm_.path());
  }
}

class OutageTest : public TieredDbTest {
 protected:
  static constexpr int kKeys = 600;

  void OpenWithManyFiles() {
    options_.target_file_size_base = 32 * kKiB;
    options_.disable_auto_compactions = true;
    MoveToTmpfs(&server_);
    Open(Remote(kShortTimeout));
    Rewrite();
    ASSERT_GE(Stat("remote_files"), 20U);
  }

  void Rewrite() {
    Fill(kKeys, 2000, [&] { return writes_ * 7 % kKeys; });
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  }

  uint64_t Timeouts() const {
    return Tiers::Find(path_)->remote()->stats().timeouts;
  }
};

TEST_F(OutageTest, DeletingAnIteratorWaitsOnceAtMost) {
  OpenWithManyFiles();
  std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
  Rewrite();
  server_.Kill();
  it.reset();
  EXPECT_LE(Timeouts(), 1U);
  ASSERT_OK(server_.Start());
  EXPECT_GE(FilesOn(server_), Stat("remote_files") + 20);
  ExpectModel();
  const uint64_t live = Stat("remote_files");
  Close();
  EXPECT_EQ(FilesOn(server_), live);
}

TEST_F(OutageTest, MultiGetDoesNotWaitForEachFile) {
  OpenWithManyFiles();
  server_.Kill();
  std::string value;
  ReadOptions uncached;
  uncached.fill_cache = false;
  ASSERT_TRUE(Eventually(
      [&] { return db_->Get(uncached, Key(0), &value).IsIOError(); }));
  const uint64_t before = Timeouts();
  std::vector<std::string> keys;
  for (int i = 0; i < kKeys; i += 20) {
    keys.push_back(Key(i));
  }
  std::vector<std::string> values;
  for (const Status& s :
       db_->MultiGet(uncached, {keys.begin(), keys.end()}, &values)) {
    EXPECT_TRUE(FailsWith(s, {server_.uri()}));
  }
  // A thread that is descheduled between two files starts afresh.
  EXPECT_LE(Timeouts() - before, 5U);
}

TEST_F(OutageTest, OpenWaitsForAServerThatIsStarting) {
  for (const bool exists : {false, true}) {
    ASSERT_EQ(server_.Stop(), 0);
    std::thread starter([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      EXPECT_OK(server_.Start());
    });
    EXPECT_OK(exists ? TryOpen() : TryOpen(Remote()));
    starter.join();
    Close();
  }
}

class ForkTest : public TieredDbTest {
 protected:
  ForkTest() { EXPECT_EQ(pipe(pipe_.data()), 0); }
  ~ForkTest() override {
    close(pipe_[0]);
    close(pipe_[1]);
  }

  // The child waits for Finish or the test's end, and then exits with `body`.
  pid_t Fork(const std::function<bool()>& body) {
    const pid_t child = fork();
    if (child == 0) {
      close(pipe_[1]);
      char byte = 0;
      _exit(read(pipe_[0], &byte, 1) == 1 && body() ? 0 : 1);
    }
    return child;
  }

  bool Finish(pid_t child) {
    int status = -1;
    return write(pipe_[1], "x", 1) == 1 &&
           waitpid(child, &status, 0) == child && status == 0;
  }

  std::array<int, 2> pipe_{};
};

TEST_F(ForkTest, ChildThatLivesOnHoldsNothing) {
  OpenAndFill();
  const pid_t child = Fork([] { return true; });
  ASSERT_OK(TryOpen());
  FillRandom(2500, 4000);
  EXPECT_GT(Stat("recycled_cells"), 0U);
  ExpectModel();
  const pid_t second = Fork([] { return true; });
  Close();
  ASSERT_OK(DestroyDB(path_, options_));
  EXPECT_TRUE(fs::is_empty(nvm_.path()));
  EXPECT_EQ(FilesOn(server_), 0U);
  ASSERT_EQ(write(pipe_[1], "x", 1), 1);
  EXPECT_TRUE(Finish(child));
  EXPECT_EQ(waitpid(second, nullptr, 0), second);
}

TEST_F(ForkTest, ChildOfAKilledWriterHoldsNothing) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "TSan starts no thread after a fork";
#endif
  OpenAndFill();
  Close();
  // It takes what an open takes; RocksDB's thread pools do not survive a fork.
  const pid_t writer = fork();
  if (writer == 0) {
    ShaleFile file;
    HeldNamespaces namespaces;
    const bool held =
        file.Read(path_).ok() &&
        namespaces.Begin(path_, nvm_.path(), RemoteServer(), nullptr, &file)
            .ok();
    if (held && Fork([] { return true; }) > 0) {
      raise(SIGKILL);
    }
    _exit(1);
  }
  int status = 0;
  ASSERT_EQ(waitpid(writer, &status, 0), writer);
  ASSERT_TRUE(WIFSIGNALED(status));
  // The grandchild lets go when it first runs.
  const NvmNamespace space(fs::directory_iterator(nvm_.path())->path());
  ASSERT_TRUE(Eventually([&] { return !space.HasWriter(); }));
  ExpectModelAt(path_);
}

TEST_F(ForkTest, ChildKeepsReadingCellsThatItsParentHasDropped) {
  // A mutex that its thread held at the fork would stay locked in the child.
  Scale::OfProcess().upkeep = false;
  Open(OnNvm());
  Scale::OfProcess().upkeep = true;
  FillRandom(300, 4000);
  Flush();
  Settle();
  const pid_t child = Fork([&] {
    std::string value;
    return std::all_of(model_.begin(), model_.end(), [&](const auto& entry) {
      return db_->Get(ReadOptions(), entry.first, &value).ok() &&
             value == entry.second;
    });
  });
  FillRandom(3000, 4000);
  EXPECT_GT(Stat("recycled_cells"), 0U);
  EXPECT_TRUE(Finish(child));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
