// The server's threads: one for each listener, one for each connection, the
// cache's promoter, and a janitor that removes files and joins threads.

#include "shale/remote/server/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <list>

#include "shale/remote/auth.h"
#include "shale/remote/server/handler.h"
#include "shale/remote/server/listener.h"
#include "shale/remote/transport/tls.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr uint64_t kMinMemory = 8 << 20;
constexpr Millis kAcceptBackoff{20};
constexpr Millis kRefusalTimeout{1000};

IOStatus Validate(const ServerOptions& options) {
  if (options.listen.empty() || options.dir.empty()) {
    return IOStatus::InvalidArgument("a URI and a directory are required");
  }
  const uint64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const uint64_t most = std::min(installed, kMaxFrames * kUnitSize);
  if (options.memory < kMinMemory || options.memory > most) {
    return IOStatus::InvalidArgument(
        "the memory must be at least 8M and, on this host, at most " +
        std::to_string(most >> 20) + "M");
  }
  if (options.max_connections < 3) {
    return IOStatus::InvalidArgument("one client needs three connections");
  }
  return IOStatus::OK();
}

class RunningServer final : public Server {
 public:
  explicit RunningServer(ServerOptions options)
      : context_(std::move(options)), sessions_(&context_) {}

  ~RunningServer() override {
    eventfd_write(stop_.get(), 1);
    for (std::thread& thread : threads_) {
      thread.join();
    }
    {
      const std::lock_guard lock(mutex_);
      for (const Worker& worker : workers_) {
        if (worker.stream != nullptr) {
          worker.stream->Shutdown();
        }
      }
    }
    for (Worker& worker : workers_) {
      worker.thread.join();
    }
  }

  IOStatus Open() {
    const ServerOptions& options = context_.options;
    SHALE_REMOTE_TRY(LoadSecret(options.secret_file, &context_.secret));
    if (const std::string unseen = DescribeUnseenBytes(context_.secret);
        !unseen.empty()) {
      options.log(options.secret_file + ": " + unseen);
    }
    // Find every mistake in the URIs before touching the disk.
    for (const std::string& uri : options.listen) {
      SHALE_REMOTE_TRY(AddPort(uri));
    }
    if (!options.metrics_listen.empty()) {
      SHALE_REMOTE_TRY(AddPort("tcp://" + options.metrics_listen));
      ports_.back().for_metrics = true;
    }
    stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
    if (!stop_.valid()) {
      return SystemError("creating", "an eventfd", errno);
    }
    context_.metrics.max_connections = options.max_connections;
    SHALE_REMOTE_TRY(context_.buffers.Allocate());
    SHALE_REMOTE_TRY(context_.cache.Start());
    SHALE_REMOTE_TRY(context_.store.Open());
    for (Port& port : ports_) {
      SHALE_REMOTE_TRY(Listen(port));
    }
    for (Port& port : ports_) {
      SHALE_REMOTE_TRY(Spawn("shale:accept", [&] { AcceptLoop(port); }));
    }
    return Spawn("shale:janitor", [this] { JanitorLoop(); });
  }

  const std::vector<std::string>& uris() const override { return uris_; }
  uint16_t metrics_port() const override { return metrics_port_; }
  std::string Metrics() const override {
    context_.store.MeasureDisk();
    return context_.metrics.Render();
  }

 private:
  struct Port {
    Endpoint endpoint;
    Address address;
    bool for_metrics = false;
    std::unique_ptr<Listener> listener;
  };
  struct Worker {
    std::thread thread;
    Stream* stream = nullptr;  // Null once the connection is over.
    std::atomic<bool> done{false};
  };

  IOStatus AddPort(const std::string& uri) {
    Port& port = ports_.emplace_back();
    std::vector<Address> addresses;
    SHALE_REMOTE_TRY(ParseEndpoint(uri, &port.endpoint));
    SHALE_REMOTE_TRY(Resolve(port.endpoint, &addresses));
    port.address = addresses.front();
    if (port.endpoint.transport == Transport::kTls) {
      return context_.secret.empty()
                 ? IOStatus::InvalidArgument(
                       uri + " is keyed by a secret, so it needs --secret_file")
                 : TlsContext::Create(context_.secret, &tls_);
    }
    if (!port.address.IsLocal() && context_.secret.empty()) {
      return IOStatus::InvalidArgument("other hosts can reach " + uri +
                                       ", so it needs --secret_file");
    }
    return IOStatus::OK();
  }

  IOStatus Listen(Port& port) {
    const Cache& cache = context_.cache;
    if (port.address.transport == Transport::kShm && cache.pool_fd() < 0) {
      return IOStatus::NotSupported(
          "shm:// needs Linux 5.1, to share the pool read-only; use tcp://");
    }
    const IOStatus s =
        port.address.transport == Transport::kRdma
            ? ListenOnRdma(port.address, cache.pool(), &port.listener)
            : ListenOnSocket(port.address, cache.pool_fd(), &port.listener);
    if (!s.ok()) {
      return StatusOf(CodeOf(s), "cannot listen on " + port.endpoint.ToUri() +
                                     ": " + MessageOf(s));
    }
    port.endpoint.port = port.listener->port();
    if (port.for_metrics) {
      metrics_port_ = port.endpoint.port;
    } else {
      uris_.push_back(port.endpoint.ToUri());
    }
    return IOStatus::OK();
  }

  IOStatus Spawn(const char* name, std::function<void()> body) {
    std::thread thread;
    SHALE_REMOTE_TRY(StartThread(name, std::move(body), &thread));
    threads_.push_back(std::move(thread));
    return IOStatus::OK();
  }

  // Waits for `fd`, which may be -1. Returns false once the server is stopping.
  bool Await(int fd, Deadline deadline) const {
    std::array<pollfd, 2> fds = {{{stop_.get(), POLLIN, 0}, {fd, POLLIN, 0}}};
    AwaitEvents(fds.data(), fds.size(), deadline).PermitUncheckedError();
    return fds[0].revents == 0;
  }

  void AcceptLoop(const Port& port) {
    while (Await(port.listener->fd(), Never())) {
      std::unique_ptr<Stream> stream;
      IOStatus s = port.listener->Accept(&stream);
      if (stream != nullptr && port.for_metrics) {
        ServeMetrics([this] { return Metrics(); }, *stream);
      } else if (stream != nullptr) {
        s = Admit(port.address.transport, std::move(stream));
      }
      if (port.listener->lost()) {
        context_.options.log("cannot go on listening on " +
                             port.endpoint.ToUri() + ": " + MessageOf(s));
        if (context_.options.on_deafness) {
          context_.options.on_deafness();
        }
        return;
      }
      if (!s.ok()) {
        // The client gave up, or descriptors or memory are short.
        context_.options.log("cannot accept a connection: " + MessageOf(s));
        Await(-1, After(kAcceptBackoff));
      }
    }
  }

  IOStatus Admit(Transport transport, std::unique_ptr<Stream> stream) {
    const size_t limit = context_.options.max_connections;
    std::unique_lock lock(mutex_);
    if (context_.metrics.connections >= limit) {
      lock.unlock();
      ++context_.metrics.refused_connections_total;
      Connection(std::move(stream))
          .SendReply(Outage("the server is at its limit of " +
                            std::to_string(limit) + " connections"),
                     Slice(), After(kRefusalTimeout))
          .PermitUncheckedError();
      return IOStatus::OK();
    }
    // A refusal goes in the clear, so that no handshake holds up this thread.
    if (transport == Transport::kTls) {
      StartTlsServer(tls_, &stream);
    }
    Worker& worker = workers_.emplace_back();
    worker.stream = stream.get();
    auto handler = std::make_unique<Handler>(&context_, &sessions_, transport,
                                             std::move(stream));
    ++context_.metrics.connections;  // Before the client can hear of it.
    IOStatus s = StartThread(
        "shale:serve",
        [this, &worker, owned = handler.get()] {
          Work(worker, std::unique_ptr<Handler>(owned));
        },
        &worker.thread);
    if (s.ok()) {
      static_cast<void>(handler.release());
    } else {
      --context_.metrics.connections;
      workers_.pop_back();
    }
    return s;
  }

  void Work(Worker& worker, std::unique_ptr<Handler> handler) {
    try {
      handler->Run();
    } catch (const std::bad_alloc&) {
      context_.options.log("closed a connection: out of memory");
    }
    {
      const std::lock_guard lock(mutex_);
      worker.stream = nullptr;
    }
    handler.reset();
    --context_.metrics.connections;
    worker.done = true;
  }

  void JanitorLoop() {
    while (Await(-1, After(context_.options.collect_period))) {
      context_.store.Collect();
      const std::lock_guard lock(mutex_);
      workers_.remove_if([](Worker& worker) {
        const bool done = worker.done;
        if (done) {
          worker.thread.join();
        }
        return done;
      });
    }
  }

  Context context_;
  SessionTable sessions_;
  std::list<Port> ports_;
  std::shared_ptr<const TlsContext> tls_;
  std::vector<std::string> uris_;
  uint16_t metrics_port_ = 0;
  Descriptor stop_;  // Readable once the server is stopping.
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::list<Worker> workers_;
};

}  // namespace

IOStatus Server::Start(const ServerOptions& options,
                       std::unique_ptr<Server>* server) {
  SHALE_REMOTE_TRY(Validate(options));
  ServerOptions complete = options;
  if (!complete.log) {
    complete.log = [](const std::string& /*line*/) {};
  }
  auto running = std::make_unique<RunningServer>(std::move(complete));
  SHALE_REMOTE_TRY(running->Open());
  *server = std::move(running);
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
