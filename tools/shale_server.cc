// shale-server: keeps SSTs on its SSD and serves the hot parts from memory.

#include <sys/resource.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <string>

#include "shale/remote/home.h"
#include "shale/remote/server/server.h"
#include "shale/remote/size.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr char kUsage[] =
    R"(Usage: shale-server --listen=URI --dir=DIR --memory=SIZE [OPTION]...

Keeps the files of Shale databases in DIR and serves their hot parts from memory.
Prints a line with the word "ready" once it listens. SIGTERM or SIGINT stops it.

  --listen=URI          shm:///SOCKET_PATH, tcp://HOST:PORT or rdma://HOST:PORT;
                        may be repeated; port 0 picks a free port
  --dir=DIR             on an SSD; created if it is missing
  --memory=SIZE         the pool, 8M or more, such as 512M, 8g, 8GB or 8GiB
  --secret_file=FILE    the shared secret, 16 bytes or more; required to listen
                        anywhere but on loopback or a socket
  --metrics=HOST:PORT   serve Prometheus metrics at /metrics
  --disk_limit=SIZE     refuse to store more than this (default: a full disk)
  --max_connections=N   refuse connections past N (default: 1024); a client
                        has two, and one more for each call in progress
  --help                print this and exit
)";

IOStatus ParseCount(const std::string& text, size_t* count) {
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, *count);
  return parsed.ec == std::errc() && parsed.ptr == end
             ? IOStatus::OK()
             : IOStatus::InvalidArgument("'" + text + "' is not a number");
}

IOStatus SetSize(const std::string& text, uint64_t* size) {
  const std::optional<uint64_t> parsed = ParseSize(text);
  if (!parsed) {
    return IOStatus::InvalidArgument("'" + text +
                                     "' is not a size such as 512M or 8GiB");
  }
  *size = *parsed;
  return IOStatus::OK();
}

IOStatus SetFlag(const std::string& name, const std::string& value,
                 ServerOptions* options) {
  if (name == "--listen") {
    options->listen.push_back(value);
  } else if (name == "--dir") {
    options->dir = ExpandHome(value);
  } else if (name == "--secret_file") {
    options->secret_file = ExpandHome(value);
  } else if (name == "--metrics") {
    options->metrics_listen = value;
  } else if (name == "--memory") {
    return SetSize(value, &options->memory);
  } else if (name == "--disk_limit") {
    return SetSize(value, &options->disk_limit);
  } else if (name == "--max_connections") {
    return ParseCount(value, &options->max_connections);
  } else {
    return IOStatus::InvalidArgument("unknown option");
  }
  return value.empty() ? IOStatus::InvalidArgument("needs a value")
                       : IOStatus::OK();
}

void Log(const std::string& line) {
  fprintf(stderr, "shale-server: %s\n", line.c_str());
}

int UsageError(const std::string& message) {
  Log(message + " (see --help)");
  return 2;
}

int Serve(const ServerOptions& options) {
  // Every connection takes a descriptor, or three over rdma.
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
  signal(SIGPIPE, SIG_IGN);
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);

  std::unique_ptr<Server> server;
  if (const IOStatus s = Server::Start(options, &server); !s.ok()) {
    Log(s.getState());
    return 1;
  }
  std::string line = "shale-server ready on";
  for (const std::string& uri : server->uris()) {
    line += " " + uri;
  }
  if (!options.metrics_listen.empty()) {
    line += " with metrics on port " + std::to_string(server->metrics_port());
  }
  puts(line.c_str());
  fflush(stdout);
  int received = 0;
  sigwait(&stop, &received);
  server.reset();
  Log("stopped");
  return 0;
}

int Main(int argc, char** argv) {
  ServerOptions options;
  options.log = Log;
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    if (argument == "--help" || argument == "-h") {
      fputs(kUsage, stdout);
      return 0;
    }
    const size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    std::string value;
    if (equals != std::string::npos) {
      value = argument.substr(equals + 1);
    } else if (i + 1 < argc && argv[i + 1][0] != '-') {
      value = argv[++i];
    }
    if (const IOStatus s = SetFlag(name, value, &options); !s.ok()) {
      return UsageError(name + ": " + s.getState());
    }
  }
  if (options.listen.empty() || options.dir.empty() || options.memory == 0) {
    return UsageError(
        "--listen, --dir and a --memory of 8M or more are needed");
  }
  return Serve(options);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote

int main(int argc, char** argv) {
  return ROCKSDB_NAMESPACE::shale::remote::Main(argc, argv);
}
