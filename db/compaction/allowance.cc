#include "shale/db/compaction/allowance.h"

#include <algorithm>
#include <utility>

#include "shale/db/compaction/quota.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// What a DB that writes nothing counts as having written.
constexpr uint64_t kLeastWrites = 64 << 10;

// Writes fade over about so many seconds.
constexpr uint64_t kWriteSeconds = 8;

// L0 takes one part in so many of what a quota leaves. The rest is for the
// outputs of compactions, and for what the wide base level keeps.
constexpr uint64_t kQuotaParts = 4;

// For want of NVM, cells spill rather than drain more often than stock's files.
constexpr uint64_t kLeastRows = 4;

constexpr uint64_t kLeastBudget = 64 << 10;

uint64_t Less(uint64_t a, uint64_t b) { return a - std::min(a, b); }

}  // namespace

Allowance::Allowance(Limits limits, Upkeep* upkeep)
    : limits_(std::move(limits)), upkeep_(upkeep) {
  if (!limits_.nvm_dir.empty()) {
    device_seat_.emplace("device " + limits_.nvm_dir, upkeep);
    if (limits_.shared) {
      default_seat_.emplace("default " + limits_.nvm_dir, upkeep);
    }
  }
}

Allowance::Sizes Allowance::Update(const Occupancy& l0) {
  const uint64_t flushed = l0.flushed - std::exchange(flushed_, l0.flushed);
  writes_ += flushed;
  Sizes sizes{limits_.l0_size, limits_.l0_size};
  const auto share = [&](PoolSeat& seat, Stake own, uint64_t least,
                         const auto& room_for) {
    own.writes = writes_ + kLeastWrites;
    const Stake all = seat.Report(own);
    const uint64_t room = room_for(all);
    if (flushed > 0) {
      seat.Press(room);
    }
    least = std::max(least, kLeastBudget);
    sizes.budget =
        std::min(sizes.budget, std::max(ShareOf(room, own, all), least));
    sizes.ceiling = std::min(sizes.ceiling, std::max(room, least));
  };

  if (default_seat_) {
    share(*default_seat_, {l0.weight}, kLeastRows * l0.row,
          [&](const Stake&) { return limits_.l0_size; });
  }
  if (device_seat_) {
    const Limits::NvmUsage usage = limits_.nvm_usage();
    share(*device_seat_, {l0.bytes, Less(usage.bytes, l0.bytes)},
          kLeastRows * l0.row, [&](const Stake& all) {
            return Less(limits_.nvm_dir_limit, all.fixed + usage.next_wal);
          });
  }
  const Quota quota(limits_.quota.get());
  if (quota.limit == 0 || left_) {
    quota_seat_.reset();
    return sizes;
  }
  if (!quota_seat_) {
    const auto manager = reinterpret_cast<uintptr_t>(limits_.quota.get());
    quota_seat_.emplace("quota " + std::to_string(manager), upkeep_);
  }
  share(*quota_seat_, {l0.bytes}, l0.row, [&](const Stake& all) {
    return Less(quota.limit, Less(quota.used, all.held)) / kQuotaParts;
  });
  return sizes;
}

void Allowance::Age() { writes_ -= writes_ / kWriteSeconds; }

void Allowance::Leave() {
  left_ = true;
  default_seat_.reset();
  device_seat_.reset();
  quota_seat_.reset();
}

}  // namespace ROCKSDB_NAMESPACE::shale
