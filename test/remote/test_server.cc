#include "shale/test/remote/test_server.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <sstream>

#include "shale/remote/auth.h"
#include "shale/remote/server/layout.h"
#include "shale/remote/transport/stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

std::string Variable(const char* name, const char* fallback) {
  const char* value = getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && *value != '\0' ? value : fallback;
}

std::string RdmaHost() { return Variable("SHALE_TEST_RDMA_HOST", ""); }

// The directory must leave room for a socket's name.
std::string MakeTempDir(const std::string& base) {
  std::string path = (base.size() < 64 ? base : "/tmp") + "/shale-XXXXXX";
  return mkdtemp(path.data()) != nullptr ? path : "";
}

}  // namespace

std::vector<std::string> TestTransports() {
  std::vector<std::string> transports = {"shm", "tcp", "tls"};
  if (!RdmaHost().empty()) {
    transports.emplace_back("rdma");
  }
  return transports;
}

bool Eventually(const std::function<bool()>& condition) {
  const Deadline deadline = After(std::chrono::minutes(1));
  while (!condition()) {
    if (Expired(deadline)) {
      return false;
    }
    std::this_thread::sleep_for(Millis(2));
  }
  return true;
}

TestServer::TestServer(std::string transport, Mode mode)
    : mode_(mode), temp_dir_(MakeTempDir(Variable("TMPDIR", "/tmp"))) {
  options_.dir = temp_dir_ + "/server";
  options_.memory = 64 << 20;
  options_.metrics_listen = "127.0.0.1:0";
  if (transport == "tls" || transport == "rdma") {
    UseSecret();
  }
  const std::string place = transport == "shm"    ? temp_dir_ + "/socket"
                            : transport == "rdma" ? RdmaHost() + ":0"
                                                  : "127.0.0.1:0";
  options_.listen = {std::move(transport) + "://" + place};
}

TestServer::~TestServer() {
  server_.reset();
  Reap(SIGKILL);
  for (const std::string& dir : {temp_dir_, tmpfs_dir_}) {
    if (!dir.empty()) {
      RemoveTree(dir).PermitUncheckedError();
    }
  }
}

void TestServer::UseSecret() {
  uint64_t random = 0;
  if (!temp_dir_.empty() && NewRandomId(&random).ok()) {
    options_.secret_file = temp_dir_ + "/secret";
    std::ofstream(options_.secret_file) << FormatFileId(random) << "\n";
  }
}

void TestServer::UseTmpfs() {
  options_.dir = tmpfs_dir_ = MakeTempDir("/dev/shm");
}

IOStatus TestServer::Start() {
  if (temp_dir_.empty() || server_ != nullptr || pid_ != 0) {
    return IOStatus::InvalidArgument(
        "no temporary directory, or still running");
  }
  if (mode_ == Mode::kChildProcess) {
    return StartChild();
  }
  SHALE_REMOTE_TRY(Server::Start(options_, &server_));
  KeepAddresses(server_->uris());
  metrics_port_ = server_->metrics_port();
  return IOStatus::OK();
}

IOStatus TestServer::StartChild() {
  std::vector<std::string> arguments = {
      SHALE_SERVER_PROGRAM,
      "--listen=" + uri(),
      "--dir=" + options_.dir,
      "--memory=" + std::to_string(options_.memory),
      "--metrics=" + options_.metrics_listen,
      "--max_connections=" + std::to_string(options_.max_connections)};
  if (options_.disk_limit != ServerOptions().disk_limit) {
    arguments.push_back("--disk_limit=" + std::to_string(options_.disk_limit));
  }
  if (!secret_file().empty()) {
    arguments.push_back("--secret_file=" + secret_file());
  }
  std::vector<char*> argv(arguments.size() + 1, nullptr);
  for (size_t i = 0; i < arguments.size(); ++i) {
    argv[i] = arguments[i].data();
  }
  int ends[2];
  SHALE_REMOTE_TRY(CheckCall(pipe2(ends, O_CLOEXEC), "create", "a pipe"));
  const Descriptor output(ends[0]);
  std::promise<pid_t> forked;
  std::future<pid_t> child = forked.get_future();
  parent_ = std::thread([&, forked = std::move(forked)]() mutable {
    const pid_t pid = fork();
    if (pid == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDOUT_FILENO);
      execv(argv[0], argv.data());
      _exit(127);
    }
    close(ends[1]);
    forked.set_value(pid);
    siginfo_t info;
    while (pid > 0 && waitid(P_PID, pid, &info, WEXITED | WNOWAIT) != 0 &&
           errno == EINTR) {
    }
  });
  pid_ = child.get();

  // shale-server ready on URI with metrics on port PORT
  std::string line;
  for (char c = 0; read(output.get(), &c, 1) == 1 && c != '\n';) {
    line += c;
  }
  std::istringstream words(line);
  std::string word;
  std::string ready;
  std::string bound;
  words >> word >> ready >> word >> bound >> word >> word >> word >> word >>
      metrics_port_;
  if (ready != "ready") {
    Reap(SIGKILL);
    return IOStatus::IOError("shale-server did not start");
  }
  KeepAddresses({bound});
  return IOStatus::OK();
}

// A restart writes nothing, since other threads may be reading uri().
void TestServer::KeepAddresses(const std::vector<std::string>& bound) {
  if (options_.listen != bound) {
    options_.listen = bound;
  }
}

int TestServer::Reap(int signal) {
  int status = 0;
  if (pid_ > 0) {
    kill(pid_, signal);
  }
  if (parent_.joinable()) {
    parent_.join();
  }
  if (pid_ > 0) {
    waitpid(pid_, &status, 0);
  }
  pid_ = 0;
  metrics_port_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int TestServer::Stop() {
  server_.reset();
  return Reap(SIGTERM);
}

void TestServer::Kill() { Reap(SIGKILL); }

void TestServer::Pause() const {
  siginfo_t info;
  if (pid_ > 0 && kill(pid_, SIGSTOP) == 0) {
    waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT);
  }
}

void TestServer::Resume() const {
  if (pid_ > 0) {
    kill(pid_, SIGCONT);
  }
}

ClientOptions TestServer::client_options() const {
  ClientOptions options;
  options.uri = uri();
  options.secret_file = secret_file();
  return options;
}

uint64_t TestServer::Metric(const std::string& name) const {
  const std::string text =
      server_ != nullptr ? server_->Metrics() : HttpGet("/metrics");
  const std::string prefix = "\nshale_server_" + name + " ";
  const size_t at = text.find(prefix);
  return at == std::string::npos ? UINT64_MAX
                                 : std::stoull(text.substr(at + prefix.size()));
}

std::string TestServer::HttpGet(const std::string& path) const {
  const Deadline deadline = After(std::chrono::seconds(30));
  const std::string request = "GET " + path + " HTTP/1.1\r\nHost: test\r\n\r\n";
  const Slice part(request);
  std::vector<Address> addresses;
  std::unique_ptr<Stream> stream;
  std::string answer;
  if (metrics_port_ != 0 &&
      Resolve({Transport::kTcp, "127.0.0.1", metrics_port_}, &addresses).ok() &&
      Dial(addresses.front(), deadline, &stream).ok() &&
      stream->Write(&part, 1, deadline).ok()) {
    char buffer[4096];
    size_t size = 0;
    while (stream->ReadSome(buffer, sizeof(buffer), deadline, &size).ok()) {
      answer.append(buffer, size);
    }
  }
  return answer;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
