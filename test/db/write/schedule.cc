#include "shale/test/db/write/schedule.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>
#include <utility>

#include "shale/db/write/published.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

thread_local const Body* interruption = nullptr;
thread_local bool is_waiting = false;

// Only the thread that holds it calls anything but Await.
class Baton {
 public:
  Baton(size_t threads, uint64_t turn, uint64_t seed)
      : turn_(turn), random_(seed), alive_(threads), wake_(threads) {
    std::iota(alive_.begin(), alive_.end(), 0);
  }

  void Await(size_t thread) {
    std::unique_lock lock(mutex_);
    wake_[thread].wait(lock, [&] { return holder_ == thread; });
  }

  void Step(size_t thread) {
    if (is_waiting || left_-- == 0) {
      Pass();
      Await(thread);
    }
  }

  void Leave(size_t thread) {
    alive_.erase(std::find(alive_.begin(), alive_.end(), thread));
    if (!alive_.empty()) {
      Pass();
    }
  }

  uint64_t turns() const { return turns_; }

 private:
  void Pass() {
    const std::lock_guard lock(mutex_);
    ++turns_;
    left_ = random_() % (2 * turn_);
    holder_ = alive_[random_() % alive_.size()];
    wake_[holder_].notify_one();
  }

  const uint64_t turn_;
  std::mt19937_64 random_;
  std::vector<size_t> alive_;
  uint64_t left_ = 0;
  uint64_t turns_ = 0;

  std::mutex mutex_;
  std::vector<std::condition_variable> wake_;
  size_t holder_ = 0;
};

}  // namespace

void Interleave(bool waiting) {
  if (interruption != nullptr) {
    is_waiting = waiting;
    const Body* const body = std::exchange(interruption, nullptr);
    (*body)();
    interruption = body;
  }
}

void RunInterrupted(const Body& body, const Body& between) {
  interruption = &between;
  body();
  interruption = nullptr;
}

uint64_t RunInTurns(const std::vector<Body>& bodies, uint64_t turn,
                    uint64_t seed) {
  Baton baton(bodies.size(), turn, seed);
  std::vector<Body> threads;
  threads.reserve(bodies.size());
  for (size_t i = 0; i < bodies.size(); ++i) {
    threads.emplace_back([&, i] {
      baton.Await(i);
      RunInterrupted(bodies[i], [&] { baton.Step(i); });
      baton.Leave(i);
    });
  }
  RunFreely(threads);
  return baton.turns();
}

void RunFreely(const std::vector<Body>& bodies) {
  std::vector<std::thread> threads(bodies.begin(), bodies.end());
  for (std::thread& thread : threads) {
    thread.join();
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
