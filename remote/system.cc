#include "shale/remote/system.h"

#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace ROCKSDB_NAMESPACE::shale::remote {

Mapping::~Mapping() {
  if (data_ != nullptr) {
    munmap(data_, size_);
  }
}

IOStatus Mapping::MapShared(int fd, size_t size, bool writable) {
  return Map(fd, size, writable ? PROT_READ | PROT_WRITE : PROT_READ,
             MAP_SHARED);
}

IOStatus Mapping::MapAnonymous(size_t size) {
  return Map(-1, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
}

IOStatus Mapping::Map(int fd, size_t size, int protection, int flags) {
  void* address = mmap(nullptr, size, protection, flags, fd, 0);
  if (address == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
    const int error = errno;
    return SystemError("mapping", std::to_string(size) + " bytes", error);
  }
  data_ = static_cast<char*>(address);
  size_ = size;
  // A forked child must not keep a pool alive or share pinned pages.
  madvise(address, size, MADV_DONTFORK);
  return IOStatus::OK();
}

IOStatus Outage(const std::string& message) {
  IOStatus s = IOStatus::IOError(message);
  s.SetRetryable(true);
  return s;
}

std::string ErrnoText(int error) {
  return std::generic_category().message(error);
}

IOStatus NetworkError(const std::string& what, int error) {
  return Outage(what + ": " + ErrnoText(error));
}

IOStatus SystemError(const char* action, const std::string& what, int error) {
  const std::string failed = std::string("While ") + action + " " + what;
  if (error == ENOSPC || error == EDQUOT) {
    return IOStatus::NoSpace(failed, ErrnoText(error));
  }
  IOStatus s = IOStatus::IOError(failed, ErrnoText(error));
  s.SetRetryable(error == EMFILE || error == ENFILE || error == ENOMEM ||
                 error == EAGAIN);
  return s;
}

std::string MessageOf(const IOStatus& s) {
  return s.getState() != nullptr ? s.getState() : "";
}

IOStatus AwaitEvents(pollfd* fds, size_t count, Deadline deadline) {
  for (;;) {
    const auto left = std::clamp<std::chrono::nanoseconds>(
        deadline - Clock::now(), {}, std::chrono::hours(1));
    const timespec wait{left.count() / 1000000000, left.count() % 1000000000};
    const int ready = ppoll(fds, count, &wait, nullptr);
    if (ready > 0) {
      return IOStatus::OK();
    }
    if (ready < 0 && errno != EINTR) {
      return NetworkError("poll", errno);
    }
    if (Expired(deadline)) {
      return Outage("no answer in time");
    }
  }
}

IOStatus StartThread(const char* name, std::function<void()> body,
                     std::thread* thread) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    sigdelset(&blocked, fault);  // Crash handlers must still run.
  }
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  IOStatus s;
  try {
    *thread = std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    });
  } catch (const std::system_error& e) {
    s = Outage(std::string("cannot start a thread: ") + e.what());
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
