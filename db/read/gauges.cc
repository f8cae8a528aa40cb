#include "shale/hooks/gauges.h"

#include <cmath>
#include <unordered_set>

#include "db/column_family.h"
#include "db/version_set.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/instance.h"
#include "shale/db/read/l0_index.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

uint64_t Round(double estimate) {
  return static_cast<uint64_t>(std::round(std::max(estimate, 0.0)));
}

}  // namespace

int FilesAtLevel(ColumnFamilyData* cfd, int level) {
  const VersionStorageInfo& version = *cfd->current()->storage_info();
  if (level != 0 || version.shale_l0 == nullptr) {
    return version.NumLevelFiles(level);
  }
  const auto rows = static_cast<int>(version.shale_l0->census().held.rows);
  const MutableCFOptions& options = *cfd->GetLatestMutableCFOptions();
  if (options.disable_auto_compactions) {
    return rows;
  }
  Scheduler& scheduler = version.shale_matrix->scheduler();
  const int slowdown = options.level0_slowdown_writes_trigger;
  int count = options.level0_file_num_compaction_trigger;
  if (version.l0_delay_trigger_count() >= options.level0_stop_writes_trigger) {
    count = options.level0_stop_writes_trigger;
  } else if (scheduler.pacer().rate() != 0) {
    count = std::max(slowdown, count);
  } else {
    count -= scheduler.MustDrain(cfd) || scheduler.RunsInL0(cfd) ? 0 : 1;
    count = slowdown > 0 ? std::min(count, slowdown - 1) : count;
  }
  return std::clamp(count, 0, rows);
}

uint64_t DelayedWriteRate(const ImmutableDBOptions& options,
                          uint64_t stock_rate) {
  const Instance* db = options.shale_db.get();
  const uint64_t rate = db && db->scheduler ? db->scheduler->pacer().rate() : 0;
  return rate == 0 || stock_rate == 0 ? rate + stock_rate
                                      : std::min(rate, stock_rate);
}

// Stock's count is exact where no key is written twice, so keys are taken for
// new until a compaction has shown otherwise.
uint64_t EstimateKeys(const VersionStorageInfo& version) {
  const Census& census = version.shale_l0->census();
  return Round(census.keys -
               version.shale_matrix->base_overwrites().value_or(0) *
                   census.replaceable_keys);
}

uint64_t EstimateLiveBytes(const VersionStorageInfo& version) {
  const Census& census = version.shale_l0->census();
  uint64_t bytes = Round(census.live_bytes -
                         version.shale_matrix->base_overwrites().value_or(0.5) *
                             static_cast<double>(census.held.base_may_replace));
  for (const auto& blobs : version.GetBlobFiles()) {
    bytes += blobs->GetTotalBlobBytes() - blobs->GetGarbageBlobBytes();
  }
  return bytes;
}

uint64_t TotalTableBytes(Version* head, Version* current) {
  const VersionStorageInfo& now = *current->storage_info();
  uint64_t bytes = now.shale_l0->census().held.l0_bytes;
  for (int level = 1; level < now.num_levels(); ++level) {
    bytes += now.NumLevelBytes(level);
  }
  std::unordered_set<uint64_t> obsolete;
  for (Version* old = head->Next(); old != head; old = old->Next()) {
    for (int level = 0; old != current && level < now.num_levels(); ++level) {
      for (const FileMetaData* file : old->storage_info()->LevelFiles(level)) {
        const uint64_t number = file->fd.GetNumber();
        if (!now.GetFileLocation(number).IsValid() &&
            obsolete.insert(number).second) {
          bytes += file->fd.GetFileSize();
        }
      }
    }
  }
  return bytes;
}

uint64_t ApproximateL0Size(
    const L0Index& index, const Slice& start, const Slice& end,
    TableReaderCaller caller,
    const std::function<uint64_t(const FdWithKeyRange&, const Slice&)>&
        offset_of) {
  // RocksDB itself asks what a range tombstone would free.
  const bool live = caller == TableReaderCaller::kUserApproximateSize;
  const auto before = [&](const Slice& key) {
    return index.BytesBefore(key, live, [&](const FdWithKeyRange& file) {
      return offset_of(file, key);
    });
  };
  return Round(before(end) - before(start));
}

}  // namespace ROCKSDB_NAMESPACE::shale
