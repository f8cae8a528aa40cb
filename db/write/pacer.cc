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

constexpr uint32_t kFamilyBits = 64;

uint64_t BytesIn(uint64_t micros, uint64_t rate) {
  return static_cast<uint64_t>(static_cast<double>(micros) / 1e6 *
                               static_cast<double>(rate));
}

// The bytes of the records for families that `paced` accepts.
template <typename Predicate>
uint64_t BytesFor(const WriteBatch& batch, const Predicate& paced) {
  Slice rest = batch.Data();
  if (rest.size() < WriteBatchInternal::kHeader) {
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
    if (key.size() + value.size() > 0 && paced(family)) {
      bytes += before - rest.size();
    }
  }
  return bytes;
}

}  // namespace

void Pacer::Limit(uint64_t rate,
                  std::optional<std::vector<uint32_t>> families) {
  const std::lock_guard lock(mutex_);
  Refill(Now());
  families_ = std::move(families);
  if (families_) {
    uint64_t bits = 0;
    for (const uint32_t id : *families_) {
      bits |= id < kFamilyBits ? uint64_t{1} << id : 0;
    }
    first_families_ = bits;
  }
  all_families_ = !families_;
  rate_ = std::max(rate, kMinRate);
}

void Pacer::Lift() {
  const std::lock_guard lock(mutex_);
  rate_ = 0;
  // Debts and credit both end. A waiter's turn was taken under the mutex, so it
  // is in this sum.
  paid_ = taken_.load();
}

bool Pacer::Pressed() const {
  const std::lock_guard lock(mutex_);
  return rate() != 0 && Now() < pressed_until_;
}

// REQUIRES: mutex_.
void Pacer::Refill(uint64_t now) {
  const uint64_t earned = BytesIn(now - std::min(now, refilled_at_), rate());
  paid_ = std::min(paid_ + earned, taken_ + BytesIn(kMaxCreditMicros, rate()));
  if (earned > 0 || rate() == 0) {
    refilled_at_ = now;
  }
}

void Pacer::Fail(const Status& error) {
  const std::lock_guard lock(mutex_);
  ++failures_;
  failure_ = error;
}

bool Pacer::TakeIfPaid(uint64_t bytes) {
  for (uint64_t turn = taken_; paid_ >= turn;) {
    if (taken_.compare_exchange_weak(turn, turn + bytes)) {
      return true;
    }
  }
  return false;
}

Status Pacer::Admit(const WriteBatch& batch, bool may_wait, uint64_t* waited) {
  uint64_t bytes = batch.GetDataSize();
  bool known = true;
  if (!all_families_) {
    bytes = BytesFor(batch, [&, bits = first_families_.load()](uint32_t id) {
      known = known && id < kFamilyBits;
      return known && (bits >> id & 1) != 0;
    });
  }
  return known && (bytes == 0 || rate() == 0 || TakeIfPaid(bytes))
             ? Status::OK()
             : Await(batch, may_wait, waited);
}

Status Pacer::Await(const WriteBatch& batch, bool may_wait, uint64_t* waited) {
  std::unique_lock lock(mutex_);
  const auto paced = [&](uint32_t id) {
    return std::binary_search(families_->begin(), families_->end(), id);
  };
  const uint64_t bytes =
      families_ ? BytesFor(batch, paced) : batch.GetDataSize();
  if (bytes == 0 || rate() == 0 || TakeIfPaid(bytes)) {
    return Status::OK();
  }
  const uint64_t start = Now();
  Refill(start);
  if (TakeIfPaid(bytes)) {
    return Status::OK();
  }
  pressed_until_ = start + kPressMicros;
  if (!may_wait) {
    return Status::Incomplete("Write stall");
  }
  ++waits_;
  const uint64_t turn = taken_.fetch_add(bytes);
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
