#include "shale/db/compaction/pool.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Draining starts when a DB's own budget is nearly full, and what many DBs have
// left of theirs is the same room. So it is not lent out to the last byte.
constexpr double kLent = 0.75;

}  // namespace

struct PoolSeat::Pools {
  struct Pool {
    Stake all;
    std::set<const PoolSeat*> seats;
  };

  static Pools& OfProcess() {
    static auto* const pools = new Pools;
    return *pools;
  }

  std::mutex mutex;
  std::map<std::string, Pool> by_name;
};

uint64_t ShareOf(uint64_t room, const Stake& own, const Stake& all) {
  if (own.writes >= all.writes) {
    return room;
  }
  const auto bytes = static_cast<double>(room);
  return static_cast<uint64_t>(std::max(
      bytes * static_cast<double>(own.writes) / static_cast<double>(all.writes),
      kLent * bytes - static_cast<double>(all.held - own.held)));
}

PoolSeat::PoolSeat(std::string pool, Upkeep* upkeep)
    : pool_(std::move(pool)), upkeep_(upkeep) {
  Pools& pools = Pools::OfProcess();
  const std::lock_guard lock(pools.mutex);
  pools.by_name[pool_].seats.insert(this);
}

PoolSeat::~PoolSeat() {
  Report({});
  Pools& pools = Pools::OfProcess();
  const std::lock_guard lock(pools.mutex);
  const auto pool = pools.by_name.find(pool_);
  pool->second.seats.erase(this);
  if (pool->second.seats.empty()) {
    pools.by_name.erase(pool);
  }
}

Stake PoolSeat::Report(const Stake& own) {
  Pools& pools = Pools::OfProcess();
  const std::lock_guard lock(pools.mutex);
  Stake& all = pools.by_name[pool_].all;
  // Unsigned arithmetic: a negative change wraps around and still adds up.
  all.held += own.held - stake_.held;
  all.fixed += own.fixed - stake_.fixed;
  all.writes += own.writes - stake_.writes;
  stake_ = own;
  return all;
}

void PoolSeat::Press(uint64_t room) const {
  Pools& pools = Pools::OfProcess();
  const std::lock_guard lock(pools.mutex);
  const Pools::Pool& pool = pools.by_name[pool_];
  if (pool.all.held < room / 3) {
    return;
  }
  for (const PoolSeat* seat : pool.seats) {
    if (seat != this &&
        seat->stake_.held > ShareOf(room, seat->stake_, pool.all) / 3) {
      seat->upkeep_->Ring();
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
