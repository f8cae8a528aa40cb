// Programs that only write, so that no read points at the space that they hold.

#include "shale/tools/field/programs.h"
#include "shale/tools/field/store.h"

namespace ROCKSDB_NAMESPACE::field {
namespace {

void Overwrite(Trial& trial, Store& store, uint64_t keys, uint64_t puts) {
  for (uint64_t i = 0; i < puts; ++i) {
    store.Put(trial.Random(keys));
  }
}

}  // namespace

void Archive(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(8 * kMiB), {1000, 1000});
  store.Load(trial.Scaled(200'000));
  store.Flush();
}

void Rewrite(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(8 * kMiB), {1000, 1000});
  store.Load(trial.Scaled(150'000));
  store.Compact();
  store.Load(trial.Scaled(150'000));
  store.Flush();
}

// Small tombstones hide large values that have left L0.
void Purge(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(8 * kMiB), {4000, 4000});
  const uint64_t keys = trial.Scaled(80'000);
  store.Load(keys);
  store.Compact();
  for (uint64_t pass = 0; pass < 8; ++pass) {
    for (uint64_t id = pass; id < keys; id += 9) {
      store.Delete(id);
    }
    store.Flush();
  }
}

// The garbage is from before the last open.
void Restarts(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(4 * kMiB), {1000, 1000});
  for (int run = 0; run < 40; ++run) {
    Overwrite(trial, store, trial.Scaled(4000), trial.Scaled(6000));
    store.Reopen();
  }
}

void Blobs(Trial& trial) {
  Options options = trial.NewOptions(8 * kMiB);
  options.enable_blob_files = true;
  options.enable_blob_garbage_collection = true;
  Store& store = trial.Open(options, {4000, 4000});
  Overwrite(trial, store, trial.Scaled(2000), trial.Scaled(200'000));
}

}  // namespace ROCKSDB_NAMESPACE::field
