#include "shale/env/io_buffer_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "shale/base/address_space.h"
#include "shale/hooks/direct_io.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr size_t kHugePage = 2 << 20;

// A smaller buffer is too few segments to matter.
constexpr size_t kMinPooled = 32 << 10;

// Buffers of these lengths share a huge page. Each holds a step of a scan's
// readahead, which is a power of two, and a block.
constexpr size_t kSharedLengths[] = {84 << 10, 168 << 10, 336 << 10, 672 << 10};

// A readahead is a round number plus a block, which small pages can hold.
constexpr size_t kTail = 256 << 10;

thread_local IoBufferPool* pool_in_use = nullptr;

size_t LengthFor(size_t bytes) {
  for (const size_t length : kSharedLengths) {
    if (bytes <= length) {
      // munmap takes whole pages, which on aarch64 may have 16 or 64 KiB.
      return Roundup(length, getpagesize());
    }
  }
  return Roundup(bytes - kTail, kHugePage) + kTail;
}

char* MapAligned(size_t length) {
  void* const mapped = mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    return nullptr;
  }
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* const start = static_cast<char*>(mapped) + before;
  if (before > 0) {
    munmap(mapped, before);
  }
  munmap(start + length, kHugePage - before);
  // Where the kernel has no huge pages to give, small ones do the same job.
  madvise(start, Rounddown(length, kHugePage), MADV_HUGEPAGE);
  return start;
}

}  // namespace

FSAllocationPtr NewIoBuffer(size_t bytes) {
  if (bytes >= kMinPooled && pool_in_use != nullptr) {
    if (FSAllocationPtr pooled = pool_in_use->Take(bytes)) {
      return pooled;
    }
  }
  return {new char[bytes], [](void* p) { delete[] static_cast<char*>(p); }};
}

DirectBuffers::DirectBuffers(IoBufferPool* pool) : outer_(pool_in_use) {
  if (pool != nullptr) {
    pool_in_use = pool;
  }
}

DirectBuffers::~DirectBuffers() { pool_in_use = outer_; }

// Aligned, so that its count of owners is not beside another shelf's either.
class alignas(64) IoBufferPool::Shelf {
 public:
  Shelf() = default;
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf() { Trim(); }

  // Null if it has none.
  void* Take(size_t length) {
    const std::lock_guard lock(mutex_);
    const auto buffer = free_.extract(length);
    return buffer ? buffer.mapped() : nullptr;
  }

  void Put(size_t length, void* buffer) {
    const std::lock_guard lock(mutex_);
    free_.emplace(length, buffer);
  }

  void Trim() {
    std::unique_lock lock(mutex_);
    const auto unused = std::exchange(free_, {});
    lock.unlock();
    for (const auto& [length, buffer] : unused) {
      munmap(buffer, length);
      ReturnAddressSpace({1, length});
    }
  }

  std::atomic<uint64_t> taken{0};

 private:
  std::mutex mutex_;
  std::multimap<size_t, void*> free_;  // By length.
};

IoBufferPool::IoBufferPool() {
  for (size_t core = 0; core < shelves_.Size(); ++core) {
    *shelves_.AccessAtCore(core) = std::make_shared<Shelf>();
  }
}

FSAllocationPtr IoBufferPool::Take(size_t bytes) {
  const size_t length = LengthFor(bytes);
  const std::shared_ptr<Shelf>& shelf = *shelves_.Access();
  void* buffer = shelf->Take(length);
  if (buffer == nullptr) {
    for (size_t core = 0; buffer == nullptr && core < shelves_.Size(); ++core) {
      buffer = (*shelves_.AccessAtCore(core))->Take(length);
    }
    buffer = buffer != nullptr ? buffer : Grow(length, shelf.get());
    if (buffer == nullptr) {
      return nullptr;
    }
    ++shelf_misses_;
  }
  ++shelf->taken;
  return {buffer,
          [shelf, length](void* returned) { shelf->Put(length, returned); }};
}

void* IoBufferPool::Grow(size_t length, Shelf* shelf) {
  // Each buffer is a mapping of its own once its neighbours are trimmed.
  const size_t buffers = std::max<size_t>(kHugePage / length, 1);
  const size_t used = buffers * length;
  if (!ClaimAddressSpace({buffers, used})) {
    return nullptr;
  }
  char* const page = MapAligned(std::max(length, kHugePage));
  if (page == nullptr) {
    ReturnAddressSpace({buffers, used});
  }
  if (page == nullptr || length >= kHugePage) {
    return page;
  }
  // Only a whole page is faulted in as a huge one. It stays contiguous when
  // parts of it are unmapped, so each buffer can be trimmed by itself.
  *page = 0;
  munmap(page + used, kHugePage - used);
  for (size_t offset = length; offset < used; offset += length) {
    shelf->Put(length, page + offset);
  }
  return page;
}

void IoBufferPool::Trim() {
  for (size_t core = 0; core < shelves_.Size(); ++core) {
    (*shelves_.AccessAtCore(core))->Trim();
  }
}

uint64_t IoBufferPool::buffers_taken() const {
  uint64_t taken = 0;
  for (size_t core = 0; core < shelves_.Size(); ++core) {
    taken += (*shelves_.AccessAtCore(core))->taken;
  }
  return taken;
}

}  // namespace ROCKSDB_NAMESPACE::shale
