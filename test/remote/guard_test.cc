// Secrets, limits, bad messages and bad settings.

#include <liburing.h>
#include <rdma/rdma_cma.h>
#include <sys/mman.h>

#include <fstream>

#include "shale/remote/auth.h"
#include "shale/test/remote/fixture.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class Guard : public RemoteTest {
 protected:
  // A connection that has not said hello.
  std::unique_ptr<Connection> Greeted() {
    std::unique_ptr<Stream> stream = DialServer();
    if (GetParam() == "tls") {
      EXPECT_OK(StartTlsClient(ServersTls(), After(timeout_), &stream));
    }
    auto connection = std::make_unique<Connection>(std::move(stream));
    EXPECT_OK(NextReply(*connection));
    return connection;
  }
  IOStatus NextReply(Connection& connection) {
    Slice body;
    return connection.ReceiveReply(0, After(timeout_), &body);
  }
};
ON_EVERY_TRANSPORT(Guard);

TEST_P(Guard, OnlyTheRightSecretGetsIn) {
  server_.UseSecret();
  Start();
  ClientOptions options = server_.client_options();
  std::shared_ptr<Client> client;
  const auto refused = [&](const std::string& words) {
    return Failed(Client::Connect(options, &client), Code::kInvalid, words);
  };
  options.secret_file = "";
  EXPECT_TRUE(refused("no secret file was given"));
  options.secret_file = server_.temp_dir() + "/wrong";
  EXPECT_TRUE(refused("bad secret file"));
  std::ofstream(options.secret_file) << "short\n";
  EXPECT_TRUE(refused("shorter"));
  std::ofstream(options.secret_file) << "long enough, but wrong\n";
  EXPECT_TRUE(refused("refused the secret"));
  std::string secret;
  ASSERT_OK(LoadSecret(server_.secret_file(), &secret));
  for (const auto& [text, cause] :
       {std::pair(secret + " \r\n", "it has trailing spaces"),
        {"\t" + secret, "it has leading spaces"},
        {"\xEF\xBB\xBF" + secret, "it has a byte-order mark"}}) {
    std::ofstream(options.secret_file) << text;
    EXPECT_TRUE(refused(cause));
  }

  Welcome welcome;
  EXPECT_TRUE(Failed(Greeted()->Call(Hello(), Never(), &welcome),
                     Code::kInvalid, "refused the secret"));
  NamespacePage page;
  EXPECT_TRUE(Failed(Greeted()->Call(ListNamespacesRequest(), Never(), &page),
                     Code::kInvalid, "malformed"));
  EXPECT_TRUE(MetricReaches("failed_handshakes_total", 6));
  EXPECT_EQ(server_.Metric("sessions"), 1);
}

TEST_P(Guard, AnotherVersionIsRefused) {
  Start();
  Hello hello;
  hello.version = kProtocolVersion + 1;
  Welcome welcome;
  EXPECT_TRUE(Failed(Greeted()->Call(hello, Never(), &welcome),
                     Code::kNotSupported, "version"));
}

TEST_P(Guard, BadMessagesEndOnlyTheirConnection) {
  Start();
  ASSERT_OK(Put(*space_, "file", "contents"));
  const auto header = [](Op op, uint32_t body_size, uint32_t data_size) {
    std::string bytes(kHeaderSize, '\0');
    EncodeHeader({body_size, data_size, static_cast<uint8_t>(op)},
                 bytes.data());
    return bytes;
  };
  const auto read = [&](const std::vector<Range>& ranges) {
    const std::string body = Encode(ReadRequest{{1, kId, 1}, false, ranges});
    return header(Op::kRead, body.size(), 0) + body;
  };
  for (const std::string& message :
       {header(Op::kOpen, kMaxBodySize + 1, 0),
        header(Op::kWrite, 0, kMaxDataSize + 1), header(Op::kOpen, 0, 1),
        header(Op::kOpen, 3, 0) + "abc", header(Op::kHello, 0, 0),
        header(static_cast<Op>(200), 0, 0), header(Op::kGrantPool, 0, 0),
        std::string("GET / HTTP/1.1\r\n\r\n"), read({{0, kMaxDataSize + 1}}),
        read({{kUnitSize - 1, 2}}), read(std::vector<Range>(65, {0, 1}))}) {
    const auto link = NewLink();
    const Slice part(message);
    ASSERT_OK(link->control().stream().Write(&part, 1, Never()));
    EXPECT_TRUE(Failed(NextReply(link->control()), Code::kInvalid));
    EXPECT_TRUE(Failed(NextReply(link->control()), Code::kTryAgain, "closed"));
  }
  const auto link = NewLink();
  FileRecord record;
  ASSERT_OK(link->Call(OpenRequest{kId, "file", 1}, Never(), &record));
  for (const Range range : {Range{1, 8}, Range{UINT64_MAX - 9, 5}}) {
    ASSERT_OK(link->control().SendRequest(
        ReadRequest{{1, kId, 0}, false, {range}}, Never()));
    EXPECT_TRUE(Failed(NextReply(link->control()), Code::kIOError, "the end"));
  }
  EXPECT_TRUE(Holds(*space_, "file", "contents"));
  EXPECT_EQ(client_->GetStats().reconnects, 0);
}

TEST_P(Guard, LimitsAreRefusedByName) {
  server_.options().max_connections = 3;
  server_.options().max_open_files = 2;
  Start();
  ASSERT_OK(Put(*space_, "file", "contents"));
  std::shared_ptr<Client> client;
  const IOStatus s = Client::Connect(server_.client_options(), &client);
  EXPECT_TRUE(Failed(s, Code::kTryAgain));
  EXPECT_TRUE(MetricReaches("refused_connections_total", 1));
  EXPECT_TRUE(Failed(s, Code::kTryAgain, "limit of 3 connections"));

  const auto first = Open(*space_, "file");
  const auto second = Open(*space_, "file");
  std::unique_ptr<FSRandomAccessFile> third;
  EXPECT_TRUE(Failed(space_->NewRandomAccessFile("file", &third), Code::kBusy,
                     "2 open files"));
  // Callers share the one lane that there is room for.
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 50; ++i) {
        uint64_t size = 0;
        EXPECT_OK(space_->GetFileSize("file", &size));
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
}

TEST_P(Guard, StalledTransfersDoNotHoldUpPointReads) {
  server_.options().residency = Residency::kNothing;
  server_.options().session_timeout = Millis(600000);
  Start();
  const std::string data = RandomBytes(1 << 20, 1);
  ASSERT_OK(Put(*space_, "file", data));
  // Each of these starts a write and never finishes it. Together they want more
  // buffers than the server has.
  std::string stalled(kHeaderSize, '\0');
  const std::string body = Encode(WriteRequest());
  EncodeHeader({static_cast<uint32_t>(body.size()), kMaxDataSize,
                static_cast<uint8_t>(Op::kWrite)},
               stalled.data());
  stalled += body;
  std::vector<std::shared_ptr<Link>> links(100);
  for (auto& link : links) {
    link = NewLink();
    const Slice part(stalled);
    ASSERT_OK(link->control().stream().Write(&part, 1, Never()));
  }
  EXPECT_TRUE(Holds(*space_, "file", data));
}

TEST_P(Guard, PoolIsClosedToWrites) {
  Start();
  const auto link = NewLink(/*wants_pool=*/true);
  if (!HasPool()) {
    EXPECT_EQ(link->welcome().access, PoolAccess::kNone);
  } else if (GetParam() == "shm") {
    EXPECT_NE(mprotect(const_cast<char*>(link->mapped_pool()), kPageSize,
                       PROT_READ | PROT_WRITE),
              0);
  } else {
    // rdma_test.cc has the strangers.
    EXPECT_EQ(link->welcome().access, PoolAccess::kMagic);
  }
}

TEST(RemoteServer, BadSettingsAreRefusedByName) {
  TestServer running;
  ASSERT_OK(running.Start());
  const auto start = [&](const std::function<void(ServerOptions&)>& change) {
    TestServer server;
    change(server.options());
    return server.Start();
  };
  EXPECT_TRUE(Failed(start([](auto& o) { o.memory = (8 << 20) - 1; }),
                     Code::kInvalid, "8M"));
  EXPECT_TRUE(Failed(start([](auto& o) { o.listen = {"tcp://0.0.0.0:0"}; }),
                     Code::kInvalid, "--secret_file"));
  for (const char* uri :
       {"rdma://127.0.0.1:0", "rdma://[::1]:0", "tls://127.0.0.1:0"}) {
    EXPECT_TRUE(Failed(start([&](auto& o) { o.listen = {uri}; }),
                       Code::kInvalid, "--secret_file"));
  }
  EXPECT_TRUE(Failed(start([&](auto& o) { o.dir = running.options().dir; }),
                     Code::kBusy, "another shale-server"));
  EXPECT_TRUE(Failed(start([&](auto& o) { o.listen = {running.uri()}; }),
                     Code::kTryAgain, "in use"));
  std::shared_ptr<Client> client;
  ClientOptions options = running.client_options();
  EXPECT_OK(Client::Connect(options, &client));
  options.secret_file = running.temp_dir() + "/unwanted";
  std::ofstream(options.secret_file) << "the server has no secret";
  EXPECT_TRUE(
      Failed(Client::Connect(options, &client), Code::kInvalid, "no secret"));

  running.Stop();
  std::ofstream(running.options().dir + "/FORMAT") << "shale-server layout 2\n";
  EXPECT_TRUE(Failed(running.Start(), Code::kNotSupported, "layout 2"));
}

// NVIDIA/nccl-tests 206: registration fails under a low `ulimit -l`.
TEST_P(Guard, LowLockLimitIsExplained) {
  if (GetParam() != "rdma") {
    GTEST_SKIP() << "only rdma pins memory";
  }
  // The capability would lift the limit. The kernel shuts a process out of its
  // open RDMA devices once it has changed its own, so this takes another.
  const std::string command =
      "timeout 60 prlimit --memlock=65536 setpriv "
      "--bounding-set=-ipc_lock " SHALE_SERVER_PROGRAM
      " --memory=8M --listen=" +
      server_.uri() + " --dir=" + server_.options().dir +
      " --secret_file=" + server_.secret_file() + " 2>&1";
  FILE* pipe = popen(command.c_str(), "r");
  std::string said(1000, ' ');
  said.resize(fread(said.data(), 1, said.size(), pipe));
  EXPECT_NE(pclose(pipe), 0);
  for (const char* words : {"cannot pin 8", "(ulimit -l) at 65536 bytes",
                            "LimitMEMLOCK=infinity"}) {
    EXPECT_NE(said.find(words), std::string::npos) << said;
  }
}

TEST(RemoteServer, RdmaWithoutADeviceSaysSo) {
  if (rdma_event_channel* channel = rdma_create_event_channel()) {
    rdma_destroy_event_channel(channel);
    GTEST_SKIP() << "this host has an RDMA device";
  }
  TestServer server;
  server.UseSecret();
  server.options().listen = {"rdma://127.0.0.1:4791"};
  EXPECT_TRUE(Failed(server.Start(), Code::kNotSupported, "no RDMA device"));
  std::shared_ptr<Client> client;
  EXPECT_TRUE(Failed(Client::Connect(server.client_options(), &client),
                     Code::kNotSupported, "no RDMA device"));
}

TEST(RemoteServer, BatchesGoThroughIoUringAndShowInTheMetrics) {
  io_uring ring;
  const bool has_ring = io_uring_queue_init(1, &ring, 0) == 0;
  if (has_ring) {
    io_uring_queue_exit(&ring);
  }
  TestServer server;
  server.options().residency = Residency::kNothing;
  ASSERT_OK(server.Start());
  std::shared_ptr<Client> client;
  std::shared_ptr<Namespace> space;
  ASSERT_OK(Client::Connect(server.client_options(), &client));
  ASSERT_OK(client->OpenWriter(kId, {"h", "p", 1, true}, &space));
  const std::string data = RandomBytes(kUnitSize + 100, 1);
  ASSERT_OK(Put(*space, "file", data));
  std::unique_ptr<FSRandomAccessFile> file;
  ASSERT_OK(space->NewRandomAccessFile("file", &file));
  EXPECT_TRUE(Reads(*file, data, kUnitSize - 9, 999));
  EXPECT_EQ(server.Metric("ring_reads_total"), has_ring ? 2 : 0);
  const std::string page = server.HttpGet("/metrics");
  EXPECT_EQ(page.rfind("HTTP/1.1 200 OK\r\n", 0), 0);
  EXPECT_NE(page.find("# TYPE shale_server_disk_reads_total counter\n"
                      "shale_server_disk_reads_total 2\n"),
            std::string::npos);
  EXPECT_EQ(server.HttpGet("/other").rfind("HTTP/1.1 404", 0), 0);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
