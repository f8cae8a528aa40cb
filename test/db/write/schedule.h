// Decides what runs between two accesses of a thread to a tree's nodes.

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

using Body = std::function<void()>;

// Runs `body`, and `between` to its end before each of its accesses.
void RunInterrupted(const Body& body, const Body& between);

// Gives each a thread, but runs one at a time, for about `turn` accesses. The
// same seed gives the same order. Returns the number of turns.
uint64_t RunInTurns(const std::vector<Body>& bodies, uint64_t turn,
                    uint64_t seed);

// Leaves it to the kernel. Only here is a race one that TSan can see.
void RunFreely(const std::vector<Body>& bodies);

}  // namespace ROCKSDB_NAMESPACE::shale
