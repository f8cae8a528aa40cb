// Which new queue pairs may share the pool's protection domain.
//
// A queue pair gets its domain before it can carry a proof, and some devices
// serve READs on it whatever its access flags say. So a connection starts in an
// empty domain of its own, unless it bears the badge of a live session that has
// proved itself. A client draws a ticket for each session, and sends it as the
// private data of each connection request:
//
//   | "SHALETK1" (8) | random (32) |
//
// The badge is the ticket or, for a client that sends none, its address.

#pragma once

#include <rdma/rdma_cma.h>

#include <mutex>
#include <set>
#include <string>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// For a connection request that has not yet been acknowledged.
std::string BadgeOf(const rdma_cm_event& request);

// Thread-safe. A badge stays until it is removed as often as it was added.
class TrustedBadges {
 public:
  void Add(const std::string& badge);
  void Remove(const std::string& badge);
  bool Has(const std::string& badge);

 private:
  std::mutex mutex_;
  std::multiset<std::string> badges_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
