// Thin helpers over system calls. The tiers sit below RocksDB's FileSystem, so
// they cannot use it.

#pragma once

#include <cerrno>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale {

// The unit in which a file takes space.
constexpr uint64_t kPageSize = 4096;
constexpr uint64_t RoundUpToPage(uint64_t bytes) {
  return (bytes + kPageSize - 1) / kPageSize * kPageSize;
}

// ENOSPC and EDQUOT become NoSpace, and ENOENT becomes PathNotFound.
IOStatus ErrnoStatus(const char* action, const std::string& path,
                     int error = errno);

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

IOStatus OpenFile(const std::string& path, int flags, Descriptor* fd);
// Reads less than `size` only at the end of the file.
IOStatus ReadAt(const Descriptor& fd, const std::string& path, uint64_t offset,
                size_t size, char* out, size_t* got);
IOStatus WriteAt(const Descriptor& fd, const std::string& path, uint64_t offset,
                 Slice data);
IOStatus Resize(const Descriptor& fd, const std::string& path, uint64_t size);
IOStatus SyncFile(const Descriptor& fd, const std::string& path);
IOStatus SyncDirectory(const std::string& path);
IOStatus Rename(const std::string& from, const std::string& to);

// A file that is already gone is no error.
IOStatus Unlink(const std::string& path);

IOStatus ListDirectory(const std::string& path,
                       std::vector<std::string>* names);

// The absolute path without links, as far as it exists.
std::string Canonical(const std::string& path);

// "a/b" and "c" for "a/b//c".
std::string DirName(const std::string& path);
std::string BaseName(const std::string& path);

}  // namespace ROCKSDB_NAMESPACE::shale
