// How fast a DB's flushes take its writes to the disk. Thread-safe.

#pragma once

#include <cstdint>
#include <mutex>

#include "rocksdb/system_clock.h"

namespace ROCKSDB_NAMESPACE::shale {

// Flushes that run together count their time once. Whatever compactions take of
// the disk meanwhile shows as a lower speed.
class FlushMeter {
 public:
  explicit FlushMeter(SystemClock* clock) : clock_(clock) {}

  void Begin();
  void End(uint64_t written_bytes);

  // 0 until a flush has ended.
  double BytesPerSecond() const;

 private:
  void BookTime();

  SystemClock* const clock_;
  mutable std::mutex mutex_;
  int running_ = 0;
  uint64_t booked_at_ = 0;
  double unbooked_nanos_ = 0;  // Since the last flush ended.
  double bytes_ = 0;
  double nanos_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
