// What Shale keeps for one open DB.

#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "shale/db/compaction/scheduler.h"
#include "shale/db/settings.h"
#include "shale/env/io_buffer_pool.h"
#include "shale/env/tiers.h"
#include "shale/nvm_l0/device.h"
#include "shale/table/column.h"

namespace ROCKSDB_NAMESPACE::shale {

// Apart from the atomics and `live`, nothing changes after Attach.
class Instance {
 public:
  // Whether it has matrices, and writes them.
  bool schedules() const { return scheduler != nullptr && !read_only; }

  // REQUIRES: the DB mutex.
  std::map<std::string, uint64_t> Stats() const;

  // The part of those that needs no lock.
  std::map<std::string, uint64_t> TierStats() const;

  ParsedSettings settings;
  bool read_only = false;
  std::optional<std::string> db_dir;  // Nothing unless it is on POSIX.
  std::optional<DeviceInfo> device;
  Medium medium = Medium::kMemory;       // As it was opened.
  std::shared_ptr<Scheduler> scheduler;  // Null if the settings ask for none.
  std::shared_ptr<Tiers> tiers;          // Null if read-only or not on POSIX.
  std::shared_ptr<RemoteTier> remote;    // Null without a remote namespace.
  std::shared_ptr<SearchPolicy> search_policy;
  // Of L0 files that are not mapped. It is set with the first matrix.
  std::shared_ptr<Cache> descriptors;
  std::shared_ptr<IoBufferPool> io_buffers = std::make_shared<IoBufferPool>();

  // The settings since their last change, if any.
  std::mutex live_mutex;
  std::optional<ParsedSettings> live;

  // False off POSIX, and once a file system is seen to change the bytes of
  // cells that are to be mapped.
  std::atomic<bool> opens_cells{true};
  std::atomic<uint64_t> row_synced_cells{0};
  std::atomic<uint64_t> indexed_memtables{0};
};

}  // namespace ROCKSDB_NAMESPACE::shale
