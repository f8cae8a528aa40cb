// A client that makes every request of the protocol, and checks each answer. It
// is built twice: with the released sources of remote/, and with today's.
//
//   every_request URI SECRET_FILE FLAG
//
// Halfway it creates the file FLAG, and waits until that has gone. The server
// is to be restarted meanwhile.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "shale/remote/client.h"

#define CHECK(condition) Check(condition, #condition)

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr char kId[] = "0123456789abcdef0123456789abcdef";
constexpr char kOtherId[] = "fedcba9876543210fedcba9876543210";

// More than a message carries, and more than one unit of the pool.
constexpr size_t kHalf = (3 << 20) + 17;

void Check(bool holds, const std::string& what) {
  if (!holds) {
    fprintf(stderr, "every_request: failed: %s\n", what.c_str());
    std::_Exit(1);
  }
}

void Check(const IOStatus& s, const std::string& what) {
  Check(s.ok(), what + ": " + s.ToString());
}

template <class Condition>
bool WithinAMinute(const Condition& condition) {
  for (int i = 0; i < 30'000 && !condition(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return condition();
}

std::string Contents() {
  std::string bytes;
  for (uint64_t i = 0; bytes.size() < 2 * kHalf; ++i) {
    bytes += std::to_string(i * i);
  }
  return bytes.substr(0, 2 * kHalf);
}

// Acquire, Create, Write and Sync; after the restart, Renew and a Create that
// resumes.
std::shared_ptr<Namespace> Upload(Client& client, const std::string& bytes,
                                  const std::string& flag) {
  std::shared_ptr<Namespace> space;
  CHECK(client.OpenWriter(kId, {"host", "/path", 7, true}, &space));
  std::unique_ptr<FSWritableFile> file;
  CHECK(space->NewWritableFile("draft", &file));
  CHECK(file->Append(Slice(bytes.data(), kHalf), IOOptions(), nullptr));
  CHECK(file->Sync(IOOptions(), nullptr));
  std::ofstream(flag).close();
  CHECK(WithinAMinute([&] { return !std::filesystem::exists(flag); }));
  CHECK(file->Append(Slice(&bytes[kHalf], kHalf), IOOptions(), nullptr));
  CHECK(file->Close(IOOptions(), nullptr));
  CHECK(client.GetStats().reconnects > 0);
  return space;
}

// Rename, Link, Delete and ListFiles.
void Name(Namespace& space) {
  CHECK(space.RenameFile("draft", "first"));
  CHECK(space.LinkFile("first", "table"));
  CHECK(space.DeleteFile("first"));
  CHECK(space.DeleteFile("first").IsPathNotFound());
  std::vector<FileInfo> files;
  CHECK(space.ListFiles(&files));
  CHECK(files.size() == 1 && files[0].name == "table");
  CHECK(files[0].size == 2 * kHalf && files[0].modification_time > 0);
}

// Open and Read; and GrantPool and Poll, which let it read from the pool.
void Read(Client& client, const std::string& bytes, bool has_pool) {
  std::shared_ptr<Namespace> space;
  CHECK(client.OpenReadOnly(kId, &space));
  uint64_t size = 0;
  CHECK(space->GetFileSize("table", &size));
  CHECK(size == bytes.size());

  std::string scratch(bytes.size(), '\0');
  Slice got;
  std::unique_ptr<FSSequentialFile> stream;
  CHECK(space->NewSequentialFile("table", &stream));
  CHECK(stream->Read(size, IOOptions(), &got, scratch.data(), nullptr));
  CHECK(got == bytes);

  std::unique_ptr<FSRandomAccessFile> file;
  CHECK(space->NewRandomAccessFile("table", &file));
  CHECK(WithinAMinute([&] {
    CHECK(file->Read(kHalf, 9000, IOOptions(), &got, scratch.data(), nullptr));
    CHECK(got == Slice(&bytes[kHalf], 9000));
    return !has_pool || client.GetStats().one_sided_reads > 0;
  }));
  CHECK(has_pool || client.GetStats().rpc_reads > 0);
}

// Describe, ListNamespaces, Release, and Destroy with and without a lease.
void Manage(Client& client, Namespace& space) {
  NamespaceInfo info;
  CHECK(client.GetNamespaceInfo(kId, &info));
  CHECK(info.host == "host" && info.path == "/path" && info.generation == 7);
  CHECK(info.files == 1 && info.bytes == 2 * kHalf && info.has_writer);
  CHECK(client.DeleteNamespace(kId).IsBusy());
  CHECK(space.Close());

  std::shared_ptr<Namespace> other;
  CHECK(
      client.OpenWriter(kId, {"host", "/path", 7}, &other).IsInvalidArgument());
  CHECK(client.OpenWriter(kOtherId, {"host", "/other", 1, true}, &other));
  std::vector<NamespaceInfo> all;
  CHECK(client.ListNamespaces(&all));
  CHECK(all.size() == 2 && !all[0].has_writer && all[1].id == kOtherId);
  CHECK(other->Destroy());
  CHECK(client.DeleteNamespace(kId));
  CHECK(client.GetNamespaceInfo(kId, &info).IsNotFound());
  CHECK(client.GetNamespaceInfo(kOtherId, &info).IsNotFound());
}

int Main(int argc, char** argv) {
  CHECK(argc == 4);
  ClientOptions options;
  options.uri = argv[1];
  options.secret_file = argv[2];
  std::shared_ptr<Client> client;
  CHECK(Client::Connect(options, &client));
  const std::string bytes = Contents();
  const std::shared_ptr<Namespace> space = Upload(*client, bytes, argv[3]);
  Name(*space);
  Read(*client, bytes, !Slice(options.uri).starts_with("tcp:"));
  options.one_sided_reads = false;
  std::shared_ptr<Client> by_rpc;
  CHECK(Client::Connect(options, &by_rpc));
  Read(*by_rpc, bytes, /*has_pool=*/false);
  Manage(*client, *space);
  return 0;
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote

int main(int argc, char** argv) {
  return ROCKSDB_NAMESPACE::shale::remote::Main(argc, argv);
}
