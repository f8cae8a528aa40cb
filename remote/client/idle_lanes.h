// The lanes that nobody has borrowed, kept without a lock.
//
// Each thread has a slot on a cache line of its own. It puts a lane there and
// looks there first, so a thread that keeps reading keeps its lane and writes
// no line that another uses. Only when its slot will not do does it try the
// others'.
//
// A lane belongs to whoever swaps it out of a slot. Every access to a slot's
// lane is sequentially consistent, which hands over the lane's state, and which
// Link's wake-ups rely on.

#pragma once

#include <array>
#include <atomic>

#include "shale/remote/read_gate.h"
#include "shale/remote/transport/connection.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

class IdleLanes {
 public:
  static constexpr size_t kCapacity = kThreadShards;

  // REQUIRES: at most kCapacity lanes exist.
  void Put(Connection* lane, Deadline close_at) {
    for (size_t i = ThreadShard();; ++i) {
      Slot& slot = slots_[i % kCapacity];
      Connection* none = nullptr;
      if (slot.lane.load() == nullptr) {
        slot.close_at.store(close_at, std::memory_order_relaxed);
        if (slot.lane.compare_exchange_strong(none, lane)) {
          return;
        }
      }
    }
  }

  // Null if it finds none.
  Connection* Take() {
    const size_t own = ThreadShard();
    for (size_t i = own; i < own + kCapacity; ++i) {
      Slot& slot = slots_[i % kCapacity];
      if (slot.lane.load() != nullptr) {
        if (Connection* lane = slot.lane.exchange(nullptr)) {
          return lane;
        }
      }
    }
    return nullptr;
  }

  // A lane that is due to be closed and is not the only one, or null. In a race
  // it may be one that was just used, which costs a dial.
  Connection* TakeSurplus() {
    Slot* due = nullptr;
    size_t idle = 0;
    for (Slot& slot : slots_) {
      if (slot.lane.load() != nullptr) {
        ++idle;
        if (Expired(slot.close_at.load(std::memory_order_relaxed))) {
          due = &slot;
        }
      }
    }
    return idle > 1 && due != nullptr ? due->lane.exchange(nullptr) : nullptr;
  }

 private:
  struct alignas(64) Slot {
    std::atomic<Connection*> lane{nullptr};
    std::atomic<Deadline> close_at{};
  };

  std::array<Slot, kCapacity> slots_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
