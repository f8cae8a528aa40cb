// Lets one thread wait out the readers that may still use something it has
// unpublished, at almost no cost to them.
//
// A reader holds a Pass while it loads a published value and uses it. The
// updater replaces the value, then calls AwaitReaders. The reader's increment
// and load, and the updater's store and scan, are sequentially consistent (or
// ordered by a mutex), so either the scan sees the reader or the reader sees
// the new value. The phase only steers new readers away from the counters
// being scanned, so that the wait ends.

#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

constexpr size_t kThreadShards = 64;

// Spreads threads over per-thread cache lines.
inline size_t ThreadShard() {
  static std::atomic<size_t> next{0};
  static thread_local size_t shard = kThreadShards;
  if (shard == kThreadShards) {
    shard = next.fetch_add(1, std::memory_order_relaxed) % kThreadShards;
  }
  return shard;
}

class ReadGate {
 public:
  class Pass {
   public:
    explicit Pass(ReadGate* gate, size_t shard = ThreadShard())
        : readers_(gate->shards_[shard]
                       .readers[gate->phase_.load(std::memory_order_relaxed)]) {
      readers_.fetch_add(1);
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { readers_.fetch_sub(1, std::memory_order_release); }

   private:
    std::atomic<uint32_t>& readers_;
  };

  // One thread at a time.
  void AwaitReaders() {
    for (int round = 0; round < 2; ++round) {
      const uint32_t phase = phase_.fetch_xor(1);
      for (const Shard& shard : shards_) {
        while (shard.readers[phase].load() != 0) {
          std::this_thread::sleep_for(std::chrono::microseconds(20));
        }
      }
    }
  }

 private:
  struct alignas(64) Shard {
    std::array<std::atomic<uint32_t>, 2> readers{};
  };

  std::array<Shard, kThreadShards> shards_;
  std::atomic<uint32_t> phase_{0};
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
