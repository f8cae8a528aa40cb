#include "shale/nvm_l0/mapping.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <set>

#include "shale/base/address_space.h"
#include "shale/nvm_l0/libpmem2.h"

// Of Linux 5.14, which glibc 2.28 does not know.
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using Inode = std::pair<dev_t, ino_t>;

struct MappedInodes {
  std::mutex mutex;
  std::multiset<Inode> inodes;
};

// Never destroyed: a pinned value may be released while the process exits.
MappedInodes& Mapped() {
  static auto* const mapped = new MappedInodes;
  return *mapped;
}

uint64_t SystemPageSize() {
  static const auto size = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  return size;
}

uint64_t WholePages(uint64_t bytes) {
  return (bytes + SystemPageSize() - 1) / SystemPageSize() * SystemPageSize();
}

// Claims a mapping of `bytes`, and has `map` make it. Both return 0 or an
// errno.
template <class MapFunction>
int MapWithinLimit(uint64_t bytes, const MapFunction& map) {
  if (!ClaimAddressSpace({1, bytes})) {
    return ENOMEM;
  }
  int error = map();
  while (error == ENOMEM && DropSpareMapping()) {
    error = map();
  }
  if (error != 0) {
    ReturnAddressSpace({1, bytes});
  }
  return error;
}

// libpmem2 gives out its cache-line routines only for a map that needs them,
// so one page is declared to be such a map. Null if that fails.
pmem2_map* CacheLineMap() {
  static pmem2_map* const map = [] {
    alignas(kPageSize) static char page[kPageSize];
    pmem2_source* source = nullptr;
    pmem2_map* declared = nullptr;
    if (Pmem2().status().ok() &&
        Pmem2().pmem2_source_from_anon(&source, sizeof(page)) == 0) {
      Pmem2().pmem2_map_from_existing(&declared, source, page, sizeof(page),
                                      PMEM2_GRANULARITY_CACHE_LINE);
      Pmem2().pmem2_source_delete(&source);
    }
    return declared;
  }();
  return map;
}

bool IsInMemory(const Descriptor& fd) {
  struct statfs fs {};
  return fstatfs(fd.get(), &fs) == 0 &&
         (fs.f_type == TMPFS_MAGIC || fs.f_type == RAMFS_MAGIC);
}

}  // namespace

IOStatus MapForReading(const std::string& path, Mapping* mapping) {
  Descriptor fd;
  IOStatus s = OpenFile(path, O_RDONLY, &fd);
  if (!s.ok()) {
    return s;
  }
  struct stat file {};
  if (fstat(fd.get(), &file) != 0) {
    return ErrnoStatus("examining", path);
  }
  const auto size = static_cast<size_t>(file.st_size);
  *mapping = Mapping();
  if (size == 0) {
    return IOStatus::OK();
  }
  void* data = nullptr;
  const int error = MapWithinLimit(WholePages(size), [&] {
    data = mmap(nullptr, size, PROT_READ, MAP_SHARED, fd.get(), 0);
    return data == MAP_FAILED ? errno : 0;
  });
  if (error != 0) {
    return ErrnoStatus("mapping", path, error);
  }
  std::unique_lock lock(Mapped().mutex);
  const auto entry = Mapped().inodes.emplace(file.st_dev, file.st_ino);
  lock.unlock();
  mapping->bytes = Slice(static_cast<const char*>(data), size);
  mapping->owner = std::shared_ptr<void>(data, [size, entry](void* address) {
    munmap(address, size);
    ReturnAddressSpace({1, WholePages(size)});
    const std::lock_guard guard(Mapped().mutex);
    Mapped().inodes.erase(entry);
  });
  return IOStatus::OK();
}

bool IsMapped(const std::string& path) {
  const std::lock_guard lock(Mapped().mutex);
  struct stat file {};
  return !Mapped().inodes.empty() && stat(path.c_str(), &file) == 0 &&
         Mapped().inodes.count({file.st_dev, file.st_ino}) > 0;
}

const char* ToString(Persistence persistence) {
  switch (persistence) {
    case Persistence::kDax:
      return "dax (non-temporal stores and a fence)";
    case Persistence::kFile:
      return "file (page cache and msync)";
    case Persistence::kVolatile:
      return "volatile (tmpfs: lost at reboot)";
  }
  return "";
}

WritableMapping::WritableMapping(std::string path, uint64_t capacity)
    : path_(std::move(path)), capacity_(WholePages(capacity + 1)) {}

std::unique_ptr<WritableMapping> WritableMapping::TryMap(
    const Descriptor& fd, const std::string& path, uint64_t capacity) {
  std::unique_ptr<WritableMapping> mapping(new WritableMapping(path, capacity));
  mapping->claimed_ = MapWithinLimit(mapping->capacity_,
                                     [&] { return mapping->Attach(fd); }) == 0;
  return mapping->claimed_ ? std::move(mapping) : nullptr;
}

IOStatus WritableMapping::Map(const Descriptor& fd, const std::string& path,
                              uint64_t capacity,
                              std::unique_ptr<WritableMapping>* result) {
  result->reset(new WritableMapping(path, capacity));
  const int error = (*result)->Attach(fd);
  if ((*result)->on_dax_) {
    return Pmem2().status();
  }
  return error == 0 || error == ENOMEM ? IOStatus::OK()
                                       : ErrnoStatus("mapping", path, error);
}

int WritableMapping::Attach(const Descriptor& fd) {
  if (IsInMemory(fd)) {
    persistence_ = Persistence::kVolatile;
  }
  // Not pmem2_map_new: it walks /sys with fchdir, so that other threads lose
  // the working directory, and retries a MAP_FIXED whose range they may have
  // taken.
  const auto map = [&](int flags) {
    return mmap(nullptr, capacity_, PROT_READ | PROT_WRITE, flags, fd.get(), 0);
  };
  void* data = map(MAP_SHARED_VALIDATE | MAP_SYNC);
  on_dax_ = data != MAP_FAILED;
  if (!on_dax_ && (errno == EOPNOTSUPP || errno == EINVAL)) {
    data = map(MAP_SHARED);
  }
  if (data == MAP_FAILED) {
    return errno;
  }
  data_ = static_cast<char*>(data);

  // libpmem2's routines for pages abort if msync fails, so they go unused.
  if (!on_dax_ && persistence_ == Persistence::kFile) {
    return 0;
  }
  if (pmem2_map* const routines = CacheLineMap()) {
    persistence_ = on_dax_ ? Persistence::kDax : persistence_;
    copy_ = Pmem2().pmem2_get_memcpy_fn(routines);
    drain_ = Pmem2().pmem2_get_drain_fn(routines);
  } else if (!on_dax_) {
    // Nothing on tmpfs is durable, so plain stores lose nothing.
    copy_ = [](void* to, const void* from, size_t size, unsigned /*flags*/) {
      return std::memcpy(to, from, size);
    };
    drain_ = [] { std::atomic_signal_fence(std::memory_order_release); };
  }
  return 0;
}

WritableMapping::~WritableMapping() {
  if (data_ != nullptr) {
    munmap(data_, capacity_);
  }
  if (claimed_) {
    ReturnAddressSpace({1, capacity_});
  }
}

IOStatus WritableMapping::Populate(uint64_t begin, uint64_t end) const {
  begin -= begin % SystemPageSize();
  // Kernels before 5.14 give EINVAL, and fault the pages in one by one.
  if (madvise(data_ + begin, end - begin, MADV_POPULATE_WRITE) == 0 ||
      errno == EINVAL) {
    return IOStatus::OK();
  }
  return ErrnoStatus("populating", path_, errno == EFAULT ? ENOSPC : errno);
}

IOStatus WritableMapping::Store(uint64_t offset, const Slice& bytes) {
  if (copy_ != nullptr) {
    copy_(data_ + offset, bytes.data(), bytes.size(),
          PMEM2_F_MEM_NONTEMPORAL | PMEM2_F_MEM_NODRAIN);
    return IOStatus::OK();
  }
  // A copy-on-write file system needs new blocks even for reserved ones.
  IOStatus s = Populate(offset, offset + bytes.size());
  if (s.ok()) {
    std::memcpy(data_ + offset, bytes.data(), bytes.size());
  }
  return s;
}

IOStatus WritableMapping::Zero(uint64_t begin, uint64_t end) {
  alignas(kCacheLine) static constexpr char kZeros[4 * kPageSize] = {};
  IOStatus s;
  for (uint64_t at = begin; s.ok() && at < end; at += sizeof(kZeros)) {
    s = Store(at, Slice(kZeros, std::min<uint64_t>(sizeof(kZeros), end - at)));
  }
  return s;
}

IOStatus WritableMapping::Persist(uint64_t size) const {
  Fence();
  return drain_ != nullptr ? SyncLength(size) : Sync(0, size);
}

// Any range carries the length. A sync of the whole would write-protect every
// page, at a fault each when it is reused.
IOStatus WritableMapping::SyncLength(uint64_t size) const {
  return Sync(size == 0 ? 0 : (size - 1) / SystemPageSize() * SystemPageSize(),
              size);
}

IOStatus WritableMapping::Sync(uint64_t begin, uint64_t end) const {
  return msync(data_ + begin, end - begin, MS_SYNC) == 0
             ? IOStatus::OK()
             : ErrnoStatus("syncing", path_);
}

}  // namespace ROCKSDB_NAMESPACE::shale
