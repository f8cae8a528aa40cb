#include "shale/db/read/read_rent.h"

#include <algorithm>
#include <utility>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kBatchNanos = 50'000;

// A turn of upkeep takes some microseconds, and the DB mutex.
constexpr uint64_t kMinRingNanos = 1'000'000;

thread_local uint64_t saved_nanos = 0;

}  // namespace

void ReadRent::Pay(uint64_t nanos, const Slice& key) {
  if ((saved_nanos += nanos) < kBatchNanos) {
    return;
  }
  const uint64_t batch = std::exchange(saved_nanos, 0);
  const std::lock_guard lock(mutex_);
  if (columns_ == nullptr) {
    return;
  }
  rents_[columns_->Find(key)] += batch;
  if (batch < until_ring_) {
    until_ring_ -= batch;
  } else {
    until_ring_ = UINT64_MAX;
    upkeep_->Ring();
  }
}

std::vector<uint64_t> ReadRent::Read(
    const std::shared_ptr<const Boundaries>& columns) {
  const std::lock_guard lock(mutex_);
  if (columns != columns_) {
    std::vector<uint64_t> moved(columns->size());
    for (size_t i = 0; i < rents_.size(); ++i) {
      moved[i == 0 ? 0 : columns->Find(columns_->starts()[i - 1])] += rents_[i];
    }
    rents_ = std::move(moved);
    columns_ = columns;
  }
  return rents_;
}

void ReadRent::RingAfter(uint64_t nanos) {
  const std::lock_guard lock(mutex_);
  until_ring_ = std::max(nanos, kMinRingNanos);
}

void ReadRent::Forgive(const Slice& first, const Slice& last) {
  const std::lock_guard lock(mutex_);
  if (columns_ != nullptr) {
    const size_t end = columns_->Find(last) + 1;
    for (size_t i = columns_->Find(first); i < end; ++i) {
      rents_[i] = 0;
    }
  }
}

void ReadRent::Forgive(size_t column) {
  const std::lock_guard lock(mutex_);
  rents_[column] = 0;
}

}  // namespace ROCKSDB_NAMESPACE::shale
