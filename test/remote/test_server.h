// A shale-server for a test, on a temporary directory and a private socket or
// a free port. Destroying it stops the server and removes the directory.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "shale/remote/client.h"
#include "shale/remote/server/server.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// "shm", "tcp" and "tls", and "rdma" where SHALE_TEST_RDMA_HOST gives the
// address of a local RDMA device, as it does under test/guest/run.
std::vector<std::string> TestTransports();

// Polls until `condition` holds. Gives up, with false, after a minute.
bool Eventually(const std::function<bool()>& condition);

class TestServer {
 public:
  enum class Mode { kInProcess, kChildProcess };

  explicit TestServer(std::string transport = "shm",
                      Mode mode = Mode::kInProcess);
  ~TestServer();

  // Read by each Start. A child process takes only those that have a flag. The
  // memory starts as 64 MiB, and only tls and rdma start with a secret.
  ServerOptions& options() { return options_; }
  void UseSecret();
  // Gives the next Start an empty directory on tmpfs. A busy disk can take
  // longer over one sync than a short timeout allows.
  void UseTmpfs();

  // Starts the server, or starts it again with the same directory and URI.
  IOStatus Start();
  // Returns the exit status after SIGTERM, or 0 for a server in this process.
  int Stop();
  // Returns the exit status of a child process that ends by itself.
  int AwaitExit() { return Reap(0); }
  // These three need a child process: SIGKILL, SIGSTOP and SIGCONT.
  void Kill();
  void Pause() const;
  void Resume() const;
  pid_t pid() const { return pid_; }

  // Complete once started.
  const std::string& uri() const { return options_.listen.front(); }
  const std::string& secret_file() const { return options_.secret_file; }
  ClientOptions client_options() const;
  // For the test's own files; the server's directory starts inside it.
  const std::string& temp_dir() const { return temp_dir_; }

  // A metric by its name after "shale_server_", or UINT64_MAX if there is none.
  uint64_t Metric(const std::string& name) const;
  // The whole answer, headers included, of the metrics endpoint.
  std::string HttpGet(const std::string& path) const;

 private:
  IOStatus StartChild();
  void KeepAddresses(const std::vector<std::string>& bound);
  int Reap(int signal);

  const Mode mode_;
  std::string temp_dir_;
  std::string tmpfs_dir_;
  ServerOptions options_;
  uint16_t metrics_port_ = 0;
  std::unique_ptr<Server> server_;
  pid_t pid_ = 0;
  std::thread parent_;  // The child dies with this thread, so with the test.
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
