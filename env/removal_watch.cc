#include "shale/env/removal_watch.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <set>
#include <thread>

#include "shale/env/disposable.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using Clock = std::chrono::steady_clock;

// The pause between two looks at a witness doubles from one to the other.
constexpr std::chrono::milliseconds kFirstPause{50};
constexpr std::chrono::milliseconds kLongestPause{10'000};
// A sweep is in vain while the removal is half done, or a server is away.
constexpr int kMostSweeps = 10;

std::atomic<bool> watching{true};

struct ClosedDb {
  std::string witness;
  std::string nvm_dir;
  RemoteServer server;
  std::chrono::milliseconds pause = kFirstPause;
  Clock::time_point due = Clock::now() + kFirstPause;
  int sweeps = 0;
};

// Sweeps each place once, however many DBs were in it.
class Pass {
 public:
  // Returns whether `db` needs another look.
  bool Look(ClosedDb* db) {
    struct stat info {};
    // A witness goes when its DB is reclaimed, destroyed or opened again.
    if (lstat(db->witness.c_str(), &info) != 0) {
      return false;
    }
    db->pause = std::min(2 * db->pause, kLongestPause);
    if (info.st_nlink == 1) {
      db->pause = db->sweeps++ == 0 ? kFirstPause : db->pause;
      Sweep(*db);
    }
    db->due = Clock::now() + db->pause;
    return db->sweeps < kMostSweeps;
  }

 private:
  // The DB's LOG is gone, so a failure is left for an open to meet and report.
  void Sweep(const ClosedDb& db) {
    if (!db.nvm_dir.empty() && swept_.insert({db.nvm_dir}).second) {
      Reclaimer().SweepNvm(db.nvm_dir).PermitUncheckedError();
    }
    const std::vector<std::string> uris = db.server.Uris();
    if (!uris.empty() && swept_.insert(uris).second) {
      ReclaimFrom(db.server);
    }
  }

  std::set<std::vector<std::string>> swept_;
};

// mutex_ guards every member, and is not held during a pass. Never destroyed,
// since a DB may be closed by a static destructor.
class Watch {
 public:
  static Watch& Get() {
    static auto* const watch = new Watch;
    return *watch;
  }

  void Add(ClosedDb db) {
    const std::lock_guard lock(mutex_);
    dbs_.push_back(std::move(db));
    wake_.notify_one();
    if (!thread_.joinable() && !exiting_) {
      try {
        thread_ = std::thread(&Watch::Run, this);
      } catch (const std::system_error&) {
        // The next close tries again, and the exit needs no thread.
      }
    }
  }

 private:
  Watch() {
    static_cast<void>(std::atexit([] { Get().Finish(); }));
  }

  void Run() {
    std::unique_lock lock(mutex_);
    while (!exiting_) {
      const auto next = std::min_element(
          dbs_.begin(), dbs_.end(),
          [](const ClosedDb& a, const ClosedDb& b) { return a.due < b.due; });
      if (next == dbs_.end()) {
        wake_.wait(lock);
      } else if (next->due > Clock::now()) {
        wake_.wait_until(lock, next->due);
      } else {
        // Those that are nearly due come along, so passes stay few.
        LookAtAllDueBy(Clock::now() + kFirstPause, lock);
      }
    }
  }

  void LookAtAllDueBy(Clock::time_point time,
                      std::unique_lock<std::mutex>& lock) {
    std::list<ClosedDb> dbs = std::exchange(dbs_, {});
    lock.unlock();
    Pass pass;
    dbs.remove_if(
        [&](ClosedDb& db) { return db.due <= time && !pass.Look(&db); });
    lock.lock();
    dbs_.splice(dbs_.end(), dbs);
  }

  void Finish() {
    // A child of fork has neither the thread nor a claim to the DBs.
    if (getpid() != pid_) {
      return;
    }
    std::unique_lock lock(mutex_);
    exiting_ = true;
    wake_.notify_one();
    if (std::thread thread = std::move(thread_); thread.joinable()) {
      lock.unlock();
      thread.join();
      lock.lock();
    }
    LookAtAllDueBy(Clock::time_point::max(), lock);
  }

  const pid_t pid_ = getpid();
  std::mutex mutex_;
  std::condition_variable wake_;
  std::list<ClosedDb> dbs_;
  std::thread thread_;
  bool exiting_ = false;
};

}  // namespace

void ReclaimOnceRemoved(std::string witness, const ShaleFile& file) {
  if (watching) {
    Watch::Get().Add(
        {std::move(witness),
         file.nvm_namespace.empty() ? "" : DirName(file.nvm_namespace),
         file.remote});
  }
}

void SetRemovalWatchForTest(bool on) { watching = on; }

}  // namespace ROCKSDB_NAMESPACE::shale
