// A word that one thread stores while others load it.
//
// Every store releases and every load acquires. So a thread that sees one of a
// writer's stores sees all that the writer did before it.

#pragma once

#include <atomic>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// Comes before each access, and in each round of a wait. A test defines it, to
// run another thread there.
#ifdef SHALE_INTERLEAVE
void Interleave(bool waiting = false);
#else
inline void Interleave(bool /*waiting*/ = false) {}
#endif

template <typename T>
class Published {
 public:
  Published() = default;
  explicit Published(T value) : word_(value) {}

  T Load() const {
    Interleave();
    return word_.load(std::memory_order_acquire);
  }

  void Store(T value) {
    Interleave();
    word_.store(value, std::memory_order_release);
  }

  // False if the word is not `expected`.
  bool Replace(T expected, T value) {
    Interleave();
    return word_.compare_exchange_strong(expected, value,
                                         std::memory_order_acq_rel);
  }

 private:
  std::atomic<T> word_{};
};

}  // namespace ROCKSDB_NAMESPACE::shale
