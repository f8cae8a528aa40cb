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

constexpr uint64_t RoundDown(uint64_t n, uint64_t step) { return n - n % step; }
constexpr uint64_t RoundUp(uint64_t n, uint64_t step) {
  return RoundDown(n + step - 1, step);
}
constexpr uint64_t RoundUpToPage(uint64_t n) { return RoundUp(n, kPageSize); }

// ENOSPC and EDQUOT become NoSpace, and ENOENT becomes PathNotFound.
IOStatus ErrnoStatus(const char* action, const std::string& path,
                     int error = errno);

// A server's errors mean other things to their readers than a DB's.
using Reporter = IOStatus (*)(const char*, const std::string&, int);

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

IOStatus OpenFile(const std::string& path, int flags, Descriptor* fd,
                  Reporter report = ErrnoStatus, int mode = 0644);
// Reads less than `size` only at the end of the file.
IOStatus ReadAt(const Descriptor& fd, const std::string& path, uint64_t offset,
                size_t size, char* out, size_t* got);
IOStatus WriteAt(const Descriptor& fd, const std::string& path, uint64_t offset,
                 Slice data, Reporter report = ErrnoStatus);
IOStatus Resize(const Descriptor& fd, const std::string& path, uint64_t size);
IOStatus SyncFile(const Descriptor& fd, const std::string& path,
                  Reporter report = ErrnoStatus);
IOStatus SyncDirectory(const std::string& path, Reporter report = ErrnoStatus);
IOStatus Rename(const std::string& from, const std::string& to,
                Reporter report = ErrnoStatus);

// A file that is already gone is no error.
IOStatus Unlink(const std::string& path);

IOStatus ListDirectory(const std::string& path, std::vector<std::string>* names,
                       Reporter report = ErrnoStatus);

// Corruption if the file, which may be a pipe, has over `limit` bytes.
IOStatus ReadSmallFile(const std::string& path, size_t limit,
                       std::string* contents, Reporter report = ErrnoStatus);

// Durable when it returns. A crash leaves the old contents or the new.
IOStatus ReplaceFile(const std::string& path, const Slice& contents,
                     Reporter report = ErrnoStatus, int mode = 0644);

// The absolute path without links, as far as it exists.
std::string Canonical(const std::string& path);

// "a/b" and "c" for "a/b//c".
std::string DirName(const std::string& path);
std::string BaseName(const std::string& path);

}  // namespace ROCKSDB_NAMESPACE::shale
