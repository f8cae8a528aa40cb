// Who may read the pool over rdma, and devices that differ or go away.

#include <cstdlib>

#include "shale/remote/auth.h"
#include "shale/remote/transport/rdma_device.h"
#include "shale/remote/transport/rdma_stream.h"
#include "shale/test/remote/fixture.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class Rdma : public RemoteTest {
 protected:
  Rdma() { server_.options().session_timeout = Millis(600000); }

  struct Peer {
    std::unique_ptr<Connection> connection;
    Greeting greeting;
    Welcome welcome;

    RdmaStream& stream() const {
      return static_cast<RdmaStream&>(connection->stream());
    }
  };

  // A connection that has proved nothing.
  Peer Greeted(const std::string& ticket) {
    Peer peer{std::make_unique<Connection>(DialServer(ticket)), {}, {}};
    Slice body;
    EXPECT_OK(peer.connection->ReceiveReply(0, After(timeout_), &body));
    EXPECT_OK(DecodeGreeting(body, &peer.greeting));
    return peer;
  }

  Peer Proved(const std::string& ticket, uint64_t session) {
    Peer peer = Greeted(ticket);
    std::string secret;
    Hello hello;
    hello.session = session;
    hello.wants_pool = true;
    EXPECT_OK(LoadSecret(server_.secret_file(), &secret));
    EXPECT_OK(NewNonce(&hello.nonce));
    hello.proof =
        Prove(secret, Role::kClient, peer.greeting.nonce, hello.nonce);
    EXPECT_OK(peer.connection->Call(hello, After(timeout_), &peer.welcome));
    return peer;
  }

  IOStatus AskForPool(const Peer& peer) {
    SHALE_REMOTE_TRY(
        peer.connection->SendRequest(GrantPoolRequest(), After(timeout_)));
    return peer.stream().AcceptPool(0, After(timeout_));
  }

  IOStatus ReadWith(const RemoteRegion& grant, const Peer& peer) {
    peer.stream().pool() = grant;
    const PoolRead read{0, 64};
    const char* copy = nullptr;
    return peer.stream().ReadPool(&read, 1, After(timeout_), &copy);
  }

  // A queue pair outside the pool's domain has READs switched on, as all have
  // on a device that ignores the switch. The key is what the device refuses.
  testing::AssertionResult IsOutsideDomain(const RemoteRegion& grant,
                                           const std::string& ticket) {
    return Failed(ReadWith(grant, Greeted(ticket)), Code::kTryAgain,
                  ibv_wc_status_str(IBV_WC_REM_ACCESS_ERR));
  }

  void ExpectOnlyLiveSessionToBeTrusted(const std::string& ticket) {
    ASSERT_OK(server_.Start());
    Peer control = Proved(ticket, 0);
    Peer lane = Proved(ticket, control.welcome.session);
    ASSERT_OK(AskForPool(lane));
    const RemoteRegion grant = lane.stream().pool();
    EXPECT_OK(ReadWith(grant, lane));

    std::string other;
    ASSERT_OK(NewTicket(&other));
    EXPECT_TRUE(IsOutsideDomain(grant, other));
    EXPECT_TRUE(ticket.empty() || IsOutsideDomain(grant, ""));
    EXPECT_TRUE(Failed(AskForPool(Proved(other, control.welcome.session)),
                       Code::kTryAgain, "closed"));
    // The badge without the secret meets the switch.
    EXPECT_TRUE(Failed(ReadWith(grant, Greeted(ticket)), Code::kTryAgain,
                       ibv_wc_status_str(IBV_WC_REM_INV_REQ_ERR)));

    control = Peer();
    lane = Peer();
    ASSERT_TRUE(MetricReaches("connections", 0));
    EXPECT_TRUE(IsOutsideDomain(grant, ticket));
  }
};

std::vector<std::string> RdmaIfPresent() {
  return TestTransports().back() == "rdma" ? std::vector<std::string>{"rdma"}
                                           : std::vector<std::string>();
}
INSTANTIATE_TEST_SUITE_P(On, Rdma, testing::ValuesIn(RdmaIfPresent()),
                         [](const auto& test) { return test.param; });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Rdma);

TEST_P(Rdma, OnlyTheTicketOfALiveSessionEntersThePoolsDomain) {
  std::string ticket;
  ASSERT_OK(NewTicket(&ticket));
  ExpectOnlyLiveSessionToBeTrusted(ticket);
}

TEST_P(Rdma, ClientWithoutATicketIsKnownByItsAddress) {
  ExpectOnlyLiveSessionToBeTrusted("");
}

TEST_P(Rdma, QueuePairsHaveTheAckTimeout) {
  ASSERT_OK(server_.Start());
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  ASSERT_EQ(ibv_query_qp(Greeted("").stream().queue_pair(), &attributes,
                         IBV_QP_TIMEOUT, &initial),
            0);
  EXPECT_EQ(attributes.timeout, kAckTimeout);
}

TEST_P(Rdma, WildcardListenerServesThePool) {
  const std::string uri = server_.uri();
  server_.options().listen = {"rdma://0.0.0.0:0"};
  ASSERT_OK(server_.Start());
  server_.options().listen = {uri.substr(0, uri.rfind(':')) +
                              server_.uri().substr(server_.uri().rfind(':'))};
  const auto link = NewLink(/*wants_pool=*/true);
  Link::Lane lane;
  ASSERT_OK(link->Borrow(/*bulk=*/false, After(timeout_), &lane));
  const PoolRead read{0, 64};
  const char* copy = nullptr;
  EXPECT_OK(lane->stream().ReadPool(&read, 1, After(timeout_), &copy));
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TEST_P(Rdma, ServerExitsWhenItsDeviceIsRemoved) {
  const char* host = getenv("SHALE_TEST_SPARE_HOST");
  if (host == nullptr) {
    GTEST_SKIP() << "needs the spare link of test/guest/run";
  }
  ASSERT_EQ(system("rdma link add rxe1 type rxe netdev spare0"), 0);
  TestServer server("rdma", TestServer::Mode::kChildProcess);
  server.options().memory = 8 << 20;
  server.options().listen = {std::string("rdma://") + host + ":0"};
  EXPECT_OK(server.Start());
  ASSERT_EQ(system("rdma link delete rxe1"), 0);
  EXPECT_EQ(server.AwaitExit(), 1);
}
// NOLINTEND(concurrency-mt-unsafe)

ibv_device Device(const std::string& name, ibv_transport_type transport) {
  ibv_device device{};
  name.copy(device.name, sizeof(device.name) - 1);
  device.transport_type = transport;
  return device;
}

TEST(RdmaDevice, HostWithoutReliableConnectionsIsNotSupported) {
  const ibv_device efa = Device("efa_0", IBV_TRANSPORT_UNSPECIFIED);
  const ibv_device usnic = Device("usnic_0", IBV_TRANSPORT_USNIC_UDP);
  const ibv_device iwarp = Device("cxgb4_0", IBV_TRANSPORT_IWARP);
  std::array<const ibv_device*, 4> devices = {&efa, &usnic};
  EXPECT_TRUE(Failed(CheckDevices(devices.data()), Code::kNotSupported,
                     "efa_0, usnic_0"));
  devices[2] = &iwarp;
  EXPECT_OK(CheckDevices(devices.data()));
}

TEST(RdmaDevice, OnlyIwarpLetsThePeerWrite) {
  EXPECT_EQ(ReadSinkAccess(Device("mlx5_0", IBV_TRANSPORT_IB)),
            IBV_ACCESS_LOCAL_WRITE);
  EXPECT_EQ(ReadSinkAccess(Device("cxgb4_0", IBV_TRANSPORT_IWARP)),
            IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
}

TEST(RdmaDevice, PoolMustFitInOneRegion) {
  const ibv_device device = Device("cxgb4_0", IBV_TRANSPORT_IWARP);
  ibv_device_attr attributes{};
  attributes.max_mr_size = 8ULL << 30;
  EXPECT_OK(CheckPoolSize(device, attributes, PoolSize(8000)));
  EXPECT_TRUE(Failed(CheckPoolSize(device, attributes, PoolSize(8192)),
                     Code::kNotSupported, "cxgb4_0 registers at most 85899"));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
