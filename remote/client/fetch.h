// The three ways to get a file's bytes.

#pragma once

#include <atomic>
#include <cstring>
#include <vector>

#include "shale/remote/client/core.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// A part of a read that lies within one unit.
struct Piece {
  uint64_t offset = 0;
  uint32_t size = 0;
  char* out = nullptr;
  size_t request = 0;       // Which read of a batch it belongs to.
  bool magic_miss = false;  // The pool was tried, and had lost it.

  uint64_t unit() const { return offset / kUnitSize; }
};

// Copies a piece from a mapped pool, and returns false if it is not there. The
// caller holds a pass, under which it loaded `link`.
inline bool FetchTagged(const Link& link, const OpenFile& file, Piece* piece) {
  const Placement placement = file.placements[piece->unit()].load();
  if (placement == kNotResident) {
    return false;
  }
  const char* pool = link.mapped_pool();
  memcpy(piece->out, pool + SlotOffset(placement) + piece->offset % kUnitSize,
         piece->size);
  // The server zeroes the tag before it touches the slot, and never repeats a
  // placement. So if the tag is intact after the copy, the slot was during it.
#ifndef __SANITIZE_THREAD__
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  const auto* tag = reinterpret_cast<const Placement*>(
      pool + TagOffset(placement, link.welcome().frames));
  piece->magic_miss = __atomic_load_n(tag, __ATOMIC_RELAXED) != placement;
  return !piece->magic_miss;
}

// Reads the pool through a lane, and leaves in `pieces` only the pages that
// were not resident or held magic. After a failure, that is all the rest.
void FetchUnlessMagic(Core& core, const OpenFile& file, bool bulk,
                      Deadline deadline, std::vector<Piece>* pieces);

IOStatus FetchByRpc(Core& core, const OpenFile& file, bool bulk,
                    Deadline deadline, const std::vector<Piece>& pieces);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
