// Lends a flush threads that have nothing to do.

#pragma once

#include <functional>

#include "rocksdb/env.h"

namespace ROCKSDB_NAMESPACE::shale {

// Calls `own` here, and `help` on up to `helpers` idle threads of `pool`. It
// never waits for one to start: it returns when `own` and any `help` that began
// before the end of `own` have returned. A thread of lower priority does not
// help.
void WithIdleThreads(Env* env, Env::Priority pool, int helpers,
                     const std::function<void()>& own,
                     const std::function<void()>& help);

}  // namespace ROCKSDB_NAMESPACE::shale
