// The pool as both sides see it: the server's one read-only memory region.
//
//   | frame 0 | frame 1 | ... | frame F-1 | tags: 64 x F words of 8 bytes |
//      1 MiB
//
// A file is cached in units of 1 MiB. A full unit takes a frame. A shorter one
// takes a slot: an aligned power-of-two part of a frame, one granule or more.
// A placement says where a unit is, and is never zero:
//
//   | serial number of the load (36 bits) | the slot's first granule (28) |
//
// While a slot holds a unit, its tag equals the placement. To evict, the server
// zeroes the tag, then fills the slot with the magic word from the top down.
// So a reader with a stale placement can tell in either of two ways:
//
// - Tagged: copy, then check the tag. Always safe, but a second round trip
//   unless the pool is mapped.
// - Magic: copy, then look for the magic word. One round trip, but safe only
//   because the server waits for such readers to acknowledge the eviction
//   before it reuses the slot.

#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>

#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

constexpr uint64_t kWordSize = 8;
constexpr uint64_t kGranuleSize = 16 << 10;
constexpr uint64_t kUnitSize = 1 << 20;
constexpr uint64_t kGranulesPerFrame = kUnitSize / kGranuleSize;
constexpr int kGranuleBits = 28;
constexpr uint64_t kMaxFrames = (1ULL << kGranuleBits) / kGranulesPerFrame;

using Placement = uint64_t;
constexpr Placement kNotResident = 0;

constexpr uint32_t GranuleOf(Placement placement) {
  return placement & ((1U << kGranuleBits) - 1);
}
constexpr uint64_t SlotOffset(Placement placement) {
  return GranuleOf(placement) * kGranuleSize;
}
// The tags of whole frames are adjacent, so that they share cache lines.
constexpr uint64_t TagOffset(Placement placement, uint64_t frames) {
  const uint64_t granule = GranuleOf(placement);
  return frames * kUnitSize +
         (granule % kGranulesPerFrame * frames + granule / kGranulesPerFrame) *
             kWordSize;
}
constexpr uint64_t PoolSize(uint64_t frames) {
  return frames * (kUnitSize + kGranulesPerFrame * kWordSize);
}
constexpr uint64_t UnitCount(uint64_t file_size) {
  return file_size / kUnitSize + (file_size % kUnitSize != 0 ? 1 : 0);
}
constexpr uint64_t UnitLength(uint64_t file_size, uint64_t unit) {
  const uint64_t rest = file_size - unit * kUnitSize;
  return rest < kUnitSize ? rest : kUnitSize;
}

// Overwrites `size` bytes, a whole number of words, from the last word down.
void FillWithMagic(char* slot, size_t size, uint64_t magic);

// The bytes [begin, end) of a unit.
struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t size() const { return end - begin; }
};

// What to copy so that `wanted` can be checked: whole words, and one word more
// where the unit has one.
Span CheckableSpan(Span wanted, uint64_t unit_length);

// The pages of the unit whose part of `wanted` cannot be trusted, given a copy
// of its CheckableSpan.
//
// A NIC copies whole words, so each is either data or magic. A software device
// may copy upwards byte by byte, and tear the word that the fill has just
// reached. The fill runs downwards, so the next word is then pure magic: hence
// a magic word condemns its predecessor too. The unit's last word has no
// successor, and is condemned if it ends as the magic word does.
using PageSet = std::bitset<kUnitSize / kPageSize>;
PageSet FindMagicPages(const char* copy, Span wanted, uint64_t unit_length,
                       uint64_t magic);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
