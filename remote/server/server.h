// shale-server as a library.

#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// Which units get the pool. The alternatives exist to measure the first.
enum class Residency { kHottest, kFirstCome, kNothing };

// What keeps a stale reader from taking a reused frame for the old unit.
enum class ReuseGuard {
  // Tags over shm, and magic with acknowledgments over rdma.
  kByTransport,
  // For tests: rdma's way over shm too. Unsafe with a stopped client, whose
  // mapping cannot be revoked.
  kAcknowledgments,
  // For tests: magic alone, which returns wrong bytes.
  kUnguarded,
};

struct ServerOptions {
  std::vector<std::string> listen;  // URIs. Port 0 picks a free port.
  std::string dir;
  uint64_t memory = 0;  // The pool's frames; 8 MiB or more.
  std::string secret_file;
  std::string metrics_listen;  // HOST:PORT for Prometheus, or empty.

  uint64_t disk_limit = UINT64_MAX;  // On the bytes of all files.
  size_t max_connections = 1024;
  size_t max_open_files = 1 << 18;  // For each client.

  // How often accesses are ranked.
  std::chrono::milliseconds period{250};
  // A session ends after this much silence, or this long inside one message.
  std::chrono::milliseconds session_timeout{10000};
  // An rdma session ends if it holds up the reuse of a frame for this long.
  std::chrono::milliseconds acknowledge_timeout{2000};
  // After a start, how long each lease is kept for its last holder.
  std::chrono::milliseconds lease_grace{2000};
  // How long a deleted file is kept for readers that may reconnect.
  std::chrono::milliseconds file_grace{10000};
  // How often such files, and the threads of past sessions, are looked for.
  std::chrono::milliseconds collect_period{100};

  Residency residency = Residency::kHottest;
  ReuseGuard reuse_guard = ReuseGuard::kByTransport;
  bool use_io_uring = true;

  // Receives one line for each notable event, from any thread.
  std::function<void(const std::string&)> log;
  // Called from a thread of the server when one of its URIs has gone deaf for
  // good. The cure is to start again.
  std::function<void()> on_deafness;
};

class Server {
 public:
  // Creates the directory if need be, and returns once it listens.
  static IOStatus Start(const ServerOptions& options,
                        std::unique_ptr<Server>* server);

  // Ends every session and stops. Nothing acknowledged depends on this.
  virtual ~Server() = default;

  // As in ServerOptions, but with the ports that were bound.
  virtual const std::vector<std::string>& uris() const = 0;
  virtual uint16_t metrics_port() const = 0;

  // In Prometheus's text format.
  virtual std::string Metrics() const = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
