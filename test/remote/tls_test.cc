// What tls:// hides, whom it refuses, and what it leaves alone.

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <csignal>

#include "shale/remote/auth.h"
#include "shale/test/remote/fixture.h"
#include "shale/test/remote/relay.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

class Tls : public RemoteTest {
 protected:
  Tls() { server_.options().session_timeout = Millis(600000); }

  IOStatus ConnectTo(const std::string& uri) {
    ClientOptions options = server_.client_options();
    options.uri = uri;
    options.timeout = timeout_;
    return Client::Connect(options, &client_);
  }

  IOStatus LinkTo(const std::string& uri, std::shared_ptr<Link>* link) {
    Endpoint endpoint;
    std::string secret;
    SHALE_REMOTE_TRY(ParseServerUri(uri, &endpoint));
    SHALE_REMOTE_TRY(LoadSecret(server_.secret_file(), &secret));
    return Link::Open(endpoint, secret, false, 1, After(timeout_), link);
  }

  // Connects to a peer that `serve` plays.
  IOStatus ConnectToImpostor(const std::function<void(int)>& serve) {
    uint16_t port = 0;
    const Descriptor listener = ListenOnLoopback(&port);
    Descriptor peer;
    std::thread thread;
    SHALE_REMOTE_TRY(StartThread(
        "impostor",
        [&] {
          peer = Descriptor(accept(listener.get(), nullptr, nullptr));
          serve(peer.get());
        },
        &thread));
    IOStatus s = ConnectTo("tls://127.0.0.1:" + std::to_string(port));
    thread.join();
    return s;
  }
};
INSTANTIATE_TEST_SUITE_P(On, Tls, testing::Values("tls"),
                         [](const auto& test) { return test.param; });

TEST_P(Tls, HidesWhatTcpShows) {
  server_.options().listen.emplace_back("tcp://127.0.0.1:0");
  Start();
  const std::string data = RandomBytes(5000, 1);
  for (const bool plain : {false, true}) {
    Relay relay(server_.options().listen[plain]);
    ASSERT_OK(space_->Close());
    ASSERT_OK(ConnectTo(relay.uri()));
    ASSERT_OK(client_->OpenWriter(kId, {"h", "p", 2U + plain}, &space_));
    ASSERT_OK(Put(*space_, "a telling name", data));
    EXPECT_TRUE(Holds(*space_, "a telling name", data));
    ASSERT_OK(space_->Close());
    const auto shows = [&](Relay::Direction way, const std::string& bytes) {
      return relay.Seen(way).find(bytes) != std::string::npos;
    };
    EXPECT_EQ(shows(Relay::kToServer, "a telling name"), plain);
    EXPECT_EQ(shows(Relay::kToServer, data.substr(99, 16)), plain);
    EXPECT_EQ(shows(Relay::kToClient, data.substr(99, 16)), plain);
  }
}

TEST_P(Tls, IsStandardTls13WithAnEphemeralKey) {
  ASSERT_OK(server_.Start());
  static std::string key;
  ASSERT_OK(LoadSecret(server_.secret_file(), &key));
  key = Hmac(key, "shale tls 1.3 psk");
  const Owned<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_options(context.get(), SSL_OP_ALLOW_NO_DHE_KEX);
  SSL_CTX_set_psk_client_callback(
      context.get(),
      [](SSL*, const char*, char* identity, unsigned, unsigned char* out,
         unsigned capacity) -> unsigned {
        memcpy(identity, "shale-1", 8);
        return key.copy(reinterpret_cast<char*>(out), capacity);
      });
  // Such a client cannot skip the notice that it gets if it is slow.
  Owned<SSL> ssl(nullptr, SSL_free);
  Descriptor socket;
  ASSERT_TRUE(Eventually([&] {
    ssl.reset(SSL_new(context.get()));
    socket = Descriptor();
    EXPECT_TRUE(MetricReaches("connections", 0));
    socket = ConnectToLoopback(server_.uri());
    SSL_set_fd(ssl.get(), socket.get());
    return SSL_connect(ssl.get()) == 1;
  }));
  EXPECT_EQ(SSL_version(ssl.get()), TLS1_3_VERSION);
  EXPECT_EQ(SSL_get0_peer_certificate(ssl.get()), nullptr);
  EVP_PKEY* ephemeral = nullptr;
  EXPECT_EQ(SSL_get_peer_tmp_key(ssl.get(), &ephemeral), 1);
  EVP_PKEY_free(ephemeral);
  std::string greeting(100, '\0');
  ASSERT_GT(SSL_read(ssl.get(), greeting.data(), 100), 0);
  EXPECT_EQ(greeting.substr(kHeaderSize, 8), "SHALERMT");

  // Its goodbye is no failure.
  const uint64_t failed = server_.Metric("failed_handshakes_total");
  SSL_shutdown(ssl.get());
  ASSERT_TRUE(MetricReaches("connections", 0));
  EXPECT_EQ(server_.Metric("failed_handshakes_total"), failed);
}

TEST_P(Tls, EachSideOfAMismatchIsToldWhatToUse) {
  server_.options().listen.emplace_back("tcp://127.0.0.1:0");
  ASSERT_OK(server_.Start());
  const std::vector<std::string>& uris = server_.options().listen;
  EXPECT_TRUE(Failed(ConnectTo("tcp" + uris[0].substr(3)), Code::kInvalid,
                     "speaks TLS, so use tls://"));
  EXPECT_TRUE(MetricReaches("failed_handshakes_total", 1));
  EXPECT_TRUE(Failed(ConnectTo("tls" + uris[1].substr(3)), Code::kInvalid,
                     "does not speak TLS; use tcp://"));
  EXPECT_EQ(server_.Metric("sessions"), 0);
}

TEST_P(Tls, SlowClientSkipsTheNoticeForPlainOnes) {
  ASSERT_OK(server_.Start());
  Descriptor socket = ConnectToLoopback(server_.uri());
  pollfd notice{socket.get(), POLLIN, 0};
  ASSERT_OK(AwaitEvents(&notice, 1, After(timeout_)));
  auto stream = NewSocketStream(std::move(socket), Transport::kTls, -1);
  ASSERT_OK(StartTlsClient(ServersTls(), After(timeout_), &stream));
  Slice greeting;
  EXPECT_OK(Connection(std::move(stream))
                .ReceiveReply(0, After(timeout_), &greeting));
}

TEST_P(Tls, AlteredBytesAreNamedOnBothSides) {
  ASSERT_OK(server_.Start());
  Relay relay(server_.uri());
  uint64_t altered = 0;
  for (const auto direction : {Relay::kToServer, Relay::kToClient}) {
    std::shared_ptr<Link> link;
    ASSERT_OK(LinkTo(relay.uri(), &link));
    relay.DamageNext(direction, 1);
    NamespacePage page;
    EXPECT_TRUE(Failed(
        link->control().Call(ListNamespacesRequest(), After(timeout_), &page),
        Code::kTryAgain, "bytes were altered"));
    EXPECT_TRUE(MetricReaches("altered_connections_total", ++altered));
  }
  relay.DamageNext(Relay::kToClient, 100);  // The server's handshake.
  EXPECT_TRUE(Failed(ConnectTo(relay.uri()), Code::kTryAgain, "altered"));
}

TEST_P(Tls, AlteredTransfersAreRepeated) {
  ASSERT_OK(server_.Start());
  Relay relay(server_.uri());
  ASSERT_OK(ConnectTo(relay.uri()));
  ASSERT_OK(client_->OpenWriter(kId, {"h", "p", 1, true}, &space_));
  const std::string data = RandomBytes(9000, 1);
  relay.DamageNext(Relay::kToServer, 4000);
  ASSERT_OK(Put(*space_, "file", data));
  relay.DamageNext(Relay::kToClient, 4000);
  EXPECT_TRUE(Holds(*space_, "file", data));
  EXPECT_TRUE(MetricReaches("altered_connections_total", 2));
  ASSERT_OK(space_->Close());
}

TEST_P(Tls, ServerWithACertificateIsRefused) {
  const Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"),
                            EVP_PKEY_free);
  const Owned<X509> certificate(X509_new(), X509_free);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  ASSERT_GT(X509_sign(certificate.get(), key.get(), nullptr), 0);
  const Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  ASSERT_EQ(SSL_CTX_use_certificate(context.get(), certificate.get()), 1);
  ASSERT_EQ(SSL_CTX_use_PrivateKey(context.get(), key.get()), 1);
  const IOStatus s = ConnectToImpostor([&](int fd) {
    const Owned<SSL> ssl(SSL_new(context.get()), SSL_free);
    SSL_set_fd(ssl.get(), fd);
    EXPECT_NE(SSL_accept(ssl.get()), 1);
  });
  EXPECT_TRUE(Failed(s, Code::kInvalid, "showed a TLS certificate"));
}

TEST_P(Tls, PlainErrorIsOnlyEverAnOutage) {
  const IOStatus s = ConnectToImpostor([](int fd) {
    EXPECT_OK(
        Connection(NewSocketStream(Descriptor(dup(fd)), Transport::kTcp, -1))
            .SendReply(IOStatus::PathNotFound("all\ngone"), Slice(), Never()));
  });
  EXPECT_TRUE(Failed(s, Code::kTryAgain, "all?gone"));
}

TEST_P(Tls, LongLivedConnectionChangesItsKey) {
  ASSERT_OK(server_.Start());
  // The server reads a Hello that comes in nine records, and refuses its proof.
  const auto bytes_sent = [&](uint64_t records_per_key) {
    Relay relay(server_.uri());
    auto stream =
        NewSocketStream(ConnectToLoopback(relay.uri()), Transport::kTls, -1);
    EXPECT_OK(StartTlsClient(ServersTls(), Never(), &stream, records_per_key));
    Connection connection(std::move(stream));
    Slice body;
    EXPECT_OK(connection.ReceiveReply(0, Never(), &body));
    const std::string hello = Encode(Hello());
    std::string message(kHeaderSize, '\0');
    EncodeHeader({static_cast<uint32_t>(hello.size()), 0,
                  static_cast<uint8_t>(Op::kHello)},
                 message.data());
    message += hello;
    for (size_t i = 0; i < 9; ++i) {
      const Slice part(&message[i], i < 8 ? 1 : message.size() - i);
      EXPECT_OK(connection.stream().Write(&part, 1, Never()));
    }
    EXPECT_TRUE(Failed(connection.ReceiveReply(0, Never(), &body),
                       Code::kInvalid, kSecretRefused));
    return relay.Seen(Relay::kToServer).size();
  };
  constexpr size_t kKeyUpdateRecordSize = 5 + 5 + 1 + 16;
  EXPECT_EQ(bytes_sent(3) - bytes_sent(kRecordsPerKey),
            3 * kKeyUpdateRecordSize);
}

TEST_P(Tls, BrokenConnectionLeavesNoSignalAndNoOpensslError) {
  ASSERT_OK(server_.Start());
  const auto link = NewLink();
  server_.Stop();
  static std::atomic<int> signals{0};
  const auto previous = signal(SIGPIPE, [](int) { ++signals; });
  ERR_clear_error();
  ERR_raise(ERR_LIB_USER, 42);
  link->Break();
  const Slice part("anything");
  EXPECT_TRUE(Failed(link->control().stream().Write(&part, 1, Never()),
                     Code::kTryAgain, ErrnoText(EPIPE)));
  signal(SIGPIPE, previous);
  EXPECT_EQ(signals, 0);
  EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), 42);
  EXPECT_EQ(ERR_get_error(), 0);

  TestServer other("tls");
  ASSERT_OK(other.Start());
  EXPECT_TRUE(Failed(ConnectTo(other.uri()), Code::kInvalid, kSecretRefused));
  EXPECT_EQ(ERR_get_error(), 0);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
