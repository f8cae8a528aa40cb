// The client of shale-server: files in a remote server's memory and SSD.
//
// Client and Namespace are thread-safe, and files follow RocksDB's rules. Each
// object keeps its connection alive, so they may be destroyed in any order.
// None of them works in the child of a fork().
//
// A call rides out a lost connection or a server restart until its deadline.
// A thread's calls that fail one right after another each wait half as long as
// the last, so that going through many files takes two timeouts at most.
// What the errors mean:
//
//   IOError, retryable   the server could not be reached in time
//   TimedOut             a read outlasted its own IOOptions::timeout
//   NoSpace              the server's disk is full
//   PathNotFound         the server says that the file does not exist
//   NotFound             the server says that the namespace does not exist
//   Busy                 the namespace has a writer, or a limit is reached
//   IOFenced             this writer was replaced or closed, for good
//   InvalidArgument      bad input, a wrong secret or a stale generation
//   NotSupported         no RDMA device, or another protocol version

#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "rocksdb/file_system.h"
#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// Checks the form of shm:///SOCKET_PATH, or of HOST:PORT after tcp://, tls://
// or rdma://. Touches neither the network nor the disk.
IOStatus ValidateUri(const std::string& uri);

struct ClientOptions {
  std::string uri;
  // Holds the server's shared secret. Empty if the server has none.
  std::string secret_file;
  // The deadline of each call, reconnection included.
  std::chrono::milliseconds timeout{20000};
  // Whether Connect too keeps trying until then.
  bool awaits_server = false;
  // Whether Connect succeeds in an outage, and leaves it to a reconnection.
  bool starts_offline = false;
  // How often to report accesses and refresh the unit table. This is also the
  // heartbeat, so keep it far below the server's timeouts.
  std::chrono::milliseconds refresh_period{100};
  // When false, every read is an RPC.
  bool one_sided_reads = true;
};

// For a caller that has another server to turn to. While one lives, each call
// of this thread gets one attempt of at most `limit`, and none if the server is
// known to be away.
class Haste {
 public:
  explicit Haste(std::chrono::milliseconds limit);
  Haste(const Haste&) = delete;
  Haste& operator=(const Haste&) = delete;
  ~Haste();

 private:
  const std::chrono::milliseconds outer_;
};

// Of calls that waited for the server, their retries and failures included.
struct Latency {
  uint64_t calls = 0;
  uint64_t total_micros = 0;
  uint64_t max_micros = 0;
};

// Totals since Connect. A read is one Read, or one request of a MultiRead.
struct ClientStats {
  uint64_t one_sided_reads = 0;  // Served wholly from the pool.
  uint64_t rpc_reads = 0;        // Needed an RPC for some of their bytes.
  uint64_t magic_misses = 0;     // RPC reads that first tried the pool in vain.
  uint64_t rpc_read_bytes = 0;
  uint64_t reconnects = 0;
  uint64_t timeouts = 0;  // Calls that waited out the whole timeout in vain.
  uint64_t resent_bytes = 0;  // Unsynced bytes that were sent again.
  // Calls that failed. That something is absent or busy is an answer.
  uint64_t errors = 0;
  uint64_t retries = 0;  // Attempts that followed a failed one of their call.
  // A MultiRead is one call. One-sided reads are not timed: over shm, that
  // would slow them.
  Latency read_latency;
  Latency sync_latency;  // Of writers' syncs, asked for or not.
};

struct NamespaceInfo {
  std::string id;
  // As given by the last writer to open the namespace.
  std::string host;
  std::string path;
  uint64_t generation = 0;
  uint64_t last_open = 0;  // Seconds since 1970, on the server's clock.
  uint64_t files = 0;
  uint64_t bytes = 0;
  bool has_writer = false;
};

struct WriterOptions {
  std::string host;
  std::string path;
  // Must exceed the stored generation, which it replaces. The server checks
  // and stores it in one step, so only one of two racing copies gets in.
  uint64_t generation = 1;
  bool create_if_missing = false;
  // Names the lease, so that an open whose fate is unknown can be repeated.
  // With 0, the name is random and such a lease is given up.
  uint64_t token = 0;
};

struct FileInfo {
  std::string name;
  uint64_t size = 0;
  uint64_t modification_time = 0;  // Seconds since 1970.
};

// A flat directory of append-only files. A name has 1 to 255 bytes, holds no
// '/' or NUL, and is neither "." nor "..".
class FileSource {
 public:
  virtual ~FileSource() = default;

  // A reader sees the file as it was when opened, even after it is deleted,
  // renamed or replaced.
  virtual IOStatus NewRandomAccessFile(
      const std::string& name, std::unique_ptr<FSRandomAccessFile>* file) = 0;
  virtual IOStatus NewSequentialFile(
      const std::string& name, std::unique_ptr<FSSequentialFile>* file) = 0;

  virtual IOStatus GetFileSize(const std::string& name, uint64_t* size) = 0;
  virtual IOStatus GetFileModificationTime(const std::string& name,
                                           uint64_t* seconds) = 0;
  virtual IOStatus ListFiles(std::vector<FileInfo>* files) = 0;  // By name.
};

// One on a server. Its own calls are for the writer, and others get
// InvalidArgument. Its destructor calls Close.
class Namespace : public FileSource {
 public:
  // OK if the server says that this is still the writer.
  virtual IOStatus CheckLease() = 0;

  // Replaces any file of that name. Appended bytes are durable, and certain to
  // be visible, once Sync or Close has returned OK.
  virtual IOStatus NewWritableFile(const std::string& name,
                                   std::unique_ptr<FSWritableFile>* file) = 0;
  // A power cut on the server may bring a just-deleted file back.
  virtual IOStatus DeleteFile(const std::string& name) = 0;
  // Both are durable on return. A rename replaces `to`; a link refuses to.
  virtual IOStatus RenameFile(const std::string& from,
                              const std::string& to) = 0;
  virtual IOStatus LinkFile(const std::string& from, const std::string& to) = 0;
  // Removes the namespace and all its files.
  virtual IOStatus Destroy() = 0;

  // Gives up the writer's lease; reading still works. Does not wait for a
  // server that is down, where the lease lapses by itself.
  virtual IOStatus Close() = 0;
};

// One session with a server, for any number of namespaces. A namespace's id is
// 32 lower-case hex digits.
class Client {
 public:
  // Unless it awaits the server, one that is down is reported at once.
  static IOStatus Connect(const ClientOptions& options,
                          std::shared_ptr<Client>* client);

  virtual ~Client() = default;

  virtual IOStatus OpenReadOnly(const std::string& id,
                                std::shared_ptr<Namespace>* result) = 0;
  // Takes the namespace's lease. It outlives reconnections and restarts of the
  // server, unless another writer takes it while this one is away.
  virtual IOStatus OpenWriter(const std::string& id,
                              const WriterOptions& options,
                              std::shared_ptr<Namespace>* result) = 0;

  virtual IOStatus GetNamespaceInfo(const std::string& id,
                                    NamespaceInfo* info) = 0;
  virtual IOStatus ListNamespaces(std::vector<NamespaceInfo>* namespaces) = 0;
  // Busy if the namespace has a writer.
  virtual IOStatus DeleteNamespace(const std::string& id) = 0;

  // False during an outage that the client has noticed.
  virtual bool connected() const = 0;

  // Tells this run of the server from any other, whatever its address. It is 0
  // during an outage.
  virtual uint64_t server_run() const = 0;

  virtual ClientStats GetStats() const = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
