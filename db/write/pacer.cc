#include "shale/db/write/pacer.h"

#include <algorithm>
#include <utility>

#include "db/dbformat.h"
#include "db/write_batch_internal.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kMinRate = 64 << 10;

// How much unused rate writers may save up and spend at once.
constexpr uint64_t kMaxCreditMicros = 20'000;

// A writer that has slept for the limit presses against it for this long.
constexpr uint64_t kPressMicros = 1'000'000;

constexpr int kSleepMicros = 1000;

uint64_t BytesIn(uint64_t micros, uint64_t rate) {
  return static_cast<uint64_t>(static_cast<double>(micros) / 1e6 *
                               static_cast<double>(rate));
}

}  // namespace

void Pacer::Limit(uint64_t rate,
                  std::optional<std::vector<uint32_t>> families) {
  const std::lock_guard lock(mutex_);
  Refill(Now());
  rate_ = std::max(rate, kMinRate);
  families_ = std::move(families);
}

void Pacer::Lift() {
  const std::lock_guard lock(mutex_);
  rate_ = 0;
  paid_ = taken_ = std::max(paid_, taken_);
}

bool Pacer::Pressed() const {
  const std::lock_guard lock(mutex_);
  return rate() != 0 && Now() < pressed_until_;
}

// REQUIRES: mutex_, as does the next.
void Pacer::Refill(uint64_t now) {
  const uint64_t earned = BytesIn(now - std::min(now, refilled_at_), rate());
  paid_ = std::min(paid_ + earned, taken_ + BytesIn(kMaxCreditMicros, rate()));
  if (earned > 0 || rate() == 0) {
    refilled_at_ = now;
  }
}

uint64_t Pacer::PacedBytes(const WriteBatch& batch) const {
  Slice rest = batch.Data();
  if (!families_ || rest.size() < WriteBatchInternal::kHeader) {
    return rest.size();
  }
  rest.remove_prefix(WriteBatchInternal::kHeader);
  uint64_t bytes = 0;
  while (!rest.empty()) {
    const size_t before = rest.size();
    char tag = 0;
    uint32_t family = 0;
    Slice key;
    Slice value;
    Slice other;
    uint64_t time = 0;
    if (!ReadRecordFromWriteBatch(&rest, &tag, &family, &key, &value, &other,
                                  &other, &time)
             .ok()) {
      break;  // The write itself will say so.
    }
    if (key.size() + value.size() > 0 &&
        std::binary_search(families_->begin(), families_->end(), family)) {
      bytes += before - rest.size();
    }
  }
  return bytes;
}

void Pacer::Fail(const Status& error) {
  const std::lock_guard lock(mutex_);
  ++failures_;
  failure_ = error;
}

Status Pacer::Admit(const WriteBatch& batch, bool may_wait, uint64_t* waited) {
  std::unique_lock lock(mutex_);
  const uint64_t bytes = rate() == 0 ? 0 : PacedBytes(batch);
  const uint64_t turn = taken_;
  if (bytes == 0 || paid_ >= turn) {
    taken_ += bytes;
    return Status::OK();
  }
  const uint64_t start = Now();
  Refill(start);
  if (paid_ < turn) {
    pressed_until_ = start + kPressMicros;
    if (!may_wait) {
      return Status::Incomplete("Write stall");
    }
    ++waits_;
  }
  taken_ += bytes;
  uint64_t now = start;
  const uint64_t failures = failures_;
  while (paid_ < turn && failures_ == failures) {
    lock.unlock();
    clock_->SleepForMicroseconds(kSleepMicros);
    lock.lock();
    // A test's clock may stand still.
    now = std::max(Now(), now + kSleepMicros);
    pressed_until_ = now + kPressMicros;
    Refill(now);
  }
  *waited = now - start;
  return paid_ < turn ? failure_ : Status::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale
