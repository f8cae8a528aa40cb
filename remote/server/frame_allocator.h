// Hands out the pool's slots. All the slots of a frame have one size, and an
// emptied frame can take any. Not thread-safe.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "shale/remote/pool.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// A slot of class c has 2^c granules.
constexpr uint32_t kSizeClasses = 7;
constexpr uint64_t SlotSize(uint32_t size_class) {
  return kGranuleSize << size_class;
}
constexpr uint32_t SizeClassFor(uint64_t length) {
  uint32_t size_class = 0;
  while (SlotSize(size_class) < length) {
    ++size_class;
  }
  return size_class;
}
static_assert(SlotSize(kSizeClasses - 1) == kUnitSize);

class FrameAllocator {
 public:
  explicit FrameAllocator(uint32_t frames);

  // The first granule of a slot.
  std::optional<uint32_t> Allocate(uint32_t size_class);
  void Free(uint32_t granule);

  uint32_t SizeClassAt(uint32_t granule) const {
    return frames_[granule / kGranulesPerFrame].size_class;
  }
  size_t frames() const { return frames_.size(); }
  size_t free_frames() const { return free_.size(); }
  uint64_t used_bytes() const { return used_bytes_; }

 private:
  struct Frame {
    uint32_t size_class = 0;
    uint64_t used = 0;  // A bit for each slot.
  };

  std::vector<Frame> frames_;
  std::vector<uint32_t> free_;
  std::array<std::set<uint32_t>, kSizeClasses> partly_used_;
  uint64_t used_bytes_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
