// shale-server: keeps SSTs on its SSD and serves the hot parts from memory.

#include <gflags/gflags.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <string>

#include "rocksdb/version.h"
#include "shale/base/home.h"
#include "shale/base/size.h"
#include "shale/remote/server/server.h"

DEFINE_string(listen, "",
              "shm:///SOCKET_PATH, tcp://HOST:PORT, tls://HOST:PORT or "
              "rdma://HOST:PORT; may be repeated; port 0 picks a free port");
DEFINE_string(dir, "", "on an SSD; created if it is missing");
DEFINE_string(memory, "0",
              "the pool, 8M or more, such as 512M, 8g, 8GB or 8GiB");
DEFINE_string(secret_file, "",
              "has the shared secret, 16 bytes or more; required to listen "
              "anywhere but on tcp loopback or a socket");
DEFINE_string(metrics, "", "serve Prometheus metrics at HOST:PORT/metrics");
DEFINE_string(disk_limit, "", "refuse to store more than this size");
DEFINE_uint64(
    max_connections,
    ROCKSDB_NAMESPACE::shale::remote::ServerOptions().max_connections,
    "refuse more; a client has two, and one for each call in progress");

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr char kUsage[] =
    R"(Usage: shale-server --listen=URI --dir=DIR --memory=SIZE [OPTION]...

Keeps the files of Shale databases in DIR and serves their hot parts from memory.
Prints a line with the word "ready" once it listens. SIGTERM or SIGINT stops it.

)";

// Returns what is wrong, if anything. The parser of gflags would exit with 1,
// which says that the server could not start.
std::string SetFlag(const std::string& name, const std::string& value) {
  gflags::CommandLineFlagInfo flag;
  if (name.rfind("--", 0) != 0 ||
      !gflags::GetCommandLineFlagInfo(name.c_str() + 2, &flag) ||
      flag.filename != __FILE__) {
    return "unknown option";
  }
  if ((flag.name == "memory" || flag.name == "disk_limit") &&
      !ParseSize(value)) {
    return "'" + value + "' is not a size such as 512M or 8GiB";
  }
  if (gflags::SetCommandLineOption(flag.name.c_str(), value.c_str()).empty()) {
    return "'" + value + "' is not a number";
  }
  return value.empty() ? "needs a value" : "";
}

void PrintHelp() {
  fputs(kUsage, stdout);
  std::vector<gflags::CommandLineFlagInfo> flags;
  gflags::GetAllFlags(&flags);
  for (const gflags::CommandLineFlagInfo& flag : flags) {
    if (flag.filename == __FILE__) {
      printf("  --%s\n      %s\n", flag.name.c_str(), flag.description.c_str());
    }
  }
  puts("  --help, --version");
}

// Each line starts with the time in UTC, as RFC 3339 writes it.
void Log(const std::string& line) {
  timespec now{};
  tm parts{};
  char seconds[32];
  clock_gettime(CLOCK_REALTIME, &now);
  strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &parts));
  fprintf(stderr, "%s.%03ldZ shale-server: %s\n", seconds,
          now.tv_nsec / 1000000, line.c_str());
}

int UsageError(const std::string& message) {
  fprintf(stderr, "shale-server: %s (see --help)\n", message.c_str());
  return 2;
}

int Serve(ServerOptions options) {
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

  std::atomic<bool> deaf{false};
  options.on_deafness = [&] {
    deaf = true;
    kill(getpid(), SIGTERM);
  };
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
  return deaf ? 1 : 0;
}

int Main(int argc, char** argv) {
  ServerOptions options;
  options.log = Log;
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    if (argument == "--help" || argument == "-h") {
      PrintHelp();
      return 0;
    }
    if (argument == "--version") {
      printf("Shale " SHALE_VERSION ", on RocksDB %s\n",
             GetRocksVersionAsString().c_str());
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
    if (std::string error = SetFlag(name, value); !error.empty()) {
      return UsageError(error.insert(0, name + ": "));
    }
    if (name == "--listen") {
      options.listen.push_back(FLAGS_listen);
    }
  }
  options.dir = ExpandHome(FLAGS_dir);
  options.memory = ParseSize(FLAGS_memory).value_or(0);
  options.secret_file = ExpandHome(FLAGS_secret_file);
  options.metrics_listen = FLAGS_metrics;
  options.disk_limit = ParseSize(FLAGS_disk_limit).value_or(options.disk_limit);
  options.max_connections = FLAGS_max_connections;
  if (options.listen.empty() || options.dir.empty() || options.memory == 0) {
    return UsageError(
        "--listen, --dir and a --memory of 8M or more are needed");
  }
  return Serve(std::move(options));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote

int main(int argc, char** argv) {
  return ROCKSDB_NAMESPACE::shale::remote::Main(argc, argv);
}
