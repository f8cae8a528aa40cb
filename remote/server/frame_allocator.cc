#include "shale/remote/server/frame_allocator.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

FrameAllocator::FrameAllocator(uint32_t frames) : frames_(frames) {
  for (uint32_t frame = frames; frame > 0; --frame) {
    free_.push_back(frame - 1);
  }
}

std::optional<uint32_t> FrameAllocator::Allocate(uint32_t size_class) {
  std::set<uint32_t>& partly_used = partly_used_[size_class];
  if (partly_used.empty()) {
    if (free_.empty()) {
      return std::nullopt;
    }
    frames_[free_.back()].size_class = size_class;
    partly_used.insert(free_.back());
    free_.pop_back();
  }
  const uint32_t index = *partly_used.begin();
  Frame& frame = frames_[index];
  const uint32_t slot = __builtin_ctzll(~frame.used);
  frame.used |= 1ULL << slot;
  if (__builtin_popcountll(frame.used) * SlotSize(size_class) == kUnitSize) {
    partly_used.erase(index);
  }
  used_bytes_ += SlotSize(size_class);
  return index * kGranulesPerFrame + (slot << size_class);
}

void FrameAllocator::Free(uint32_t granule) {
  const uint32_t index = granule / kGranulesPerFrame;
  Frame& frame = frames_[index];
  frame.used &= ~(1ULL << (granule % kGranulesPerFrame >> frame.size_class));
  used_bytes_ -= SlotSize(frame.size_class);
  if (frame.used == 0) {
    partly_used_[frame.size_class].erase(index);
    free_.push_back(index);
  } else {
    partly_used_[frame.size_class].insert(index);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
