// Queues: a seek to the head crosses the tombstones of all that was consumed.

#include <stdexcept>

#include "rocksdb/utilities/table_properties_collectors.h"
#include "shale/tools/field/programs.h"
#include "shale/tools/field/store.h"

namespace ROCKSDB_NAMESPACE::field {
namespace {

void RunQueue(Trial& trial, const Options& options) {
  constexpr uint64_t kBatch = 400;
  Store& store = trial.Open(options, {});
  const uint64_t backlog = trial.Scaled(2000);
  uint64_t head = 0;
  uint64_t tail = 0;
  while (head < trial.Scaled(400'000)) {
    while (tail < head + backlog + kBatch) {
      store.Put(tail++);
    }
    store.Scan(0, kBatch);
    while (head + backlog < tail) {
      store.Delete(head++);
    }
  }
}

void ExpectAt(const Iterator& it, uint64_t id) {
  Check(it.status());
  if (!it.Valid() || it.key() != KeyOf(id)) {
    throw std::runtime_error("an iterator missed " + KeyOf(id));
  }
}

// A queue of which `peek` must find the head.
void ConsumeWith(Trial& trial, Store& store,
                 const std::function<void(uint64_t head)>& peek) {
  constexpr uint64_t kBatch = 400;
  uint64_t tail = 0;
  for (uint64_t head = 0; head < trial.Scaled(400'000);) {
    while (tail < head + 2 * kBatch) {
      store.Put(tail++);
    }
    trial.Read([&] { peek(head); });
    while (head + kBatch < tail) {
      store.Delete(head++);
    }
  }
}

}  // namespace

void Queue(Trial& trial) { RunQueue(trial, trial.NewOptions(4 * kMiB)); }

void QueueWithCollector(Trial& trial) {
  Options options = trial.NewOptions(4 * kMiB);
  options.table_properties_collector_factories.push_back(
      NewCompactOnDeletionCollectorFactory(trial.Scaled(10'000),
                                           trial.Scaled(5000)));
  RunQueue(trial, options);
}

void RangeQueue(Trial& trial) {
  constexpr uint64_t kBatch = 200;
  Store& store = trial.Open(trial.NewOptions(4 * kMiB), {});
  uint64_t tail = 0;
  for (uint64_t head = 0; head < trial.Scaled(800'000); head += kBatch) {
    while (tail < head + 2 * kBatch) {
      store.Put(tail++);
    }
    store.Scan(0, kBatch);
    store.DeleteRange(head, head + kBatch);
  }
}

void ReverseQueue(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(4 * kMiB), {});
  ConsumeWith(trial, store, [&](uint64_t head) {
    const std::unique_ptr<Iterator> it(store.db().NewIterator({}));
    it->SeekForPrev(KeyOf(head));
    ExpectAt(*it, head);
    it->Prev();
    if (it->Valid()) {
      throw std::runtime_error("a deleted key is back: " +
                               it->key().ToString());
    }
  });
}

void TailingQueue(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(4 * kMiB), {});
  ReadOptions tailing;
  tailing.tailing = true;
  const std::unique_ptr<Iterator> it(store.db().NewIterator(tailing));
  ConsumeWith(trial, store, [&](uint64_t head) {
    it->SeekToFirst();
    ExpectAt(*it, head);
  });
}

void RefreshedQueue(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(4 * kMiB), {});
  const std::unique_ptr<Iterator> it(store.db().NewIterator({}));
  ConsumeWith(trial, store, [&](uint64_t head) {
    Check(it->Refresh());
    it->SeekToFirst();
    ExpectAt(*it, head);
  });
}

}  // namespace ROCKSDB_NAMESPACE::field
