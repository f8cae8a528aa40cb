// Applies a write rate through stock's write controller, so that no_slowdown,
// the stall statistics and listeners work as they do for any delay.
// REQUIRES: the DB mutex.

#pragma once

#include <memory>
#include <optional>

#include "db/write_controller.h"

namespace ROCKSDB_NAMESPACE::shale {

class Pacer {
 public:
  // Without `parallel`, stock runs one compaction at a time. `rate` is in bytes
  // a second, and `now` in microseconds of the monotonic clock.
  void Apply(WriteController* controller, bool parallel,
             std::optional<uint64_t> rate, uint64_t now);

  // Whether writers have lately been using all of the rate, and still write.
  bool Pressed(const WriteController& controller, uint64_t now);

  // Stock charges even for a write that it refuses, and forgives that when the
  // delay ends. Pacing need not end, so a writer that retries would run up a
  // debt that shuts everyone out.
  static void Refund(WriteController* controller, uint64_t bytes);

  // Must be called while the controller lives.
  void Release();

  // 0 for no limit.
  uint64_t rate() const { return rate_; }

 private:
  std::unique_ptr<WriteControllerToken> pressure_;
  std::unique_ptr<WriteControllerToken> delay_;
  uint64_t rate_ = 0;
  uint64_t pressed_until_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
