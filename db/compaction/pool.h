// Room that several DBs of the process share for their L0s.
//
// Each DB reports what it holds, and learns the sums. One mutex guards all
// pools; only that of upkeep is taken under it.

#pragma once

#include <cstdint>
#include <string>

#include "shale/db/compaction/upkeep.h"

namespace ROCKSDB_NAMESPACE::shale {

struct Stake {
  uint64_t held = 0;    // What compaction can free.
  uint64_t fixed = 0;   // What it cannot.
  uint64_t writes = 0;  // Recent bytes; never 0 for a DB.
};

// A DB's budget: its share of `room` by recent writes, or what the others leave
// if that is more. So nothing drains while there is room, and then those do
// that hold the most for what they write.
uint64_t ShareOf(uint64_t room, const Stake& own, const Stake& all);

class PoolSeat {
 public:
  PoolSeat(std::string pool, Upkeep* upkeep);
  PoolSeat(const PoolSeat&) = delete;
  PoolSeat& operator=(const PoolSeat&) = delete;
  ~PoolSeat();

  // Returns the sums over the pool.
  Stake Report(const Stake& own);

  // Rings for the DBs that must now give up some of `room`.
  void Press(uint64_t room) const;

 private:
  struct Pools;

  const std::string pool_;
  Upkeep* const upkeep_;
  Stake stake_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
