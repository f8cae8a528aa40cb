// Counts the system calls that a piece of code makes.

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

struct SystemCalls {
  size_t incidental = 0;   // For the heap, or for a contended lock.
  std::vector<int> other;  // Their numbers.
};

// Runs `body` on a thread of its own, under a seccomp filter that reports each
// call and lets it through. Nothing if the kernel gives no listener.
std::optional<SystemCalls> CountSystemCalls(const std::function<void()>& body);

}  // namespace ROCKSDB_NAMESPACE::shale
