// Programs that steer by RocksDB's gauges and limits.

#include <chrono>
#include <stdexcept>
#include <thread>

#include "rocksdb/sst_file_manager.h"
#include "shale/tools/field/programs.h"
#include "shale/tools/field/store.h"

namespace ROCKSDB_NAMESPACE::field {
namespace {

double Ratio(uint64_t over, uint64_t under) {
  return static_cast<double>(over) / static_cast<double>(under);
}

}  // namespace

void Quota(Trial& trial) {
  const uint64_t quota = trial.Scaled(160 * kMiB);
  Options options = trial.NewOptions(8 * kMiB);
  options.sst_file_manager.reset(NewSstFileManager(options.env));
  options.sst_file_manager->SetMaxAllowedSpaceUsage(quota);
  Store& store = trial.Open(options, {1000, 1000});
  const uint64_t keys = trial.Scaled(16 * kKiB);
  for (uint64_t i = trial.Scaled(400'000); i > 0; --i) {
    store.Put(trial.Random(keys));
    if (i % 100 == 0) {
      trial.Peak("peak_share_of_quota",
                 Ratio(options.sst_file_manager->GetTotalSize(), quota));
    }
  }
}

void WaitForLevel0(Trial& trial) {
  const Options options = trial.NewOptions(8 * kMiB);
  const uint64_t trigger = options.level0_slowdown_writes_trigger;
  Store& store = trial.Open(options, {1000, 1000});
  const auto files = [&] {
    return store.Property("rocksdb.num-files-at-level0");
  };
  const uint64_t keys = trial.Scaled(300'000);
  double& waits = trial.Figure("waits");
  for (uint64_t i = 0; i < keys; ++i) {
    store.Put(trial.Random(keys));
    if (i % 100 == 0 && files() >= trigger) {
      ++waits;
      store.Settle();
      if (files() >= trigger) {
        throw std::runtime_error("the wait would never end: L0 reports " +
                                 std::to_string(files()) +
                                 " files, and nothing is compacting");
      }
    }
  }
}

// Each figure is an estimate over the truth, at the end. Nothing is
// compressed, so that the truth is known.
void Estimates(Trial& trial) {
  constexpr size_t kValueSize = 400;
  Options options = trial.NewOptions(4 * kMiB);
  options.compression = kNoCompression;
  Store& store = trial.Open(options, {kValueSize, kValueSize});
  const uint64_t keys = trial.Scaled(100'000);
  const auto range_bytes = [&](uint64_t begin, uint64_t end) {
    const std::string first = KeyOf(begin);
    const std::string limit = KeyOf(end);
    const Range range(first, limit);
    uint64_t bytes = 0;
    Check(store.db().GetApproximateSizes(&range, 1, &bytes));
    return bytes;
  };
  for (uint64_t i = trial.Scaled(500'000); i > 0; --i) {
    store.Put(trial.Random(keys));
    if (i % 20 == 0) {
      const uint64_t begin = trial.Random(keys);
      trial.Read([&] {
        range_bytes(begin, begin + keys / 10);
        store.Property("rocksdb.estimate-num-keys");
        store.Property("rocksdb.estimate-live-data-size");
        store.Property("rocksdb.estimate-pending-compaction-bytes");
        store.Property("rocksdb.total-sst-files-size");
      });
    }
  }
  store.Flush();
  store.Settle();
  const uint64_t live = store.LiveKeys();
  const uint64_t bytes = live * (KeyOf(0).size() + kValueSize);
  trial.Figure("keys_estimate") =
      Ratio(store.Property("rocksdb.estimate-num-keys"), live);
  trial.Figure("live_data_estimate") =
      Ratio(store.Property("rocksdb.estimate-live-data-size"), bytes);
  trial.Figure("range_estimate") =
      Ratio(4 * range_bytes(keys / 4, keys / 2), bytes);
}

// A log in a FIFO family. A burst in the leveled family beside it fills L0, and
// once that has settled the log goes on alone.
void FifoBesideLeveled(Trial& trial) {
  constexpr size_t kLog = 1;
  constexpr size_t kValueSize = 4000;
  const uint64_t log_bytes = trial.Scaled(128 * kMiB);
  Options options = trial.NewOptions(16 * kMiB);
  options.compression = kNoCompression;
  Store& store = trial.Open(
      options, {kValueSize, kValueSize, 2,
                [log_bytes](size_t family, ColumnFamilyOptions* of_family) {
                  if (family == kLog) {
                    of_family->compaction_style = kCompactionStyleFIFO;
                    of_family->compaction_options_fifo.max_table_files_size =
                        log_bytes;
                  }
                }});
  const uint64_t kept = log_bytes / kValueSize / 2;
  uint64_t records = 0;
  const auto delayed = [&] {
    return store.Property("rocksdb.actual-delayed-write-rate") > 0;
  };
  // Returns whether writes are being delayed.
  const auto append = [&] {
    store.Put(records++, kLog);
    store.ExpireBefore(std::max(store.last_version(), kept) - kept, kLog);
    return delayed();
  };
  const uint64_t keys = trial.Scaled(90'000);
  double& delayed_beside = trial.Figure("delayed_beside");
  for (uint64_t i = 0; i < keys; ++i) {
    store.Put(trial.Random(keys));
    delayed_beside += i % 4 == 0 && append();
  }
  store.Settle();
  // A limit outlasts the writers that pressed against it by a second or two.
  for (int i = 0; i < 1000 && delayed(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  double& delayed_alone = trial.Figure("delayed_alone");
  for (uint64_t i = 0; i < keys; ++i) {
    delayed_alone += append();
  }
}

}  // namespace ROCKSDB_NAMESPACE::field
