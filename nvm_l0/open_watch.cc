#include "shale/nvm_l0/open_watch.h"

#include <pthread.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "shale/base/posix.h"

// Of Linux 4.19, which glibc 2.28 does not know.
#ifndef IN_MASK_CREATE
#define IN_MASK_CREATE 0x10000000
#endif

namespace ROCKSDB_NAMESPACE::shale {

// No thread waits for events: whoever asks a question drains the queue first.
class OpenWatch::Hub {
 public:
  static Hub& Get() {
    static auto* const hub = new Hub;
    return *hub;
  }

  // A child can read whatever was mapped or open at the fork, unseen.
  Hub() {
    pthread_atfork([] { ++Get().forks_; }, [] { ++Get().forks_; }, nullptr);
  }

  // A forked child would share the parent's queue, and steal its events.
  bool Owned() const { return fd.valid() && pid == getpid(); }

  void Drain() {
    alignas(inotify_event) char buffer[4096];
    ssize_t size = 0;
    while (Owned() && (size = read(fd.get(), buffer, sizeof(buffer))) > 0) {
      for (ssize_t at = 0; at < size;) {
        inotify_event event;
        std::memcpy(&event, buffer + at, sizeof(event));
        at += sizeof(event);
        Note(event, buffer + at);
        at += event.len;
      }
    }
    const uint64_t forks = forks_;
    if (std::exchange(forks_seen_, forks) != forks || !Owned() ||
        errno != EAGAIN) {
      DistrustAll();
    }
  }

  std::mutex mutex;
  Descriptor fd;
  pid_t pid = 0;
  std::map<int, OpenWatch*> watches;

 private:
  void Note(const inotify_event& event, const char* name) {
    const auto it = watches.find(event.wd);
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      DistrustAll();
    } else if (it != watches.end() && event.len > 0) {
      it->second->unopened_.erase(name);
    }
  }

  void DistrustAll() {
    for (const auto& [id, watch] : watches) {
      watch->unopened_.clear();
    }
  }

  std::atomic<uint64_t> forks_{0};  // Rises before each, and again after it.
  uint64_t forks_seen_ = 0;
};

std::unique_ptr<OpenWatch> OpenWatch::Start(const std::string& dir) {
  Hub& hub = Hub::Get();
  const std::lock_guard lock(hub.mutex);
  if (!hub.Owned()) {
    hub.fd = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    hub.pid = getpid();
    hub.watches.clear();
  }
  const int id =
      inotify_add_watch(hub.fd.get(), dir.c_str(), IN_OPEN | IN_MASK_CREATE);
  if (id < 0) {
    return nullptr;
  }
  std::unique_ptr<OpenWatch> watch(new OpenWatch(id));
  hub.watches[id] = watch.get();
  return watch;
}

OpenWatch::~OpenWatch() {
  Hub& hub = Hub::Get();
  const std::lock_guard lock(hub.mutex);
  const auto it = hub.watches.find(id_);
  if (it != hub.watches.end() && it->second == this) {
    hub.watches.erase(it);
    if (hub.Owned()) {
      inotify_rm_watch(hub.fd.get(), id_);
    }
  }
}

void OpenWatch::Guard(const std::string& name) {
  Hub& hub = Hub::Get();
  const std::lock_guard lock(hub.mutex);
  hub.Drain();
  unopened_.insert(name);
}

bool OpenWatch::Release(const std::string& name) {
  Hub& hub = Hub::Get();
  const std::lock_guard lock(hub.mutex);
  hub.Drain();
  return unopened_.erase(name) > 0;
}

}  // namespace ROCKSDB_NAMESPACE::shale
