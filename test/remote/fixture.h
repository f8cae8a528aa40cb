// What the remote tier's own tests share.

#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "shale/remote/client/link.h"
#include "shale/test/remote/test_server.h"

#define ASSERT_OK(status) ASSERT_TRUE(Succeeded(status))
#define EXPECT_OK(status) EXPECT_TRUE(Succeeded(status))

// Runs a suite derived from RemoteTest on each transport that is available.
#define ON_EVERY_TRANSPORT(suite)                                          \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(TestTransports()), \
                           [](const auto& test) { return test.param; })

namespace ROCKSDB_NAMESPACE::shale::remote {

inline constexpr char kId[] = "0123456789abcdef0123456789abcdef";
inline constexpr char kOtherId[] = "fedcba9876543210fedcba9876543210";

// Those of TestTransports that have a pool.
std::vector<std::string> OneSidedTransports();

testing::AssertionResult Succeeded(const IOStatus& s);
// Whether `s` has the given code, and says `words`.
testing::AssertionResult Failed(const IOStatus& s, Code code,
                                const std::string& words = "");

std::string RandomBytes(size_t size, uint64_t seed);
IOOptions Bulk();
IOStatus Append(FSWritableFile& file, const Slice& data);
IOStatus Put(Namespace& space, const std::string& name, const Slice& data);
// Whether a read gives what `contents` has there.
testing::AssertionResult Reads(const FSRandomAccessFile& file,
                               const std::string& contents, uint64_t offset,
                               size_t size,
                               const IOOptions& options = IOOptions());
testing::AssertionResult Holds(Namespace& space, const std::string& name,
                               const std::string& contents);

class RemoteTest : public testing::TestWithParam<std::string> {
 protected:
  explicit RemoteTest(TestServer::Mode mode = TestServer::Mode::kInProcess)
      : server_(GetParam(), mode) {}

  // These throw if they fail, which ends the test.

  // Starts the server, connects client_, and creates space_ as its writer.
  void Start(Millis timeout = Millis(60000));
  std::shared_ptr<Client> Connect(Millis refresh_period = Millis(10));
  static std::unique_ptr<FSRandomAccessFile> Open(Namespace& space,
                                                  const std::string& name);
  std::unique_ptr<FSWritableFile> Create(const std::string& name);
  static std::shared_ptr<Namespace> OpenReadOnly(Client& client);
  // A stream on which nothing has been said; for tls, the bare socket.
  std::unique_ptr<Stream> DialServer(const std::string& ticket = "");
  std::shared_ptr<const TlsContext> ServersTls();
  // A bare session, for sending single messages.
  std::shared_ptr<Link> NewLink(bool wants_pool = false);

  bool HasPool() const { return GetParam() == "shm" || GetParam() == "rdma"; }
  // Waits until the client reads the byte at `offset` one-sidedly.
  static bool BecomesOneSided(Client& client, const FSRandomAccessFile& file,
                              uint64_t offset, const IOOptions& options);
  bool MetricReaches(const std::string& name, uint64_t value);

  TestServer server_;
  Millis timeout_{60000};
  std::shared_ptr<Client> client_;
  std::shared_ptr<Namespace> space_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
