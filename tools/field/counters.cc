// Counters: a read folds every operand that compaction has not.

#include "rocksdb/convenience.h"
#include "rocksdb/merge_operator.h"
#include "shale/tools/field/programs.h"
#include "shale/tools/field/store.h"

namespace ROCKSDB_NAMESPACE::field {
namespace {

constexpr uint64_t kCounters = 500;

// Calls `read` with a random id after every `period` merges.
void Count(Trial& trial, uint64_t period,
           const std::function<void(Store&, uint64_t)>& read) {
  Options options = trial.NewOptions(512 * kKiB);
  Check(MergeOperator::CreateFromString({}, "uint64add",
                                        &options.merge_operator));
  Store& store = trial.Open(options, {8, 8});
  for (uint64_t i = trial.Scaled(1'200'000); i > 0; --i) {
    store.Increment(trial.Random(kCounters));
    if (i % period == 0) {
      read(store, trial.Random(kCounters));
    }
  }
}

}  // namespace

void Counters(Trial& trial) {
  Count(trial, 10, [](Store& store, uint64_t id) { store.Get(id); });
}

void BatchedCounters(Trial& trial) {
  Count(trial, 100, [](Store& store, uint64_t id) { store.MultiGet(id, 10); });
}

void ScannedCounters(Trial& trial) {
  Count(trial, 500, [](Store& store, uint64_t id) { store.Scan(id, 50); });
}

}  // namespace ROCKSDB_NAMESPACE::field
