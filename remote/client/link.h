// The client's end of one session: a control connection, which belongs to the
// refresher thread, and lanes, which callers borrow.
//
// A lane carries one caller's requests at a time, so nobody waits behind
// another's slow miss or bulk transfer. Lanes are dialled on demand.
//
// Thread-safe. An idle lane is borrowed and returned without a lock. mutex_ is
// for dialling, closing and waiting, and is never held across the network. A
// waiter counts itself in waiters_ and then looks for a lane; whoever returns a
// lane then looks at waiters_. All four steps are sequentially consistent, so
// either the waiter finds the lane or it is woken.

#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "shale/remote/client/idle_lanes.h"
#include "shale/remote/transport/connection.h"
#include "shale/remote/transport/tls.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

constexpr size_t kMaxLanes = 64;
constexpr size_t kMaxBulkLanes = 8;  // Out of kMaxLanes.
constexpr size_t kUploadLanes = 8;   // Besides kMaxLanes.

class Link {
 public:
  // Starts a session. `serial` tells this link from the client's others.
  static IOStatus Open(const Endpoint& endpoint, const std::string& secret,
                       bool wants_pool, uint64_t serial, Deadline deadline,
                       std::shared_ptr<Link>* link);

  // Holds a borrowed connection, and returns it unless it broke.
  class Lane {
   public:
    Lane() = default;
    Lane(const Lane&) = delete;
    Lane& operator=(const Lane&) = delete;
    ~Lane();

    Connection* operator->() const { return connection_; }

   private:
    friend class Link;
    Link* link_ = nullptr;
    Connection* connection_ = nullptr;
    bool bulk_ = false;
  };
  IOStatus Borrow(bool bulk, Deadline deadline, Lane* lane);
  // Takes no lock, and so fails where Borrow would dial or wait.
  bool TryBorrow(bool bulk, Lane* lane);

  // One request on a lane. If its fate is unknown, the link is broken, so that
  // it cannot take effect after a later one.
  template <typename Request>
  IOStatus Call(const Request& request, Deadline deadline,
                typename Request::Reply* reply) {
    Lane lane;
    SHALE_REMOTE_TRY(Borrow(/*bulk=*/false, deadline, &lane));
    IOStatus s = lane->Call(request, deadline, reply);
    if (lane->broken()) {
      Break();
    }
    return s;
  }

  // Runs `work` alone on an upload lane. Writes have no replies, so a file
  // keeps to one lane to keep its order, and losing that lane breaks the link.
  IOStatus OnUploadLane(size_t index, Deadline deadline,
                        const std::function<IOStatus(Connection&)>& work);

  // Fails every call in progress and ends the session.
  void Break();
  bool broken() const { return broken_.load(); }

  // Closes lanes that have long been idle.
  void Trim();

  Connection& control() { return *control_; }
  uint64_t serial() const { return serial_; }
  const Welcome& welcome() const { return welcome_; }
  // Not null if the access is PoolAccess::kTagged.
  const char* mapped_pool() const { return mapped_pool_; }

 private:
  struct UploadLane {
    std::mutex mutex;  // Held by its user, whose every step has a deadline.
    Connection* connection = nullptr;
  };

  IOStatus Handshake(Connection& connection, Deadline deadline,
                     Welcome* welcome) const;
  IOStatus AcceptPool(Connection& connection, Deadline deadline) const;
  IOStatus Join(bool reads_pool, Deadline deadline, Connection** connection);
  // Counts a bulk borrower in, unless there are too many.
  bool Admit(bool bulk);
  void Dismiss(bool bulk);
  void Lend(Connection* connection, bool bulk, Lane* lane);
  IOStatus AwaitLane(bool bulk, Deadline deadline, Lane* lane);
  void GiveBack(const Lane& lane);
  std::unique_ptr<Connection> ForgetLocked(Connection* connection);

  // Constant once Open returns.
  Address address_;
  std::string secret_;
  std::string ticket_;
  std::shared_ptr<const TlsContext> tls_;  // Null on other transports.
  bool wants_pool_ = false;
  uint64_t serial_ = 0;
  Welcome welcome_;
  std::unique_ptr<Connection> control_;
  const char* mapped_pool_ = nullptr;

  // Every borrower reads these two, so they lie among the constants.
  std::atomic<bool> broken_{false};
  std::atomic<size_t> waiters_{0};

  IdleLanes idle_;
  std::atomic<size_t> bulk_lanes_{0};
  std::array<UploadLane, kUploadLanes> upload_lanes_;

  std::mutex mutex_;
  std::condition_variable lane_returned_;
  std::vector<std::unique_ptr<Connection>> connections_;
  size_t lanes_ = 0;    // Idle, borrowed or being dialled.
  Deadline next_dial_;  // Spares a server that has just refused a lane.
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
