// The writer's side of a mirror: its two leases, and the thread that takes a
// returning server back, deletes what is dead and copies what is missing.
//
// Thread-safe. Between Open and Close only the thread takes leases, lists,
// deletes and copies, so none of those races with another. mutex_ guards the
// members below it, and is never held across the network.
//
// After Open, a lease is taken only while the other server confirms its own.
// A writer that has been replaced therefore cannot come back through a server
// that was wiped. One that meets a successor on either stops for good.

#pragma once

#include <condition_variable>
#include <thread>

#include "shale/remote/mirror/ledger.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

class Keeper {
 public:
  // Null for a server that is left out.
  using Leases = BySide<std::shared_ptr<Namespace>>;

  Keeper(std::shared_ptr<ServerPair> pair, WriterOptions options)
      : pair_(std::move(pair)), options_(std::move(options)) {}
  ~Keeper() { Close(); }

  IOStatus Open(bool needs_both);
  // Deletes what it can at once, and leaves gaps to the next writer.
  void Close();

  // Gives the servers to write to, and waits if none is in service.
  IOStatus BeginWrite(const std::string& name, Leases* leases);
  // `whole` are those that have given the file its name.
  void EndWrite(const std::string& name, const Leases& whole, uint64_t size);

  void Delete(const std::string& name);
  void DeleteAllBut(const std::set<std::string>& names);
  IOStatus AwaitCopies();

  // Not OK once this writer has been replaced or closed.
  IOStatus fence() const;
  MirrorStats GetStats() const;
  ServerPair& pair() const { return *pair_; }

 private:
  // The leases, in keeper_leases.cc.
  IOStatus Acquire(size_t side, bool create);
  IOStatus Rejoin(size_t side);
  IOStatus Fence(const IOStatus& cause);
  std::shared_ptr<Namespace> LeaseOf(size_t side) const;

  void Run();
  IOStatus List(size_t side);
  void DeleteDead(size_t side);
  // Nothing if there is no gap that both servers are there for.
  std::optional<IOStatus> FillGap();
  Leases InServiceLocked() const;
  IOStatus OutOfServiceLocked() const;

  const std::shared_ptr<ServerPair> pair_;
  const WriterOptions options_;
  std::thread thread_;
  std::atomic<bool> stopping_{false};

  // The thread's own.
  BySide<uint64_t> tokens_{};
  BySide<std::optional<uint64_t>> troubles_when_listed_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Leases leases_;
  Ledger ledger_;
  std::string being_deleted_;
  IOStatus fence_;
  BySide<IOStatus> last_failures_;
  IOStatus last_copy_;
  uint64_t copied_files_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
