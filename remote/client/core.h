// What a client's namespaces and files share: the current link, and the
// refresher thread that keeps it alive.
//
// The refresher alone reconnects, polls and writes unit tables. A reader may
// load pool_link() and placements only while it holds a pass of gate(). The
// refresher waits for the passes
//
// - between applying evictions and acknowledging them, and
// - between withdrawing a link and clearing the tables that belong to it.
//
// mutex_ guards the members below it, and is never held across the network. A
// read that the pool serves does not take it, unless no lane is idle.

#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "shale/remote/client.h"
#include "shale/remote/client/link.h"
#include "shale/remote/read_gate.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// A file that is open for reading, with its unit table.
struct OpenFile {
  OpenFile(FileRef file_ref, uint64_t file_size)
      : ref(std::move(file_ref)),
        size(file_size),
        placements(UnitCount(size)),
        accesses(UnitCount(size)) {}

  // Racing counts may be lost, which is cheaper than a locked increment and
  // harmless in a ranking.
  void CountAccess(uint64_t unit) {
    accesses[unit].store(accesses[unit].load(std::memory_order_relaxed) + 1,
                         std::memory_order_relaxed);
    if (!accessed.load(std::memory_order_relaxed)) {
      accessed.store(true, std::memory_order_release);
    }
  }

  const FileRef ref;
  const uint64_t size;
  std::vector<std::atomic<Placement>> placements;
  std::vector<std::atomic<uint32_t>> accesses;  // Running totals.
  std::atomic<bool> accessed{false};
  std::vector<uint32_t> reported;  // The refresher's copy of `accesses`.
};

class LatencyCounter {
 public:
  void AddSince(Clock::time_point start);
  void AddTo(Latency* sum) const;

 private:
  std::atomic<uint64_t> calls_{0};
  std::atomic<uint64_t> total_micros_{0};
  std::atomic<uint64_t> max_micros_{0};
};

struct alignas(64) Counters {
  std::atomic<uint64_t> one_sided_reads{0};
  std::atomic<uint64_t> rpc_reads{0};
  std::atomic<uint64_t> magic_misses{0};
  std::atomic<uint64_t> rpc_read_bytes{0};
  std::atomic<uint64_t> reconnects{0};
  std::atomic<uint64_t> timeouts{0};
  std::atomic<uint64_t> resent_bytes{0};
  std::atomic<uint64_t> errors{0};
  std::atomic<uint64_t> retries{0};
  LatencyCounter read_latency;
  LatencyCounter sync_latency;
};

class Core {
 public:
  static IOStatus Connect(const ClientOptions& options,
                          std::shared_ptr<Core>* core);
  ~Core();

  Millis timeout() const { return options_.timeout; }
  Deadline NewDeadline() const;

  // Runs `attempt` on the current link until it ends in something other than
  // an outage, or the deadline passes. In Haste it runs once at most.
  IOStatus Retry(Deadline deadline,
                 const std::function<IOStatus(Link&)>& attempt);
  // For a request that is harmless to repeat.
  template <typename Request>
  IOStatus Call(const Request& request, typename Request::Reply* reply) {
    const Deadline deadline = NewDeadline();
    return Retry(deadline, [&](Link& link) {
      return link.Call(request, deadline, reply);
    });
  }
  // Null during an outage.
  std::shared_ptr<Link> CurrentLink();

  uint64_t NewHandle() { return ++last_handle_; }
  // Keeps the file open and its table fresh, across reconnections.
  void Watch(const std::shared_ptr<OpenFile>& file);
  // Closes a reader's or a writer's handle, in the background.
  void CloseHandle(uint64_t handle);

  // Renews the lease after each reconnection, until it is dropped.
  void KeepLease(const Lease& lease);
  void DropLease(const Lease& lease, bool release_later);

  size_t ClaimUploadLane();
  void ReturnUploadLane(size_t index);

  ReadGate* gate() { return &gate_; }
  // Null if there is no pool to read.
  Link* pool_link() const { return pool_link_.load(); }
  Counters& counters(size_t shard = ThreadShard()) { return counters_[shard]; }
  ClientStats GetStats() const;

 private:
  IOStatus OpenFirstLink(std::shared_ptr<Link>* link) const;
  IOStatus RetryUntil(Deadline give_up,
                      const std::function<IOStatus(Link&)>& attempt);
  IOStatus Describe(const IOStatus& s) const;
  void WakeLocked();

  // The refresher, in refresher.cc.
  void Refresh(std::shared_ptr<Link> link);
  IOStatus Serve(Link& link);
  void CollectReports(std::deque<UnitCountReport>* reports);
  IOStatus ApplyChanges(Link& link, const std::vector<TableChange>& changes);
  void Publish(const std::shared_ptr<Link>& link);
  void Withdraw(const IOStatus& cause);
  std::shared_ptr<Link> Reconnect(uint64_t serial);

  ClientOptions options_;
  Endpoint endpoint_;
  std::string secret_;
  std::thread refresher_;

  ReadGate gate_;
  std::atomic<Link*> pool_link_{nullptr};
  std::array<Counters, kThreadShards> counters_;
  std::atomic<uint64_t> last_handle_{0};

  std::mutex mutex_;
  std::condition_variable link_changed_;
  std::condition_variable wake_refresher_;
  bool woken_ = false;
  bool stopping_ = false;
  std::shared_ptr<Link> link_;
  std::string last_failure_;
  std::unordered_map<uint64_t, std::shared_ptr<OpenFile>> files_;  // By handle.
  std::deque<uint64_t> to_watch_;
  std::deque<uint64_t> to_close_;
  std::map<uint64_t, Lease> leases_;  // By token.
  std::vector<Lease> to_release_;
  std::array<size_t, kUploadLanes> uploads_{};
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
