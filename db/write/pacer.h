// Holds writers to a rate.
//
// A writer waits before it joins RocksDB's queue, so it holds up nobody else.
// It goes when the bytes before it are paid for, and its own are paid after, so
// a batch of any size gets its turn. Any thread may call anything.
//
// A write that is paid for takes no lock: it adds its bytes to `taken_` and
// goes. One that finds the credit used up takes the mutex, to read the clock
// and add to `paid_`. Only holders of the mutex store to the other atomics.
// None of them publishes other memory, and a stale one costs at most a write
// that is paced by the limit before.

#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "rocksdb/system_clock.h"
#include "rocksdb/write_batch.h"

namespace ROCKSDB_NAMESPACE::shale {

class Pacer {
 public:
  explicit Pacer(SystemClock* clock) : clock_(clock) {}

  // `rate` is in bytes a second. It holds for the writes to `families`, which
  // are sorted ids, or without those for all.
  void Limit(uint64_t rate, std::optional<std::vector<uint32_t>> families);
  void Lift();

  // 0 for no limit.
  uint64_t rate() const { return rate_.load(std::memory_order_relaxed); }

  // Whether writers have lately had to wait.
  bool Pressed() const;

  // Incomplete if it would have to wait and may not; such a write uses none of
  // the rate. `*waited` is in microseconds.
  Status Admit(const WriteBatch& batch, bool may_wait, uint64_t* waited);

  // Gives `error` to the writers that are waiting now.
  void Fail(const Status& error);

  uint64_t waits() const { return waits_; }

 private:
  uint64_t Now() const { return clock_->NowNanos() / 1000; }
  bool TakeIfPaid(uint64_t bytes);
  Status Await(const WriteBatch& batch, bool may_wait, uint64_t* waited);
  void Refill(uint64_t now);

  SystemClock* const clock_;
  std::atomic<uint64_t> rate_{0};
  std::atomic<uint64_t> waits_{0};

  // `families_` for those without the mutex: whether it is nothing, and else a
  // bit for each of the ids under 64.
  std::atomic<bool> all_families_{true};
  std::atomic<uint64_t> first_families_{0};

  // Bytes since the start.
  std::atomic<uint64_t> taken_{0};
  std::atomic<uint64_t> paid_{0};

  mutable std::mutex mutex_;
  std::optional<std::vector<uint32_t>> families_;
  uint64_t refilled_at_ = 0;
  uint64_t pressed_until_ = 0;
  uint64_t failures_ = 0;
  Status failure_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
