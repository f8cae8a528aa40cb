#include "shale/db/compaction/upkeep.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>
#include <utility>

namespace ROCKSDB_NAMESPACE::shale {

class Upkeep::Thread {
 public:
  // Never destroyed: a program may exit with a DB open.
  static Thread& OfProcess() {
    static auto* const thread = new Thread;
    return *thread;
  }

  Status Add(Upkeep* db, std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    if (!thread_.joinable()) {
      try {
        thread_ = std::thread([this] { Run(); });
      } catch (const std::system_error& error) {
        return Status::Aborted("Shale cannot start its thread", error.what());
      }
    }
    db->task_ = std::move(task);
    dbs_.insert(db);
    return Status::OK();
  }

  void Remove(Upkeep* db) {
    std::unique_lock lock(mutex_);
    if (dbs_.erase(db) == 0) {
      return;
    }
    queue_.erase(std::remove(queue_.begin(), queue_.end(), db), queue_.end());
    turn_ended_.wait(lock, [&] { return !db->running_; });
    if (dbs_.empty() && thread_.joinable()) {
      std::thread last = std::move(thread_);
      wake_.notify_all();
      lock.unlock();
      last.join();
    }
  }

  void Ring(Upkeep* db) {
    const std::lock_guard lock(mutex_);
    if (dbs_.count(db) > 0 && Enqueue(db)) {
      wake_.notify_all();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool Enqueue(Upkeep* db) {
    if (std::exchange(db->rung_, true)) {
      return false;
    }
    queue_.push_back(db);
    return true;
  }

  void Run() {
    std::unique_lock lock(mutex_);
    auto next_round = Clock::now() + std::chrono::seconds(1);
    while (thread_.get_id() == std::this_thread::get_id()) {
      if (Clock::now() >= next_round) {
        next_round = Clock::now() + std::chrono::seconds(1);
        for (Upkeep* db : dbs_) {
          Enqueue(db);
        }
      }
      if (queue_.empty()) {
        wake_.wait_until(lock, next_round);
        continue;
      }
      Upkeep* const db = queue_.front();
      queue_.pop_front();
      db->rung_ = false;
      db->running_ = true;
      lock.unlock();
      db->task_();
      lock.lock();
      db->running_ = false;
      turn_ended_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable turn_ended_;
  std::thread thread_;
  std::set<Upkeep*> dbs_;
  std::deque<Upkeep*> queue_;
};

Status Upkeep::Start(std::function<void()> task) {
  return Thread::OfProcess().Add(this, std::move(task));
}

void Upkeep::Stop() { Thread::OfProcess().Remove(this); }

void Upkeep::Ring() { Thread::OfProcess().Ring(this); }

}  // namespace ROCKSDB_NAMESPACE::shale
