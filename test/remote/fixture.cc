#include "shale/test/remote/fixture.h"

#include <random>
#include <stdexcept>

#include "shale/remote/auth.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

void Require(const IOStatus& s) {
  if (!s.ok()) {
    throw std::runtime_error(s.ToString());
  }
}

}  // namespace

std::vector<std::string> OneSidedTransports() {
  std::vector<std::string> transports;
  for (const std::string& transport : TestTransports()) {
    if (transport == "shm" || transport == "rdma") {
      transports.push_back(transport);
    }
  }
  return transports;
}

testing::AssertionResult Succeeded(const IOStatus& s) {
  return testing::AssertionResult(s.ok()) << s.ToString();
}

testing::AssertionResult Failed(const IOStatus& s, Code code,
                                const std::string& words) {
  return testing::AssertionResult(CodeOf(s) == code &&
                                  s.ToString().find(words) != std::string::npos)
         << s.ToString();
}

std::string RandomBytes(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string bytes(RoundUp(size, kWordSize), '\0');
  for (size_t at = 0; at < size; at += kWordSize) {
    const uint64_t word = random();
    memcpy(&bytes[at], &word, kWordSize);
  }
  bytes.resize(size);
  return bytes;
}

IOOptions Bulk() {
  IOOptions options;
  options.io_activity = Env::IOActivity::kCompaction;
  return options;
}

IOStatus Append(FSWritableFile& file, const Slice& data) {
  return file.Append(data, IOOptions(), nullptr);
}

IOStatus Put(Namespace& space, const std::string& name, const Slice& data) {
  std::unique_ptr<FSWritableFile> file;
  SHALE_REMOTE_TRY(space.NewWritableFile(name, &file));
  SHALE_REMOTE_TRY(Append(*file, data));
  return file->Close(IOOptions(), nullptr);
}

testing::AssertionResult Reads(const FSRandomAccessFile& file,
                               const std::string& contents, uint64_t offset,
                               size_t size, const IOOptions& options) {
  std::string scratch(size, '\0');
  Slice result;
  const IOStatus s =
      file.Read(offset, size, options, &result, scratch.data(), nullptr);
  if (s.ok() &&
      result ==
          (offset < contents.size() ? contents.substr(offset, size) : "")) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << size << " bytes at " << offset << ": "
                                     << (s.ok() ? "wrong bytes" : s.ToString());
}

testing::AssertionResult Holds(Namespace& space, const std::string& name,
                               const std::string& contents) {
  std::unique_ptr<FSRandomAccessFile> file;
  const IOStatus s = space.NewRandomAccessFile(name, &file);
  return s.ok() ? Reads(*file, contents, 0, contents.size() + 1) : Succeeded(s);
}

void RemoteTest::Start(Millis timeout) {
  timeout_ = timeout;
  Require(server_.Start());
  client_ = Connect();
  Require(client_->OpenWriter(kId, {"host", "/db", 1, true}, &space_));
}

std::shared_ptr<Client> RemoteTest::Connect(Millis refresh_period) {
  ClientOptions options = server_.client_options();
  options.timeout = timeout_;
  options.refresh_period = refresh_period;
  std::shared_ptr<Client> client;
  // A short timeout may pass while a busy machine sets the session up.
  IOStatus s;
  Eventually([&] { return !IsOutage(s = Client::Connect(options, &client)); });
  Require(s);
  return client;
}

std::unique_ptr<FSRandomAccessFile> RemoteTest::Open(Namespace& space,
                                                     const std::string& name) {
  std::unique_ptr<FSRandomAccessFile> file;
  Require(space.NewRandomAccessFile(name, &file));
  return file;
}

std::unique_ptr<FSWritableFile> RemoteTest::Create(const std::string& name) {
  std::unique_ptr<FSWritableFile> file;
  Require(space_->NewWritableFile(name, &file));
  return file;
}

std::shared_ptr<Namespace> RemoteTest::OpenReadOnly(Client& client) {
  std::shared_ptr<Namespace> space;
  Require(client.OpenReadOnly(kId, &space));
  return space;
}

std::unique_ptr<Stream> RemoteTest::DialServer(const std::string& ticket) {
  Endpoint endpoint;
  std::vector<Address> addresses;
  std::unique_ptr<Stream> stream;
  Require(ParseServerUri(server_.uri(), &endpoint));
  Require(Resolve(endpoint, &addresses));
  Require(Dial(addresses.front(), After(timeout_), &stream, ticket));
  return stream;
}

std::shared_ptr<const TlsContext> RemoteTest::ServersTls() {
  std::string secret;
  std::shared_ptr<const TlsContext> context;
  Require(LoadSecret(server_.secret_file(), &secret));
  Require(TlsContext::Create(secret, &context));
  return context;
}

std::shared_ptr<Link> RemoteTest::NewLink(bool wants_pool) {
  Endpoint endpoint;
  std::string secret;
  std::shared_ptr<Link> link;
  Require(ParseServerUri(server_.uri(), &endpoint));
  Require(LoadSecret(server_.secret_file(), &secret));
  Require(Link::Open(endpoint, secret, wants_pool, 1, After(timeout_), &link));
  return link;
}

bool RemoteTest::BecomesOneSided(Client& client, const FSRandomAccessFile& file,
                                 uint64_t offset, const IOOptions& options) {
  return Eventually([&] {
    uint64_t before = 0;
    for (int i = 0; i < 8; ++i) {
      before = client.GetStats().one_sided_reads;
      char byte = 0;
      Slice result;
      Require(file.Read(offset, 1, options, &result, &byte, nullptr));
    }
    return client.GetStats().one_sided_reads > before;
  });
}

bool RemoteTest::MetricReaches(const std::string& name, uint64_t value) {
  return Eventually([&] { return server_.Metric(name) == value; });
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
