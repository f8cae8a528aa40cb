#include "shale/base/fork_guard.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <vector>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// The mutex is held across a fork, so that the child finds the list whole.
struct Guarded {
  static Guarded& Get() {
    static auto* const guarded = new Guarded;
    return *guarded;
  }

  Guarded() {
    pthread_atfork([] { Get().mutex.lock(); }, [] { Get().mutex.unlock(); },
                   [] { Get().CutOff(); });
  }

  void CutOff() {
    const int nowhere = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (const int fd : fds) {
      dup3(nowhere, fd, O_CLOEXEC);
    }
    close(nowhere);
    // The child may put these numbers to other uses, and fork in its turn.
    fds.clear();
    mutex.unlock();
  }

  std::mutex mutex;
  std::vector<int> fds;
};

}  // namespace

ForkGuard::ForkGuard(int fd) : fd_(fd) {
  Guarded& guarded = Guarded::Get();
  const std::lock_guard lock(guarded.mutex);
  guarded.fds.push_back(fd);
}

ForkGuard::~ForkGuard() {
  Guarded& guarded = Guarded::Get();
  const std::lock_guard lock(guarded.mutex);
  guarded.fds.erase(std::remove(guarded.fds.begin(), guarded.fds.end(), fd_),
                    guarded.fds.end());
}

}  // namespace ROCKSDB_NAMESPACE::shale
