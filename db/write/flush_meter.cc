#include "shale/db/write/flush_meter.h"

#include <algorithm>
#include <utility>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// What a flush leaves of the past. A tiny one says little, and leaves more.
constexpr double kKept = 0.7;

// One that takes longer than this many times the usual met a pause of the disk.
// A disk that stays slow is still believed within a few flushes.
constexpr double kMostSlowdown = 2;

}  // namespace

// REQUIRES: mutex_.
void FlushMeter::BookTime() {
  const uint64_t now = std::max(clock_->NowNanos(), booked_at_);
  unbooked_nanos_ += running_ > 0 ? static_cast<double>(now - booked_at_) : 0;
  booked_at_ = now;
}

void FlushMeter::Begin() {
  const std::lock_guard lock(mutex_);
  BookTime();
  ++running_;
}

void FlushMeter::End(uint64_t written_bytes) {
  const std::lock_guard lock(mutex_);
  BookTime();
  --running_;
  const auto bytes = static_cast<double>(written_bytes);
  double nanos = std::exchange(unbooked_nanos_, 0);
  if (bytes_ > 0 && nanos_ > 0) {
    nanos = std::min(nanos, kMostSlowdown * bytes * nanos_ / bytes_);
  }
  const double kept = std::max(kKept, 1 - bytes / (bytes_ + 1));
  bytes_ = bytes_ * kept + bytes;
  nanos_ = nanos_ * kept + nanos;
}

double FlushMeter::BytesPerSecond() const {
  const std::lock_guard lock(mutex_);
  return nanos_ > 0 ? 1e9 * bytes_ / nanos_ : 0;
}

}  // namespace ROCKSDB_NAMESPACE::shale
