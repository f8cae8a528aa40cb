// Programs that leave dead entries behind, or files that every read must pass.

#include <atomic>

#include "rocksdb/compaction_filter.h"
#include "rocksdb/convenience.h"
#include "rocksdb/filter_policy.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/snapshot.h"
#include "rocksdb/table.h"
#include "shale/tools/field/programs.h"
#include "shale/tools/field/store.h"

namespace ROCKSDB_NAMESPACE::field {
namespace {

// Writes and reads the keys from `begin` to `end`, which a deletion has left.
void UseTheRest(Trial& trial, Store& store, uint64_t begin, uint64_t end) {
  for (uint64_t i = trial.Scaled(20'000); i > 0; --i) {
    store.Put(begin + trial.Random(end - begin));
    store.Get(trial.Random(end));
    store.Scan(trial.Random(end), 10);
  }
  store.Flush();
}

// Drops the versions before `oldest`. Its clock is the count of puts.
class ExpiryFilters : public CompactionFilterFactory {
 public:
  const char* Name() const override { return "ExpiryFilters"; }
  std::unique_ptr<CompactionFilter> CreateCompactionFilter(
      const CompactionFilter::Context& /*context*/) override {
    return std::make_unique<Before>(oldest);
  }

  std::atomic<uint64_t> oldest{0};

 private:
  class Before : public CompactionFilter {
   public:
    explicit Before(uint64_t version) : version_(version) {}
    const char* Name() const override { return "ExpiryFilter"; }
    bool Filter(int /*level*/, const Slice& /*key*/, const Slice& value,
                std::string* /*new_value*/, bool* /*changed*/) const override {
      return VersionOf(value) < version_;
    }

   private:
    const uint64_t version_;
  };
};

}  // namespace

void Ingestion(Trial& trial) {
  constexpr uint64_t kKeys = 20'000;
  Store& store = trial.Open(trial.NewOptions(), {});
  for (uint64_t file = 1; file <= trial.Scaled(600); ++file) {
    std::set<uint64_t> ids;
    while (ids.size() < 100) {
      ids.insert(trial.Random(kKeys));
    }
    store.Ingest(ids);
    for (int i = 0; i < 200; ++i) {
      store.Get(trial.Random(kKeys));
    }
    if (file % 15 == 0) {
      store.Reopen();
    }
  }
}

// Every other prefix has keys. A quarter of those are deleted, in long runs,
// which a seek that no filter stops must cross.
void AbsentPrefixes(Trial& trial) {
  Options options = trial.NewOptions(16 * kMiB);
  options.prefix_extractor.reset(NewFixedPrefixTransform(kPrefixSize));
  BlockBasedTableOptions table;
  table.filter_policy.reset(NewBloomFilterPolicy(10));
  table.whole_key_filtering = false;
  options.table_factory.reset(NewBlockBasedTableFactory(table));
  Store& store = trial.Open(options, {});
  const uint64_t keys = trial.Scaled(500'000);
  const auto present = [](uint64_t i) {
    return i + i / kKeysPerPrefix * kKeysPerPrefix;
  };
  for (uint64_t i = 0; i < keys; ++i) {
    store.Put(present(trial.Random(keys)));
  }
  for (uint64_t i = 0; i < keys; ++i) {
    if (i / 1000 % 4 == 0) {
      store.Delete(present(i));
    }
  }
  store.Flush();
  double& strays = trial.Figure("stray_seeks");
  for (uint64_t i = trial.Scaled(200'000); i > 0; --i) {
    strays += store.ScanPrefix(present(trial.Random(keys)) + kKeysPerPrefix);
    store.Get(present(trial.Random(keys)) + kKeysPerPrefix);
    if (i % 100 == 0) {
      store.Get(present(trial.Random(keys)));
    }
  }
}

void MassDelete(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(4 * kMiB), {200, 200});
  const uint64_t keys = trial.Scaled(400'000);
  store.Load(keys);
  for (uint64_t id = 0; id < keys; ++id) {
    if (id % 1000 >= 100) {
      store.Delete(id);
    }
  }
  store.Flush();
  for (uint64_t i = trial.Scaled(10'000); i > 0; --i) {
    store.Scan(trial.Random(keys), 10);
  }
  for (int i = 0; i < 5; ++i) {
    store.Scan(0, keys);
  }
}

void RangeDelete(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(8 * kMiB), {1000, 1000});
  const uint64_t keys = trial.Scaled(200'000);
  store.Load(keys);
  store.DeleteRange(0, keys * 9 / 10);
  UseTheRest(trial, store, keys * 9 / 10, keys);
}

// As TiKV drops a region: whole files first, and then a tombstone for the rest.
void DropFiles(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(8 * kMiB), {1000, 1000});
  const uint64_t keys = trial.Scaled(200'000);
  store.Load(keys);
  store.Settle();
  const auto live_bytes = [&] {
    return static_cast<double>(store.Property("rocksdb.live-sst-files-size"));
  };
  const double before = live_bytes();
  const std::string end = KeyOf(keys * 9 / 10);
  const Slice limit = end;
  Check(DeleteFilesInRange(&store.db(), store.handle(0), nullptr, &limit,
                           /*include_end=*/false));
  trial.Figure("share_dropped") = 1 - live_bytes() / before;
  store.DeleteRange(0, keys * 9 / 10);
  UseTheRest(trial, store, keys * 9 / 10, keys);
}

void HotSet(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(4 * kMiB), {500, 500});
  const uint64_t keys = trial.Scaled(8000);
  for (uint64_t i = trial.Scaled(500'000); i > 0; --i) {
    store.Put(trial.Random(keys));
    if (i % 5 == 0) {
      store.Get(trial.Random(keys));
    }
    if (i % 50 == 0) {
      store.Scan(trial.Random(keys), 20);
    }
  }
}

// Sessions that are seldom written twice, and expire.
void Expiry(Trial& trial) {
  const auto filters = std::make_shared<ExpiryFilters>();
  Options options = trial.NewOptions(4 * kMiB);
  options.compaction_filter_factory = filters;
  Store& store = trial.Open(options, {500, 500});
  const uint64_t keys = trial.Scaled(4'000'000);
  const uint64_t lifetime = trial.Scaled(20'000);
  for (uint64_t i = 1; i <= trial.Scaled(400'000); ++i) {
    store.Put(trial.Random(keys));
    if (i > lifetime) {
      store.ExpireBefore(i - lifetime);
      filters->oldest = i - lifetime;
    }
    if (i % 10 == 0) {
      store.Get(trial.Random(keys));
    }
    if (i % 100 == 0) {
      store.Scan(trial.Random(keys), 10);
    }
  }
}

// No compaction can drop what the snapshot sees, however much reads pay for it.
void HeldSnapshot(Trial& trial) {
  Store& store = trial.Open(trial.NewOptions(4 * kMiB), {200, 200});
  const uint64_t keys = trial.Scaled(200'000);
  store.Load(keys);
  const ManagedSnapshot snapshot(&store.db());
  for (uint64_t i = 0; i < 2 * keys; ++i) {
    store.Delete(trial.Random(keys));
    if (i % 20 == 0) {
      store.Scan(trial.Random(keys), 10);
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::field
