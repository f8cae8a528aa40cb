// What the scheduler knows of a row while it is written.

#include <algorithm>
#include <thread>

#include "shale/db/compaction/scheduler.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A row waits this long for a column to start, and this long in all.
constexpr std::chrono::milliseconds kWaitForStart{50};
constexpr std::chrono::milliseconds kWaitForRoom{2000};

}  // namespace

Scheduler::RowTicket::RowTicket(Scheduler* scheduler, uint64_t written_bytes,
                                uint64_t row_bytes)
    : scheduler_(scheduler),
      written_bytes_(written_bytes),
      bytes_(std::min(row_bytes,
                      static_cast<uint64_t>(static_cast<double>(written_bytes) *
                                            scheduler->yield_ * 1.1))) {
  const uint64_t incoming = scheduler->incoming_bytes_ += bytes_;
  const auto start = std::chrono::steady_clock::now();
  auto last_running = start;
  // Rows of over half of l0_size could never be drained and written at once.
  while (!scheduler->open_ended() && scheduler->retiring_ == 0 &&
         incoming <= scheduler->l0_size_ / 2 &&
         scheduler->drainable_bytes_ + incoming > scheduler->budget_) {
    const auto now = std::chrono::steady_clock::now();
    last_running = scheduler->running_compactions_ > 0 ? now : last_running;
    if (now - last_running > kWaitForStart || now - start > kWaitForRoom) {
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  scheduler->flushes_.Begin();
}

Scheduler::RowTicket::~RowTicket() {
  scheduler_->incoming_bytes_ -= bytes_;
  scheduler_->flushes_.End(written_bytes_);
  scheduler_->LookAround();
}

void Scheduler::RowTicket::Settle(uint64_t row_bytes) {
  scheduler_->flushed_bytes_ += row_bytes;
  if (written_bytes_ == 0) {
    return;
  }
  // A small row is mostly fixed cost and says little, so it counts for little.
  const auto written = static_cast<double>(written_bytes_);
  const double yield =
      std::clamp(static_cast<double>(row_bytes) / written, 0.001, 2.0);
  const double trust =
      written / (written + static_cast<double>(scheduler_->budget_) / 8);
  scheduler_->yield_ = scheduler_->yield_ * (1 - trust) + yield * trust;
}

}  // namespace ROCKSDB_NAMESPACE::shale
