// The released client with today's server, and the reverse.
//
// In this program a TestServer's child process is the released server, and one
// in the process is today's.

#include <filesystem>
#include <future>

#include "shale/test/tiered_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using remote::TestServer;

constexpr TestServer::Mode kReleased = TestServer::Mode::kChildProcess;
constexpr TestServer::Mode kToday = TestServer::Mode::kInProcess;

class ReleasedProtocolTest : public DbTest,
                             public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (!SHALE_HAS_RELEASE) {
      GTEST_SKIP() << "the git history has no commit " SHALE_RELEASE
                      " to build the released client and server from; use a "
                      "full clone, or `git fetch --unshallow`";
    }
  }

  void MakeEveryRequest(const std::string& client, TestServer::Mode mode) {
    TestServer server(GetParam(), mode);
    server.UseSecret();
    ASSERT_OK(server.Start());
    const std::string flag = disk_ / "restart";
    std::string output;
    std::atomic<bool> ended{false};
    std::future<int> status = std::async(std::launch::async, [&] {
      const int result =
          RunCommand("'" SHALE_BIN "/" + client + "' " + server.uri() + " " +
                         server.secret_file() + " " + flag,
                     &output);
      ended = true;
      return result;
    });
    EXPECT_TRUE(
        Eventually([&] { return ended || std::filesystem::exists(flag); }));
    EXPECT_EQ(server.Stop(), 0);
    EXPECT_OK(server.Start());
    EXPECT_TRUE(std::filesystem::remove(flag));
    EXPECT_EQ(status.get(), 0) << output;
    EXPECT_GT(server.Metric("written_bytes_total"), 3 * kMiB);
    EXPECT_EQ(server.Metric("failed_handshakes_total"), 0U);
  }
};

std::vector<std::string> ReleasedTransports() {
  std::vector<std::string> transports = remote::TestTransports();
  transports.erase(std::find(transports.begin(), transports.end(), "tls"));
  return transports;
}

INSTANTIATE_TEST_SUITE_P(Transports, ReleasedProtocolTest,
                         testing::ValuesIn(ReleasedTransports()),
                         [](const auto& test) { return test.param; });

TEST_P(ReleasedProtocolTest, ReleasedClientWorksWithTodaysServer) {
  MakeEveryRequest("released_every_request", kToday);
}

TEST_P(ReleasedProtocolTest, TodaysClientWorksWithTheReleasedServer) {
  MakeEveryRequest("every_request", kReleased);
}

TEST_P(ReleasedProtocolTest, TodaysDbWorksWithTheReleasedServer) {
  TestServer server(GetParam(), kReleased);
  ASSERT_OK(server.Start());
  const std::string settings = OnNvm(SettingsFor(server));
  for (int round = 0; round < 2; ++round) {
    Open(settings);
    FillRandom(300, 2000);
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    EXPECT_GT(Stat("remote_files"), 0U);
    ExpectModel();
  }
  Close();
  EXPECT_GT(FilesOn(server), 0U);
  ASSERT_OK(DestroyDB(path_, options_));
  EXPECT_EQ(FilesOn(server), 0U);
}

TEST_F(ReleasedProtocolTest, ReleasedClientIsToldThatAPortNeedsTls) {
  TestServer server("tls", kToday);
  ASSERT_OK(server.Start());
  std::string output;
  EXPECT_NE(RunCommand("'" SHALE_BIN "/released_every_request' tcp" +
                           server.uri().substr(3) + " " + server.secret_file() +
                           " " + disk_ / "restart",
                       &output),
            0);
  EXPECT_NE(output.find("use tls://"), std::string::npos) << output;
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
