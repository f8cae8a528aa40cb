#include "shale/db/pacer.h"

#include <algorithm>
#include <utility>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kMinRate = 64 << 10;

// How much unused rate a writer may save up and spend at once.
constexpr uint64_t kMaxCreditMicros = 20'000;

// A writer that has slept for the limit presses against it for this long.
constexpr uint64_t kPressMicros = 1'000'000;

}  // namespace

bool Pacer::Pressed(const WriteController& controller, uint64_t now) {
  // A sleep leaves no credit, and the refill after it a few milliseconds'
  // worth.
  if (controller.next_refill_time_ + kMaxCreditMicros / 2 >= now &&
      controller.credit_in_bytes_ < rate_ / 200) {
    pressed_until_ = now + kPressMicros;
  }
  return delay_ != nullptr && now < pressed_until_;
}

void Pacer::Apply(WriteController* controller, bool parallel,
                  std::optional<uint64_t> rate, uint64_t now) {
  if (!parallel) {
    pressure_.reset();
  } else if (pressure_ == nullptr) {
    pressure_ = controller->GetCompactionPressureToken();
  }

  // A rate that stock has set for a reason of its own stands if it is lower.
  const bool stock_delays = controller->total_delayed_ > (delay_ ? 1 : 0);
  const uint64_t stock_rate = std::min(controller->delayed_write_rate_,
                                       controller->max_delayed_write_rate_);
  if (!rate) {
    if (std::exchange(delay_, nullptr) != nullptr) {
      controller->delayed_write_rate_ =
          stock_delays ? stock_rate : controller->max_delayed_write_rate_;
    }
    rate_ = 0;
    return;
  }
  rate_ = std::max(*rate, kMinRate);
  if (delay_ == nullptr) {
    delay_ = controller->GetDelayToken(stock_rate);
  }
  controller->delayed_write_rate_ =
      stock_delays ? std::min(stock_rate, rate_) : rate_;

  uint64_t& credit = controller->credit_in_bytes_;
  credit = std::min(credit, rate_ / 1000 * kMaxCreditMicros / 1000);
  uint64_t& refill = controller->next_refill_time_;
  if (refill != 0 && refill + kMaxCreditMicros < now) {
    refill = now - kMaxCreditMicros;
  }
}

void Pacer::Refund(WriteController* controller, uint64_t bytes) {
  const auto micros = static_cast<uint64_t>(
      static_cast<double>(bytes) /
      static_cast<double>(controller->delayed_write_rate_) * 1e6);
  uint64_t& refill = controller->next_refill_time_;
  refill -= std::min(refill, micros);
}

void Pacer::Release() {
  pressure_.reset();
  delay_.reset();
  rate_ = 0;
}

}  // namespace ROCKSDB_NAMESPACE::shale
