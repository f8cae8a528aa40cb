// Servers that die, hang, fill up or lose data, and writers that go away.

#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>

#include "shale/test/remote/fixture.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class Crash : public RemoteTest {
 protected:
  Crash() : RemoteTest(TestServer::Mode::kChildProcess) {
    server_.options().memory = 8 << 20;
  }
  std::string ServerPath(const std::string& name) {
    return server_.options().dir + "/namespaces/" + kId + "/files/" + name;
  }
};
ON_EVERY_TRANSPORT(Crash);

TEST_P(Crash, KillsDuringWritesAndReadsLoseNothing) {
  Start();
  const std::string fixed = RandomBytes(10 << 20, 0);
  ASSERT_OK(Put(*space_, "fixed", fixed));
  const auto contents = [](uint64_t n) {
    return RandomBytes(1 + n * 377777 % (1 << 20), n);
  };
  std::atomic<bool> over{false};
  std::atomic<uint64_t> written{0};
  std::atomic<uint64_t> reads{0};
  std::thread writer([&] {
    for (uint64_t n = 0; !over; written = ++n) {
      ASSERT_OK(Put(*space_, "draft", contents(n)));
      ASSERT_OK(space_->LinkFile("draft", "link"));
      ASSERT_OK(space_->RenameFile("draft", std::to_string(n)));
      ASSERT_OK(space_->DeleteFile("link"));
    }
  });
  std::thread reader([&] {
    const auto file = Open(*space_, "fixed");
    for (std::mt19937 random(1); !over; ++reads) {
      ASSERT_TRUE(Reads(*file, fixed, random() % fixed.size(), 9000));
    }
  });
  std::mt19937 random(2);
  const uint64_t kills = GetParam() == "rdma" ? 4 : 16;
  for (uint64_t kill = 0; kill < kills && !HasFailure(); ++kill) {
    const uint64_t files = written;
    const uint64_t read = reads;
    EXPECT_TRUE(
        Eventually([&] { return written > files + 1 && reads > read; }));
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 9000));
    server_.Kill();
    EXPECT_OK(server_.Start());
  }
  over = true;
  writer.join();
  reader.join();
  std::vector<FileInfo> files;
  ASSERT_OK(space_->ListFiles(&files));
  EXPECT_EQ(files.size(), written + 1);
  for (uint64_t n = 0; n < written; ++n) {
    ASSERT_TRUE(Holds(*space_, std::to_string(n), contents(n))) << n;
  }
  EXPECT_GE(client_->GetStats().reconnects, kills);
}

TEST_P(Crash, UnsyncedBytesAreSentAgainAfterAPowerCut) {
  Start();
  const std::string data = RandomBytes(3 << 20, 1);
  const auto file = Create("file");
  ASSERT_OK(Append(*file, data.substr(0, 1000)));
  ASSERT_OK(file->Sync(IOOptions(), nullptr));
  ASSERT_OK(Append(*file, data.substr(1000, 2 << 20)));
  ASSERT_TRUE(MetricReaches("written_bytes_total", 1000 + (2 << 20)));
  server_.Kill();
  // Half of what was not synced is gone, and the other half is zeros.
  std::filesystem::resize_file(ServerPath("file"), 1000);
  std::filesystem::resize_file(ServerPath("file"), 1 << 20);
  ASSERT_OK(server_.Start());
  // Let the pool take the zeros, which it must then give up.
  const auto early = Open(*space_, "file");
  ASSERT_TRUE(Eventually([&] {
    return Reads(*early, data, 0, 1000) &&
           server_.Metric("promotions_total") == 1;
  }));
  ASSERT_OK(Append(*file, data.substr(1000 + (2 << 20))));
  ASSERT_OK(file->Close(IOOptions(), nullptr));
  EXPECT_GE(client_->GetStats().resent_bytes, 2 << 20);
  EXPECT_TRUE(Holds(*space_, "file", data));
}

TEST_P(Crash, LossOfSyncedBytesIsReported) {
  Start();
  const auto file = Create("file");
  ASSERT_OK(Append(*file, RandomBytes(5000, 1)));
  ASSERT_OK(file->Sync(IOOptions(), nullptr));
  server_.Kill();
  std::filesystem::resize_file(ServerPath("file"), 100);
  ASSERT_OK(server_.Start());
  ASSERT_OK(Append(*file, "more"));
  EXPECT_TRUE(Failed(file->Close(IOOptions(), nullptr), Code::kCorruption,
                     "lost bytes"));
}

TEST_P(Crash, OutageIsARetryableErrorAndPasses) {
  server_.UseTmpfs();
  Start(Millis(3000));
  ASSERT_OK(Put(*space_, "file", "contents"));
  const auto reader = Open(*space_, "file");
  const auto writer = Create("growing");
  ASSERT_OK(Append(*writer, "kept"));
  server_.Kill();
  std::shared_ptr<Client> late;
  EXPECT_TRUE(Failed(Client::Connect(server_.client_options(), &late),
                     Code::kTryAgain, server_.uri()));
  std::thread syncer([&] {
    EXPECT_TRUE(Failed(writer->Sync(IOOptions(), nullptr), Code::kTryAgain));
  });
  uint64_t size = 0;
  EXPECT_TRUE(Failed(space_->GetFileSize("missing", &size), Code::kTryAgain,
                     server_.uri()));
  syncer.join();
  ASSERT_OK(server_.Start());
  EXPECT_TRUE(
      Eventually([&] { return writer->Sync(IOOptions(), nullptr).ok(); }));
  EXPECT_TRUE(Reads(*reader, "contents", 0, 99));
  EXPECT_TRUE(Holds(*space_, "growing", "kept"));
  EXPECT_EQ(server_.Stop(), 0);
}

TEST_P(Crash, CallsToAHungServerEnd) {
  server_.UseTmpfs();
  Start(Millis(3000));
  const auto file = Create("file");  // Being written, so not in the pool.
  ASSERT_OK(Append(*file, "contents"));
  ASSERT_OK(file->Sync(IOOptions(), nullptr));
  const auto reader = Open(*space_, "file");
  server_.Pause();
  IOOptions hurried;
  hurried.timeout = Millis(20);
  char scratch[8];
  Slice result;
  EXPECT_TRUE(
      reader->Read(0, 8, hurried, &result, scratch, nullptr).IsTimedOut());
  EXPECT_TRUE(Failed(reader->Read(0, 8, IOOptions(), &result, scratch, nullptr),
                     Code::kTryAgain));
  server_.Resume();
  EXPECT_TRUE(Eventually([&] { return !!Reads(*reader, "contents", 0, 8); }));
}

class Failure : public RemoteTest {
 protected:
  // Fills the disk, and checks that deleting makes room again.
  void ExpectNoSpaceThenRecovery() {
    const std::string data = RandomBytes(3 << 20, 1);
    ASSERT_OK(Put(*space_, "old", data));
    const auto file = Create("new");
    ASSERT_OK(Append(*file, data));
    EXPECT_TRUE(file->Sync(IOOptions(), nullptr).IsNoSpace());
    EXPECT_TRUE(Holds(*space_, "old", data));
    ASSERT_OK(space_->DeleteFile("old"));
    ASSERT_TRUE(
        Eventually([&] { return file->Sync(IOOptions(), nullptr).ok(); }));
    EXPECT_TRUE(Holds(*space_, "new", data));
  }
};
ON_EVERY_TRANSPORT(Failure);

TEST_P(Failure, DiskLimitIsNoSpace) {
  server_.options().disk_limit = 4 << 20;
  Start();
  ExpectNoSpaceThenRecovery();
}

TEST_P(Failure, FullDiskIsNoSpace) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  const char* small_disk = getenv("SHALE_TEST_SMALL_DISK");
  if (small_disk == nullptr) {
    GTEST_SKIP() << "needs the 4 MiB file system of test/guest/run";
  }
  server_.options().dir = std::string(small_disk) + "/" + GetParam();
  Start();
  ExpectNoSpaceThenRecovery();
  EXPECT_GT(server_.Metric("disk_errors_total"), 0);
  server_.Stop();
  std::filesystem::remove_all(server_.options().dir);
}

TEST_P(Failure, LeaseSurvivesARestart) {
  server_.options().lease_grace = Millis(600000);
  Start();
  server_.Stop();
  ASSERT_OK(server_.Start());
  std::shared_ptr<Namespace> rival;
  EXPECT_TRUE(Connect()->OpenWriter(kId, {"h", "p", 2}, &rival).IsBusy());
  EXPECT_OK(Put(*space_, "file", "contents"));
}

TEST_P(Failure, DeadWriterIsReplacedAndFenced) {
  Start();
  const Lease lease{kOtherId, 7};
  Empty empty;
  auto link = NewLink();
  ASSERT_OK(
      link->Call(AcquireRequest{lease, "h", "p", 1, true}, Never(), &empty));
  link.reset();
  std::shared_ptr<Namespace> successor;
  ASSERT_TRUE(Eventually([&] {
    return client_->OpenWriter(kOtherId, {"h", "new", 2}, &successor).ok();
  }));
  ASSERT_OK(Put(*successor, "file", "contents"));
  link = NewLink();
  for (const IOStatus& s :
       {link->Call(RenewRequest{lease}, Never(), &empty),
        link->Call(DeleteRequest{lease, "file", ""}, Never(), &empty),
        link->Call(CreateRequest{lease, 1, 1, "file", 0}, Never(), &empty),
        link->Call(DestroyRequest{lease}, Never(), &empty)}) {
    EXPECT_TRUE(Failed(s, Code::kFenced, "h:new"));
  }
  ASSERT_OK(link->Call(ReleaseRequest{lease}, Never(), &empty));
  EXPECT_OK(successor->RenameFile("file", "kept"));
}

TEST_P(Failure, SilentWriterLosesItsLease) {
  server_.options().session_timeout = Millis(2500);
  server_.UseTmpfs();
  Start();
  Empty empty;
  const auto silent = NewLink();
  ASSERT_OK(silent->control().Call(
      AcquireRequest{{kOtherId, 7}, "h", "p", 1, true}, Never(), &empty));
  EXPECT_TRUE(
      Eventually([&] { return client_->DeleteNamespace(kOtherId).ok(); }));
}

TEST_P(Failure, RepeatedAndLateRequestsAreHarmless) {
  Start();
  const Lease lease{kOtherId, 7};
  Empty empty;
  const auto first = NewLink();
  const auto second = NewLink();
  const auto twice = [&](auto request) {
    SHALE_REMOTE_TRY(first->Call(request, Never(), &empty));
    return first->Call(request, Never(), &empty);
  };
  EXPECT_OK(twice(AcquireRequest{lease, "h", "p", 1, true}));
  EXPECT_OK(twice(CreateRequest{lease, 1, 1, "a", 0}));
  EXPECT_OK(twice(LinkRequest{lease, "a", "b", true}));
  EXPECT_OK(twice(RenameRequest{lease, "b", "c", true}));
  EXPECT_OK(twice(DeleteRequest{lease, "a", "", true}));
  // Once the writer has moved to a later session, the first one is refused.
  ASSERT_OK(second->Call(RenewRequest{lease}, Never(), &empty));
  EXPECT_TRUE(
      Failed(first->Call(DeleteRequest{lease, "c", ""}, Never(), &empty),
             Code::kTryAgain));
  FilePage page;
  ASSERT_OK(second->Call(ListFilesRequest{kOtherId, ""}, Never(), &page));
  ASSERT_EQ(page.records.size(), 1);
  EXPECT_EQ(page.records[0].name, "c");

  // A write that was damaged on the way is not stored.
  ASSERT_OK(second->Call(CreateRequest{lease, 2, 2, "d", 0}, Never(), &empty));
  Connection& control = second->control();
  ASSERT_OK(control.SendRequest(WriteRequest{2, 0, 12345}, Never(), "data"));
  EXPECT_TRUE(Failed(control.Call(SyncRequest{2, 4, false}, Never(), &empty),
                     Code::kTryAgain, "damaged"));
}

TEST_P(Failure, DamagedNamespaceIsReportedAndSparesTheOthers) {
  Start();
  std::shared_ptr<Namespace> other;
  ASSERT_OK(client_->OpenWriter(kOtherId, {"h", "p", 1, true}, &other));
  ASSERT_OK(Put(*other, "file", "theirs"));
  server_.Stop();
  const std::string dir = server_.options().dir + "/namespaces/" + kOtherId;
  std::ofstream(dir + "/META") << "rubbish";
  ASSERT_OK(server_.Start());
  uint64_t size = 0;
  EXPECT_TRUE(Failed(other->GetFileSize("file", &size), Code::kCorruption));
  EXPECT_TRUE(std::filesystem::exists(dir + "/files/file"));
  EXPECT_OK(Put(*space_, "file", "mine"));
  ASSERT_OK(client_->DeleteNamespace(kOtherId));
  EXPECT_TRUE(Eventually([&] { return !std::filesystem::exists(dir); }));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
