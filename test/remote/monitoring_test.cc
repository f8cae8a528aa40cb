// What the server's metrics and the client's statistics tell an operator.

#include <fstream>

#include "shale/test/remote/fixture.h"
#include "shale/test/remote/relay.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class Monitoring : public RemoteTest {};
INSTANTIATE_TEST_SUITE_P(On, Monitoring, testing::Values("tls"),
                         [](const auto& test) { return test.param; });

TEST_P(Monitoring, CapacityIsTheLesserOfLimitAndDisk) {
  Start();
  ASSERT_OK(Put(*space_, "file", RandomBytes(5000, 1)));
  // One page, since others use the disk too.
  const std::string page = server_.HttpGet("/metrics");
  const auto value = [&](const std::string& name) {
    const std::string prefix = "\nshale_server_" + name + " ";
    return std::stoull(page.substr(page.find(prefix) + prefix.size()));
  };
  EXPECT_GT(value("disk_available_bytes"), 0);
  EXPECT_EQ(value("capacity_bytes"), value("disk_available_bytes") + 5000);
  EXPECT_EQ(value("max_connections"), server_.options().max_connections);

  server_.Stop();
  server_.options().disk_limit = 6000;
  ASSERT_OK(server_.Start());
  EXPECT_EQ(server_.Metric("capacity_bytes"), 6000);
  EXPECT_EQ(server_.Metric("no_space_total"), 0);
  EXPECT_TRUE(Put(*space_, "more", RandomBytes(5000, 2)).IsNoSpace());
  EXPECT_EQ(server_.Metric("no_space_total"), 1);
  EXPECT_EQ(client_->GetStats().errors, 1);
}

TEST_P(Monitoring, AlertsUseOnlyMetricsThatExist) {
  ASSERT_OK(server_.Start());
  std::ifstream rules(SHALE_ALERTS);
  const std::string prefix = "shale_server_";
  size_t found = 0;
  for (std::string word; rules >> word;) {
    if (const size_t at = word.find(prefix); at != std::string::npos) {
      word.erase(0, at + prefix.size());
      EXPECT_NE(server_.Metric(word.substr(0, word.find('['))), UINT64_MAX)
          << word;
      ++found;
    }
  }
  EXPECT_GT(found, 0);
}

TEST_P(Monitoring, ClientCountsRetriesErrorsAndLatency) {
  ASSERT_OK(server_.Start());
  Relay relay(server_.uri());
  ClientOptions options = server_.client_options();
  options.uri = relay.uri();
  ASSERT_OK(Client::Connect(options, &client_));
  ASSERT_OK(client_->OpenWriter(kId, {"h", "p", 1, true}, &space_));
  const std::string data = RandomBytes(9000, 1);
  ASSERT_OK(Put(*space_, "file", data));
  EXPECT_TRUE(Holds(*space_, "file", data));
  EXPECT_TRUE(space_->DeleteFile("absent").IsPathNotFound());
  EXPECT_EQ(client_->GetStats().retries, 0);

  relay.DamageNext(Relay::kToClient, 4000);
  const auto start = Clock::now();
  EXPECT_TRUE(Holds(*space_, "file", data));
  const auto elapsed =
      std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);
  const ClientStats before = client_->GetStats();
  EXPECT_EQ(before.retries, 1);
  EXPECT_EQ(before.errors, 0);
  EXPECT_EQ(before.sync_latency.calls, 1);
  EXPECT_GT(before.sync_latency.total_micros, 0);
  EXPECT_EQ(before.sync_latency.max_micros, before.sync_latency.total_micros);
  const Latency& reads = before.read_latency;
  EXPECT_EQ(reads.calls, 2);
  EXPECT_LT(reads.max_micros, reads.total_micros);
  EXPECT_GE(2 * reads.max_micros, reads.total_micros);
  // The faster of the two took no longer than the one that was timed.
  EXPECT_LE(reads.total_micros - reads.max_micros, elapsed.count());

  EXPECT_TRUE(Failed(space_->LinkFile("file", "file"), Code::kIOError));
  EXPECT_EQ(client_->GetStats().errors, 1);
  ASSERT_OK(space_->Close());
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
