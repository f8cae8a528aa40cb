#include "shale/db/compaction/room.h"

#include <algorithm>
#include <chrono>

#include "shale/base/memory_limit.h"
#include "shale/db/scale.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Guides may take this much, or a part of what the process uses anyway. They
// never take more than that part of its limit.
constexpr uint64_t kUsualGuideRoom = 56 << 20;
constexpr uint64_t kMemoryParts = 16;

std::atomic<uint64_t> guide_room{kUsualGuideRoom};
std::atomic<int64_t> looked_in_second{-1};

}  // namespace

uint64_t GuideRoom(uint64_t cgroup_limit, uint64_t anonymous_memory) {
  return std::min(std::max(kUsualGuideRoom, anonymous_memory / kMemoryParts),
                  cgroup_limit / kMemoryParts);
}

Room::Room(std::shared_ptr<FileSystem> fs, std::string dir)
    : fs_(std::move(fs)), dir_(std::move(dir)) {
  LookAtDisk();
  LookAtMemory();
}

void Room::LookAtDisk() {
  uint64_t bytes = 0;
  if (fs_->GetFreeSpace(dir_, IOOptions(), &bytes, nullptr).ok()) {
    free_disk_ = std::min(bytes, UINT64_MAX / 4);
  }
}

void Room::LookAtMemory() {
  const int64_t second = std::chrono::steady_clock::now().time_since_epoch() /
                         std::chrono::seconds(1);
  if (looked_in_second.exchange(second) != second) {
    guide_room = GuideRoom(CgroupMemoryLimit(), AnonymousMemory());
  }
}

uint64_t Room::guides() {
  const uint64_t forced = Scale::OfProcess().guide_bytes;
  return forced > 0 ? forced : guide_room.load();
}

}  // namespace ROCKSDB_NAMESPACE::shale
