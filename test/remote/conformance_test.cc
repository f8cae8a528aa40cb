// What files and namespaces do, the same on every transport.

#include <ctime>
#include <random>

#include "shale/remote/server/layout.h"
#include "shale/test/remote/fixture.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class Conformance : public RemoteTest {};
ON_EVERY_TRANSPORT(Conformance);

TEST_P(Conformance, FilesOfAwkwardSizesReadBack) {
  Start();
  for (const size_t power : {1, 8, 4 << 10, 16 << 10, 256 << 10, 1 << 20}) {
    for (const size_t size : {power - 1, power, power + 1}) {
      const std::string data = RandomBytes(size, size);
      ASSERT_OK(Put(*space_, "file", data));
      uint64_t stored = 0;
      ASSERT_OK(space_->GetFileSize("file", &stored));
      EXPECT_EQ(stored, size);
      const auto file = Open(*space_, "file");
      EXPECT_TRUE(Reads(*file, data, 0, size + 9));
      EXPECT_TRUE(Reads(*file, data, size / 2, 0));
      EXPECT_TRUE(Reads(*file, data, size - 1, 5));
      EXPECT_TRUE(Reads(*file, data, size, 5));
      EXPECT_TRUE(Reads(*file, data, UINT64_MAX - 2, 5));
    }
  }
}

TEST_P(Conformance, UnevenAppendsAndSyncsMakeOneFile) {
  Start();
  const std::string data = RandomBytes(18 << 20, 1);
  const auto file = Create("file");
  std::mt19937 random(1);
  uint64_t asked = 0;
  for (size_t at = 0; at < data.size();) {
    const std::string piece = data.substr(at, random() % (2 << random() % 20));
    ASSERT_OK(Append(*file, piece));
    ASSERT_OK(file->Flush(IOOptions(), nullptr));
    at += piece.size();
    EXPECT_EQ(file->GetFileSize(IOOptions(), nullptr), at);
    if (at < 1 << 19) {
      ASSERT_OK(file->Sync(IOOptions(), nullptr));
      asked += !piece.empty();
      ASSERT_TRUE(Holds(*space_, "file", data.substr(0, at)));
    }
  }
  // The writer has synced once by itself, to bound what it keeps.
  const uint64_t syncs = server_.Metric("syncs_total");
  EXPECT_EQ(syncs, asked + 1);
  ASSERT_OK(file->Close(IOOptions(), nullptr));
  EXPECT_EQ(server_.Metric("syncs_total"), syncs + 1);
  EXPECT_EQ(server_.Metric("written_bytes_total"), data.size());
  EXPECT_TRUE(Holds(*space_, "file", data));
  EXPECT_TRUE(Failed(Append(*file, "more"), Code::kInvalid, "closed"));
}

TEST_P(Conformance, MultiReadMixesPoolAndDiskInFewRequests) {
  server_.options().memory = 8 << 20;
  server_.options().residency = Residency::kFirstCome;
  Start();
  const std::string data = RandomBytes(12 << 20, 2);
  ASSERT_OK(Put(*space_, "file", data));
  ASSERT_TRUE(MetricReaches("promotions_total", 8));
  const auto file = Open(*space_, "file");
  ASSERT_TRUE(!HasPool() || BecomesOneSided(*client_, *file, 7 << 20, Bulk()));

  std::vector<FSReadRequest> requests(121);
  std::string scratch(requests.size() * 3000, '\0');
  for (size_t i = 0; i < requests.size(); ++i) {
    requests[i].offset = i * kUnitSize / 10 + 5;  // The last is past the end.
    requests[i].len = 3000;
    requests[i].scratch = &scratch[i * 3000];
  }
  const ClientStats before = client_->GetStats();
  const uint64_t rpcs = server_.Metric("read_requests_total");
  ASSERT_OK(
      file->MultiRead(requests.data(), requests.size(), IOOptions(), nullptr));
  for (const FSReadRequest& request : requests) {
    EXPECT_OK(request.status);
    EXPECT_TRUE(request.result ==
                data.substr(std::min(request.offset, data.size()), 3000));
  }
  const ClientStats after = client_->GetStats();
  EXPECT_EQ(after.one_sided_reads - before.one_sided_reads, HasPool() ? 80 : 0);
  EXPECT_EQ(after.rpc_reads - before.rpc_reads, HasPool() ? 40 : 120);
  EXPECT_LE(server_.Metric("read_requests_total") - rpcs, 4);
  EXPECT_TRUE(Reads(*file, data, (6 << 20) + 1, 4 << 20));
}

TEST_P(Conformance, SequentialFileReadsAhead) {
  server_.options().residency = Residency::kNothing;
  Start();
  const std::string data = RandomBytes((3 << 20) + 77, 3);
  ASSERT_OK(Put(*space_, "file", data));
  std::unique_ptr<FSSequentialFile> file;
  ASSERT_OK(space_->NewSequentialFile("file", &file));
  std::string scratch(1 << 20, '\0');
  Slice result;
  size_t at = 0;
  for (size_t i = 0; at < data.size(); ++i) {
    const size_t size = i == 100 ? scratch.size() : 1000;
    ASSERT_OK(file->Read(size, IOOptions(), &result, scratch.data(), nullptr));
    ASSERT_TRUE(result == data.substr(at, size)) << at;
    ASSERT_OK(file->Skip(i % 7));
    at += size + i % 7;
  }
  ASSERT_OK(file->Read(10, IOOptions(), &result, scratch.data(), nullptr));
  EXPECT_TRUE(result.empty());
  EXPECT_LE(client_->GetStats().rpc_reads, 5);
}

TEST_P(Conformance, RenameLinkDeleteAndListSurviveARestart) {
  Start();
  const uint64_t start = time(nullptr);
  ASSERT_OK(Put(*space_, "a", "first"));
  ASSERT_OK(Put(*space_, "b", "second"));
  ASSERT_OK(space_->LinkFile("a", "c"));
  EXPECT_TRUE(Failed(space_->LinkFile("b", "c"), Code::kIOError, "exists"));
  ASSERT_OK(space_->RenameFile("b", "a"));
  ASSERT_OK(space_->RenameFile("a", "a"));
  ASSERT_OK(space_->LinkFile("c", "d"));
  ASSERT_OK(space_->DeleteFile("c"));
  for (int round = 0; round < 2; ++round) {
    std::vector<FileInfo> files;
    ASSERT_OK(space_->ListFiles(&files));
    ASSERT_EQ(files.size(), 2);
    EXPECT_EQ(files[0].name + files[1].name, "ad");
    EXPECT_EQ(files[0].size, 6);
    EXPECT_TRUE(Holds(*space_, "a", "second"));
    EXPECT_TRUE(Holds(*space_, "d", "first"));
    uint64_t value = 0;
    ASSERT_OK(space_->GetFileModificationTime("d", &value));
    EXPECT_GE(value + 1, start);
    EXPECT_TRUE(space_->GetFileSize("b", &value).IsPathNotFound());
    EXPECT_TRUE(space_->DeleteFile("b").IsPathNotFound());
    EXPECT_TRUE(space_->RenameFile("b", "a").IsPathNotFound());
    EXPECT_TRUE(space_->LinkFile("b", "e").IsPathNotFound());
    server_.Stop();
    ASSERT_OK(server_.Start());
    ASSERT_OK(space_->ListFiles(&files));
  }
}

TEST_P(Conformance, ManyFilesListAndStayOpen) {
  Start();
  ASSERT_OK(Put(*space_, "file", "contents"));
  for (int i = 0; i < 150; ++i) {  // More than a page of names.
    ASSERT_OK(
        space_->LinkFile("file", std::string(250, 'x') + std::to_string(i)));
  }
  std::vector<FileInfo> names;
  ASSERT_OK(space_->ListFiles(&names));
  ASSERT_EQ(names.size(), 151);
  std::vector<std::unique_ptr<FSRandomAccessFile>> files(
      GetParam() == "rdma" ? 500 : 5000);
  for (size_t i = 0; i < files.size(); ++i) {
    files[i] = Open(*space_, names[i % names.size()].name);
  }
  EXPECT_EQ(server_.Metric("open_files"), files.size());
  server_.Stop();
  ASSERT_OK(server_.Start());
  EXPECT_TRUE(Reads(*files.back(), "contents", 0, 99));
  EXPECT_TRUE(MetricReaches("open_files", files.size()));
  files.clear();
  EXPECT_TRUE(MetricReaches("open_files", 0));
}

TEST_P(Conformance, DeletedFileStaysReadableUntilClosed) {
  server_.options().residency = Residency::kNothing;
  Start();
  const std::string data = RandomBytes(100000, 4);
  ASSERT_OK(Put(*space_, "file", data));
  auto file = Open(*OpenReadOnly(*Connect()), "file");
  ASSERT_OK(space_->DeleteFile("file"));
  ASSERT_OK(Put(*space_, "file", "new"));
  EXPECT_TRUE(Reads(*file, data, 0, data.size()));

  server_.Stop();
  ASSERT_OK(server_.Start());
  EXPECT_TRUE(Reads(*file, data, 0, data.size()));
  EXPECT_EQ(server_.Metric("stored_bytes"), data.size() + 3);
  file.reset();
  EXPECT_TRUE(MetricReaches("stored_bytes", 3));
}

TEST_P(Conformance, NamesCannotLeaveTheNamespace) {
  Start();
  ASSERT_OK(Put(*space_, "file", "contents"));
  const auto link = NewLink();
  const Lease lease{kOtherId, 7};
  Empty empty;
  ASSERT_OK(
      link->Call(AcquireRequest{lease, "h", "p", 1, true}, Never(), &empty));
  ASSERT_OK(link->Call(CreateRequest{lease, 1, 1, "own", 0}, Never(), &empty));
  for (const std::string& name :
       {std::string("."), std::string(".."), std::string("../META"),
        std::string("a\0b", 3), std::string(256, 'n')}) {
    EXPECT_TRUE(Put(*space_, name, "x").IsInvalidArgument());
    EXPECT_TRUE(space_->RenameFile("file", name).IsInvalidArgument());
    // The server does not rely on the client's check.
    FileRecord record;
    for (const IOStatus& s :
         {link->Call(CreateRequest{lease, 2, 2, name, 0}, Never(), &empty),
          link->Call(DeleteRequest{lease, name, ""}, Never(), &empty),
          link->Call(RenameRequest{lease, "own", name}, Never(), &empty),
          link->Call(LinkRequest{lease, "own", name}, Never(), &empty),
          link->Call(OpenRequest{kId, name, 0}, Never(), &record),
          link->Call(AcquireRequest{{name, 7}, "h", "p", 1, true}, Never(),
                     &empty)}) {
      EXPECT_TRUE(Failed(s, Code::kInvalid));
    }
  }
}

TEST_P(Conformance, NamespacesAreSeparateAndListed) {
  Start();
  std::shared_ptr<Namespace> other;
  EXPECT_TRUE(client_->OpenReadOnly(kOtherId, &other).IsNotFound());
  EXPECT_TRUE(client_->OpenWriter(kOtherId, {}, &other).IsNotFound());
  EXPECT_TRUE(client_->OpenReadOnly("ABC", &other).IsInvalidArgument());
  ASSERT_OK(client_->OpenWriter(kOtherId, {"far", "/other", 5, true}, &other));
  ASSERT_OK(Put(*space_, "file", "mine"));
  ASSERT_OK(Put(*other, "file", "theirs"));
  ASSERT_OK(other->Close());
  EXPECT_TRUE(Holds(*space_, "file", "mine"));
  EXPECT_TRUE(Holds(*other, "file", "theirs"));
  EXPECT_TRUE(other->DeleteFile("file").IsIOFenced());
  EXPECT_TRUE(Failed(OpenReadOnly(*client_)->DeleteFile("file"), Code::kInvalid,
                     "read-only"));

  std::vector<NamespaceInfo> list;
  ASSERT_OK(client_->ListNamespaces(&list));
  ASSERT_EQ(list.size(), 2);
  EXPECT_TRUE(list[0].has_writer);
  EXPECT_FALSE(list[1].has_writer);
  EXPECT_EQ(list[1].id + list[1].host + list[1].path,
            std::string(kOtherId) + "far/other");
  EXPECT_EQ(list[1].generation, 5);
  EXPECT_EQ(list[1].bytes, 6);
  EXPECT_GT(list[1].last_open, time(nullptr) - 600);

  EXPECT_TRUE(Failed(client_->DeleteNamespace(kId), Code::kBusy, "host:/db"));
  ASSERT_OK(client_->DeleteNamespace(kOtherId));
  EXPECT_TRUE(client_->DeleteNamespace(kOtherId).IsNotFound());
  uint64_t size = 0;
  EXPECT_TRUE(Failed(other->GetFileSize("file", &size), Code::kIOError));
}

TEST_P(Conformance, DestroyedNamespaceVanishesAfterItsLastReader) {
  Start();
  ASSERT_OK(Put(*space_, "file", "contents"));
  auto file = Open(*space_, "file");
  ASSERT_OK(space_->Destroy());
  NamespaceInfo info;
  EXPECT_TRUE(client_->GetNamespaceInfo(kId, &info).IsNotFound());
  ASSERT_OK(client_->OpenWriter(kId, {"host", "/db", 1, true}, &space_));
  ASSERT_OK(Put(*space_, "file", "new"));
  ASSERT_OK(space_->Destroy());
  EXPECT_TRUE(Reads(*file, "contents", 0, 99));
  file.reset();
  EXPECT_TRUE(Eventually(
      [&] { return !Exists(server_.options().dir + "/namespaces/" + kId); }));
}

TEST_P(Conformance, OneWriterAtATimeWithRisingGenerations) {
  Start();
  const auto rival = Connect();
  std::shared_ptr<Namespace> second;
  EXPECT_TRUE(Failed(rival->OpenWriter(kId, {"copy", "/copy", 2}, &second),
                     Code::kBusy, "host:/db"));
  const auto unfinished = Create("unfinished");
  ASSERT_OK(space_->Close());
  EXPECT_TRUE(Failed(rival->OpenWriter(kId, {"copy", "/copy", 1}, &second),
                     Code::kInvalid, "stale"));
  ASSERT_OK(rival->OpenWriter(kId, {"copy", "/copy", 2}, &second));
  ASSERT_OK(Append(*unfinished, "late"));
  EXPECT_TRUE(unfinished->Sync(IOOptions(), nullptr).IsIOFenced());
  EXPECT_TRUE(Holds(*second, "unfinished", ""));

  server_.Stop();
  ASSERT_OK(server_.Start());
  NamespaceInfo info;
  ASSERT_OK(client_->GetNamespaceInfo(kId, &info));
  EXPECT_EQ(info.generation, 2);
  EXPECT_EQ(info.path, "/copy");
}

TEST_P(Conformance, ThreadsShareAClient) {
  Start();
  std::vector<std::thread> threads(12);  // More than there are upload lanes.
  for (size_t t = 0; t < threads.size(); ++t) {
    threads[t] = std::thread([this, t] {
      const std::string name = std::to_string(t);
      for (size_t round = 0; round < 3; ++round) {
        const std::string data = RandomBytes(300000 + t, t * 10 + round);
        ASSERT_OK(Put(*space_, name, data));
        ASSERT_TRUE(Holds(*space_, name, data));
        ASSERT_OK(space_->DeleteFile(name));
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  EXPECT_TRUE(MetricReaches("stored_bytes", 0));
  EXPECT_TRUE(MetricReaches("resident_bytes", 0));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
