// Lends a flush the threads of its pool that have nothing to do.

#pragma once

#include <functional>

#include "rocksdb/env.h"

namespace ROCKSDB_NAMESPACE::shale {

// Calls `own` here, and `help` on up to `helpers` idle flush threads. It never
// waits for one to start: it returns when `own` and any `help` that began
// before the end of `own` have returned.
void WithIdleFlushThreads(Env* env, int helpers,
                          const std::function<void()>& own,
                          const std::function<void()>& help);

}  // namespace ROCKSDB_NAMESPACE::shale
