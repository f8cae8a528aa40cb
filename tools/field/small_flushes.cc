// Programs whose flushes are many, and far smaller than their memtables or
// than L0.

#include <algorithm>

#include "rocksdb/filter_policy.h"
#include "rocksdb/table.h"
#include "rocksdb/write_buffer_manager.h"
#include "shale/tools/field/programs.h"
#include "shale/tools/field/store.h"

namespace ROCKSDB_NAMESPACE::field {
namespace {

void WriteFamiliesEvenly(Trial& trial, const Options& options,
                         size_t value_size, uint64_t puts) {
  constexpr size_t kFamilies = 200;
  Store& store = trial.Open(options, {value_size, value_size, kFamilies});
  const uint64_t keys = puts / kFamilies + 1;
  for (uint64_t i = 0; i < puts; ++i) {
    store.Put(trial.Random(keys), i % kFamilies);
    if (i % 10 == 0) {
      const size_t family = trial.Random(kFamilies);
      store.Get(trial.Random(keys), family);
    }
  }
}

}  // namespace

void ManyDbs(Trial& trial) {
  constexpr uint64_t kKeys = 4000;
  std::vector<Store*> stores(20);
  for (Store*& store : stores) {
    store = &trial.Open(trial.NewOptions(), {200, 200});
  }
  for (uint64_t round = trial.Scaled(64); round > 0; --round) {
    for (Store* store : stores) {
      for (int i = 0; i < 64; ++i) {
        store->Put(trial.Random(kKeys));
        store->Get(trial.Random(kKeys));
      }
      store->Flush();
    }
  }
}

void BulkLoad(Trial& trial) {
  constexpr size_t kFamilies = 32;
  constexpr uint64_t kBatch = 1024;
  Options options = trial.NewOptions();
  options.PrepareForBulkLoad();
  Store& store = trial.Open(options, {24, 24, kFamilies});
  const uint64_t rounds = trial.Scaled(34);
  const uint64_t keys = 2 * rounds * kBatch;
  for (uint64_t batch = 0; batch < rounds * kFamilies; ++batch) {
    for (uint64_t i = 0; i < kBatch; ++i) {
      store.Put(trial.Random(keys), batch % kFamilies);
    }
    store.Flush(batch % kFamilies);
  }
  for (size_t family = 0; family < kFamilies; ++family) {
    store.Compact(family);
  }
  store.Reopen();
  for (uint64_t i = trial.Scaled(50'000); i > 0; --i) {
    store.Get(trial.Random(keys), i % kFamilies);
  }
}

void TinyFlushes(Trial& trial) {
  constexpr uint64_t kKeys = 20'000;
  Store& store = trial.Open(trial.NewOptions(), {});
  for (uint64_t flush = trial.Scaled(500); flush > 0; --flush) {
    for (int i = 0; i < 50; ++i) {
      store.Put(trial.Random(kKeys));
    }
    store.Flush();
    for (int i = 0; i < 50; ++i) {
      store.Get(trial.Random(kKeys));
      store.Scan(trial.Random(kKeys), 10);
    }
  }
}

void ManyFamilies(Trial& trial) {
  WriteFamiliesEvenly(trial, trial.NewOptions(512 * kKiB), 600,
                      trial.Scaled(500'000));
}

void SharedBuffer(Trial& trial) {
  Options options = trial.NewOptions();
  options.db_write_buffer_size = trial.Scaled(32 * kMiB);
  WriteFamiliesEvenly(trial, options, 100, trial.Scaled(250'000));
}

void Service(Trial& trial) {
  constexpr size_t kDbs = 20;
  constexpr size_t kFamilies = 8;
  Options options = trial.NewOptions();
  options.compression = kLZ4Compression;
  // The empty memtables alone take a third of a MiB.
  options.write_buffer_manager = std::make_shared<WriteBufferManager>(
      std::max(trial.Scaled(128 * kMiB), 2 * kMiB));
  BlockBasedTableOptions table;
  table.filter_policy.reset(NewBloomFilterPolicy(10));
  options.table_factory.reset(NewBlockBasedTableFactory(table));
  std::vector<Store*> stores(kDbs);
  for (Store*& store : stores) {
    store = &trial.Open(options, {100, 300, kFamilies});
  }

  // The family of rank r has keys, and so traffic, in proportion to 1 / r.
  // Ranks are dealt to the DBs in turn.
  const uint64_t puts = trial.Scaled(10'000'000);
  std::vector<uint64_t> starts = {0};
  for (size_t rank = 1; rank <= kDbs * kFamilies; ++rank) {
    starts.push_back(starts.back() + puts / 5 / rank + 1);
  }
  const auto on_random_key = [&](void (Store::*operation)(uint64_t, size_t)) {
    const uint64_t key = trial.Random(starts.back());
    const size_t rank = std::upper_bound(starts.begin(), starts.end(), key) -
                        starts.begin() - 1;
    (stores[rank % kDbs]->*operation)(key - starts[rank], rank / kDbs);
  };
  for (uint64_t i = 1; i <= puts; ++i) {
    on_random_key(&Store::Put);
    if (i % 4 == 0) {
      on_random_key(&Store::Get);
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::field
