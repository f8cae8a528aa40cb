// What scans lose to the runs of a stack.

#include <chrono>

#include "shale/db/read/l0_index.h"
#include "shale/hooks/reads.h"
#include "util/random.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// One in so many is measured, and pays for all.
constexpr uint32_t kSeeksPerSample = 16;
constexpr uint32_t kStepsPerSample = 64;

uint64_t SteadyNanos() {
  return std::chrono::steady_clock::now().time_since_epoch() /
         std::chrono::nanoseconds(1);
}

}  // namespace

// A seek is timed, since a block may come from the cache or from a disk.
void RunMeter::Timer::Start() {
  if (Random::GetTLSInstance()->OneIn(kSeeksPerSample)) {
    start_ = SteadyNanos();
  } else {
    index_ = nullptr;
  }
}

void RunMeter::Timer::Stop() const {
  // One whose thread was put off the CPU must not pay for a merge by itself.
  constexpr uint64_t kMaxSeekNanos = 500'000;
  index_->run_rent().Pay(
      kSeeksPerSample * std::min(SteadyNanos() - start_, kMaxSeekNanos),
      index_->order().Bare(key_));
}

void RunMeter::Watch(const L0Index* index, int level) {
  const StackCensus* stacks =
      index != nullptr ? index->census().stacks.get() : nullptr;
  if (stacks != nullptr && level > 0 && level < stacks->oldest_level) {
    index_ = index;
    until_sample_ = 1 + Random::GetTLSInstance()->Uniform(kStepsPerSample);
  }
}

// The scan also reads whatever the entry hides.
void RunMeter::PayForSteps(const Slice& key) {
  until_sample_ = kStepsPerSample;
  const StackCensus& stacks = *index_->census().stacks;
  const auto hidden_bytes =
      static_cast<uint64_t>(stacks.dead_bytes) / (stacks.upper_entries + 1);
  const ValueType type = ExtractValueType(key);
  const bool deletes = type == kTypeDeletion || type == kTypeSingleDeletion ||
                       type == kTypeDeletionWithTimestamp;
  index_->run_rent().Pay(
      kStepsPerSample * (kRunStepNanos + hidden_bytes / 2 +
                         (deletes ? 2 * kDeadEntryNanos : 0)),
      index_->order().Bare(key));
}

}  // namespace ROCKSDB_NAMESPACE::shale
