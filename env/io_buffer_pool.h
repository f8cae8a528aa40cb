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
#include <map>
#include <memory>
#include <mutex>

#include "util/aligned_buffer.h"

namespace ROCKSDB_NAMESPACE::shale {

// Thread-safe. Its buffers keep it alive.
class IoBufferPool : public std::enable_shared_from_this<IoBufferPool> {
 public:
  IoBufferPool() = default;
  IoBufferPool(const IoBufferPool&) = delete;
  IoBufferPool& operator=(const IoBufferPool&) = delete;
  ~IoBufferPool() { Trim(); }

  // Null if it cannot be mapped, or would pass the process's limit.
  FSAllocationPtr Take(size_t bytes);

  // Unmaps the buffers that are not in use.
  void Trim();

  uint64_t buffers_taken() const { return taken_; }

 private:
  // Maps at least one buffer. Those that share its huge page become free.
  void* Grow(size_t length);

  std::mutex mutex_;
  std::multimap<size_t, void*> free_;  // By length.
  std::atomic<uint64_t> taken_{0};
};

}  // namespace ROCKSDB_NAMESPACE::shale
