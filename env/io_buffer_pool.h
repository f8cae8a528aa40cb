// Huge pages for the buffers of direct IO.
//
// The kernel hands a device one segment for each physically contiguous run of a
// buffer. A megabyte from the heap is up to 256 of them, which is more than
// many devices take in one request; a megabyte of a huge page is one.
//
// Each of RocksDB's AlignedBuffers calls NewIoBuffer. That takes a large one
// from the pool of the thread's DirectBuffers, and the rest from the heap.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "util/aligned_buffer.h"
#include "util/core_local.h"

namespace ROCKSDB_NAMESPACE::shale {

// Thread-safe, and its buffers may outlive it.
//
// Each core has a shelf of free buffers, with its own lock, count and owners.
// A buffer goes back to the shelf that it was taken through. So a core that
// reuses its buffers writes no cache line that another does. Only one that has
// none of the length looks on the other shelves, before it maps more.
class IoBufferPool {
 public:
  IoBufferPool();
  IoBufferPool(const IoBufferPool&) = delete;
  IoBufferPool& operator=(const IoBufferPool&) = delete;
  ~IoBufferPool() { Trim(); }

  // Null if it cannot be mapped, or would pass the process's limit.
  FSAllocationPtr Take(size_t bytes);

  // Unmaps the buffers that are not in use.
  void Trim();

  uint64_t buffers_taken() const;

  // Of those, how many the core's own shelf did not have.
  uint64_t shelf_misses() const { return shelf_misses_; }

 private:
  class Shelf;

  // Maps at least one buffer. Those that share its huge page go on `shelf`.
  static void* Grow(size_t length, Shelf* shelf);

  CoreLocalArray<std::shared_ptr<Shelf>> shelves_;
  std::atomic<uint64_t> shelf_misses_{0};
};

}  // namespace ROCKSDB_NAMESPACE::shale
