#include "shale/db/compaction/allowance.h"

#include <algorithm>
#include <utility>

#include "shale/db/compaction/quota.h"
#include "shale/db/flush/cell_sizes.h"
#include "shale/db/settings.h"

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

// With no fixed budget: the cells of all DBs together, and the part of a disk's
// free space that their L0s may come to.
constexpr uint64_t kCellsOfProcess = 4 * kMaxCells;
constexpr double kPartOfDisk = 2.0 / 3;

// Families drain for their own waste sooner. This, for each live byte, is for
// writers that outrun those drains.
constexpr double kMostWaste = 1.25;

// Stock slows writers at 20 files, and so does this. For want of memory, L0
// drains at about stock's trigger.
constexpr uint64_t kLeastOpenRows = 20;
constexpr uint64_t kLeastGuidedRows = 6;

uint64_t Less(uint64_t a, uint64_t b) { return a - std::min(a, b); }

}  // namespace

Allowance::Allowance(Limits limits, Upkeep* upkeep)
    : limits_(std::move(limits)), upkeep_(upkeep) {
  if (!limits_.nvm_dir.empty()) {
    device_seat_.emplace("device " + limits_.nvm_dir, upkeep);
  }
}

void Allowance::Resize(uint64_t l0_size, bool shared) {
  l0_size_ = l0_size;
  LeaveSharedBudgets();
  if (!shared || left_) {
    return;
  }
  if (!limits_.nvm_dir.empty()) {
    default_seat_.emplace("default " + limits_.nvm_dir, upkeep_);
  } else if (limits_.room != nullptr) {
    cells_seat_.emplace("cells", upkeep_);
    guides_seat_.emplace("guides", upkeep_);
    disk_seat_.emplace("disk " + limits_.disk, upkeep_);
  }
}

template <class RoomFor>
Allowance::Sizes Allowance::Share(PoolSeat* seat, Stake own, bool wrote,
                                  const RoomFor& room_for) {
  own.writes = writes_ + kLeastWrites;
  const Stake all = seat->Report(own);
  const uint64_t room = room_for(all);
  if (wrote) {
    seat->Press(room);
  }
  return {ShareOf(room, own, all), room};
}

// L0 is taken to grow as it has so far.
Allowance::Sizes Allowance::OnOpenDisk(const Occupancy& l0, bool wrote) {
  const auto real = [](uint64_t n) { return static_cast<double>(n); };
  uint64_t budget = l0_size_;
  const auto bound = [&](uint64_t used, double most, uint64_t least_rows) {
    if (used > 0) {
      const double bytes =
          std::min(real(l0.weight) * most / real(used), real(budget));
      budget = std::min(budget, std::max({static_cast<uint64_t>(bytes),
                                          least_rows * l0.row, kMinL0Size}));
    }
  };
  const Sizes cells = Share(&*cells_seat_, {l0.cells}, wrote,
                            [](const Stake&) { return kCellsOfProcess; });
  const Sizes guides = Share(&*guides_seat_, {l0.guide_bytes}, wrote,
                             [](const Stake&) { return Room::guides(); });
  bound(l0.cells, real(std::min(cells.budget, kMaxCells)), kLeastOpenRows);
  bound(l0.guide_bytes, real(guides.budget), kLeastGuidedRows);
  bound(l0.waste, kMostWaste * real(l0.live_bytes), kLeastOpenRows);

  const Sizes disk =
      Share(&*disk_seat_, {l0.bytes}, wrote, [&](const Stake& all) {
        return static_cast<uint64_t>(
            kPartOfDisk * real(limits_.room->free_disk() + all.held));
      });
  const uint64_t space = std::max({disk.budget, l0.row, kLeastBudget});
  return {std::min(budget, space), l0_size_, space < budget};
}

Allowance::Sizes Allowance::Update(const Occupancy& l0) {
  const uint64_t flushed = l0.flushed - std::exchange(flushed_, l0.flushed);
  writes_ += flushed;
  Sizes sizes =
      disk_seat_ ? OnOpenDisk(l0, flushed > 0) : Sizes{l0_size_, l0_size_};
  const auto share = [&](PoolSeat& seat, const Stake& own, uint64_t least,
                         const auto& room_for) {
    const Sizes part = Share(&seat, own, flushed > 0, room_for);
    least = std::max(least, kLeastBudget);
    sizes.hard |= std::max(part.budget, least) < sizes.budget;
    sizes.budget = std::min(sizes.budget, std::max(part.budget, least));
    sizes.ceiling = std::min(sizes.ceiling, std::max(part.ceiling, least));
  };

  if (default_seat_) {
    share(*default_seat_, {l0.weight}, kLeastRows * l0.row,
          [&](const Stake&) { return l0_size_; });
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
  device_seat_.reset();
  quota_seat_.reset();
  LeaveSharedBudgets();
}

void Allowance::LeaveSharedBudgets() {
  default_seat_.reset();
  cells_seat_.reset();
  guides_seat_.reset();
  disk_seat_.reset();
}

}  // namespace ROCKSDB_NAMESPACE::shale
