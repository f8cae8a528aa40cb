#include "shale/test/wal/system_calls.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr int kNotYet = -2;

int ListenToThisThread() {
  sock_filter report = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
  const sock_fprog program = {1, &report};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                  SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
}

// The heap's, and those of a lock that another thread holds just then.
bool IsIncidental(int call) {
  return call == SYS_brk || call == SYS_mmap || call == SYS_munmap ||
         call == SYS_mprotect || call == SYS_futex;
}

}  // namespace

std::optional<SystemCalls> CountSystemCalls(const std::function<void()>& body) {
  std::atomic<int> listener{kNotYet};
  std::atomic<bool> done{false};
  std::thread thread([&] {
    // A thread's first allocation may make glibc read the number of CPUs.
    void* volatile first = std::malloc(1);
    std::free(first);
    listener = ListenToThisThread();
    if (listener >= 0) {
      body();
    }
    done = true;
  });
  while (listener == kNotYet) {
    std::this_thread::yield();
  }
  SystemCalls calls;
  for (bool exited = listener < 0; !exited;) {
    seccomp_notif call{};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) {
      continue;
    }
    if (!done && IsIncidental(call.data.nr)) {
      ++calls.incidental;
    } else if (!done) {
      calls.other.push_back(call.data.nr);
    }
    seccomp_notif_resp go_on{call.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    exited = ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on) == 0 &&
             call.data.nr == SYS_exit;
  }
  thread.join();
  if (listener < 0) {
    return std::nullopt;
  }
  close(listener);
  return calls;
}

}  // namespace ROCKSDB_NAMESPACE::shale
