// One thread for the process, which gives each DB a turn every second, and at
// once when its alarm rings. RocksDB itself acts only when a DB is written.
//
// The thread lives while any task does. Its mutex is the last in the lock
// order, and is not held during a turn.

#pragma once

#include <functional>

#include "rocksdb/status.h"

namespace ROCKSDB_NAMESPACE::shale {

class Upkeep {
 public:
  Upkeep() = default;
  Upkeep(const Upkeep&) = delete;
  Upkeep& operator=(const Upkeep&) = delete;
  ~Upkeep() { Stop(); }

  Status Start(std::function<void()> task);

  // Waits for a turn that has begun, so the task's locks must not be held.
  void Stop();

  // Any thread may, under any lock. It does nothing unless started.
  void Ring();

 private:
  class Thread;

  // Under the thread's mutex.
  std::function<void()> task_;
  bool rung_ = false;
  bool running_ = false;
};

}  // namespace ROCKSDB_NAMESPACE::shale
