// Deadlines, descriptors, threads and errors, as the remote tier uses them.

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>
#include <utility>

#include "rocksdb/io_status.h"

#define SHALE_REMOTE_TRY(expression)    \
  do {                                  \
    IOStatus try_status = (expression); \
    if (!try_status.ok()) {             \
      return try_status;                \
    }                                   \
  } while (false)

struct pollfd;

namespace ROCKSDB_NAMESPACE::shale::remote {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Millis = std::chrono::milliseconds;

inline Deadline After(Clock::duration delay) { return Clock::now() + delay; }
inline bool Expired(Deadline deadline) { return Clock::now() >= deadline; }
inline Deadline Never() { return Deadline::max(); }

constexpr uint64_t RoundDown(uint64_t n, uint64_t step) { return n - n % step; }
constexpr uint64_t RoundUp(uint64_t n, uint64_t step) {
  return RoundDown(n + step - 1, step);
}

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Owns a memory mapping.
class Mapping {
 public:
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  // Call one of these, once.
  IOStatus MapShared(int fd, size_t size, bool writable);
  IOStatus MapAnonymous(size_t size);

  char* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  IOStatus Map(int fd, size_t size, int protection, int flags);

  char* data_ = nullptr;
  size_t size_ = 0;
};

// A failure that time may cure: a retryable IOError.
IOStatus Outage(const std::string& message);
inline bool IsOutage(const IOStatus& s) {
  return !s.ok() && s.GetRetryable() && !s.IsNoSpace();
}

std::string ErrnoText(int error);
// For a failed network call: always an outage.
IOStatus NetworkError(const std::string& what, int error);
// For any other failed call. Never PathNotFound, which callers would take for
// the absence of one of their files.
IOStatus SystemError(const std::string& what, int error);
// The text of a status, without the name of its code.
std::string MessageOf(const IOStatus& s);

// Waits until poll(2) reports an event. An outage if the deadline comes first.
IOStatus AwaitEvents(pollfd* fds, size_t count, Deadline deadline);

// Reads a whole file of at most `limit` bytes.
IOStatus ReadSmallFile(const std::string& path, size_t limit,
                       std::string* contents);

// Starts a thread that has every signal blocked, so that it takes none of the
// application's.
IOStatus StartThread(const char* name, std::function<void()> body,
                     std::thread* thread);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
