// Files in the address space.

#pragma once

#include <memory>
#include <string>

#include "rocksdb/io_status.h"
#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale {

constexpr uint64_t kCacheLine = 64;

// A file's bytes, which stay put and unchanged while `owner` lives.
struct Mapping {
  Slice bytes;
  std::shared_ptr<const void> owner;
};

// Maps a whole file and keeps no descriptor. Fails past the process's limit:
// see address_space.h.
IOStatus MapForReading(const std::string& path, Mapping* mapping);

// Whether this process has `path` mapped by MapForReading. Shrinking such a
// file would turn a read into a SIGBUS.
bool IsMapped(const std::string& path);

// What it takes to make a store durable.
enum class Persistence {
  kDax,       // Non-temporal stores and a fence.
  kFile,      // The page cache is in between, so a sync must really sync.
  kVolatile,  // tmpfs. Nothing would do; it takes the DAX path all the same.
};
const char* ToString(Persistence persistence);

// A mapping, written with libpmem2's routines, that may reach past the end of
// its file, so that the file can grow and shrink under it. Stores must stay
// within reserved blocks.
class WritableMapping {
 public:
  // Leaves the file as long as it was. Null past the process's limit, or if the
  // kernel refuses.
  static std::unique_ptr<WritableMapping> TryMap(const Descriptor& fd,
                                                 const std::string& path,
                                                 uint64_t capacity);

  // Only to learn the persistence, so it heeds no limit. If the kernel is out
  // of mappings, nothing is mapped, and DAX passes for a plain file system.
  // NotSupported on DAX without libpmem2.
  static IOStatus Map(const Descriptor& fd, const std::string& path,
                      uint64_t capacity,
                      std::unique_ptr<WritableMapping>* result);

  WritableMapping(const WritableMapping&) = delete;
  WritableMapping& operator=(const WritableMapping&) = delete;
  ~WritableMapping();

  const char* data() const { return data_; }
  uint64_t capacity() const { return capacity_; }
  Persistence persistence() const { return persistence_; }

  // Maps the pages of a range in one call, in place of a fault each. Where the
  // fault would have been a SIGBUS, this is NoSpace.
  IOStatus Populate(uint64_t begin, uint64_t end) const;

  IOStatus Store(uint64_t offset, const Slice& bytes);
  IOStatus Zero(uint64_t begin, uint64_t end);

  // A plain store of an aligned word: others see it after this thread's earlier
  // stores, and it reaches the device if and when the cache lets it go.
  void Publish(uint64_t offset, uint64_t word) {
    __atomic_store_n(reinterpret_cast<uint64_t*>(data_ + offset), word,
                     __ATOMIC_RELEASE);
  }

  // Makes this thread's stores durable, unless the persistence is kFile.
  void Fence() const {
    if (drain_ != nullptr) {
      drain_();
    }
#ifdef __aarch64__
    // libpmem2 drains with a DMB. Only a DSB waits for lines to be cleaned.
    asm volatile("dsb sy" ::: "memory");
#endif
  }

  // Makes this thread's stores and the file's length, `size`, durable.
  IOStatus Persist(uint64_t size) const;
  IOStatus SyncLength(uint64_t size) const;

 private:
  using Copy = void* (*)(void*, const void*, size_t, unsigned);
  using Drain = void (*)();

  WritableMapping(std::string path, uint64_t capacity);

  // Returns 0 or an errno.
  int Attach(const Descriptor& fd);

  IOStatus Sync(uint64_t begin, uint64_t end) const;

  const std::string path_;
  const uint64_t capacity_;
  char* data_ = nullptr;
  bool claimed_ = false;
  bool on_dax_ = false;
  Persistence persistence_ = Persistence::kFile;
  Copy copy_ = nullptr;
  Drain drain_ = nullptr;
};

}  // namespace ROCKSDB_NAMESPACE::shale
