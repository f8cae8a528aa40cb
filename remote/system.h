// Deadlines, mappings, threads and errors, as the remote tier uses them.

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include "shale/base/posix.h"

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
IOStatus SystemError(const char* action, const std::string& what, int error);
// The text of a status, without the name of its code.
std::string MessageOf(const IOStatus& s);

// Waits until poll(2) reports an event. An outage if the deadline comes first.
IOStatus AwaitEvents(pollfd* fds, size_t count, Deadline deadline);

// Starts a thread that has every signal blocked, so that it takes none of the
// application's.
IOStatus StartThread(const char* name, std::function<void()> body,
                     std::thread* thread);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
