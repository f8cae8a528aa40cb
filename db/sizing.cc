#include "shale/db/sizing.h"

#include <algorithm>

#include "shale/db/instance.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kMaxDefaultL0Size = uint64_t{8} << 30;
constexpr uint64_t kNoL0Size = uint64_t{1} << 50;

uint64_t DefaultOnNvm(const Instance& db) {
  if (!db.device || !db.db_dir) {
    return kMaxDefaultL0Size;
  }
  // What the process already has there was free when it first opened.
  const uint64_t free = db.device->free_bytes + StoredNvmBytes(*db.db_dir) +
                        *SharedUsage(db.settings.nvm_dir);
  return std::clamp(free / 2, kMinL0Size, kMaxDefaultL0Size);
}

}  // namespace

Sizing SizingOf(const Instance& db, const ParsedSettings& settings) {
  Sizing sizing;
  sizing.shared = settings.sizes_l0();
  sizing.max_runs = settings.max_runs.value_or(UINT64_MAX);
  if (settings.nvm_dir.empty()) {
    sizing.medium = sizing.shared ? Medium::kOpenDisk : Medium::kDisk;
    sizing.l0_size = sizing.shared ? kNoL0Size : *settings.l0_size;
  } else {
    sizing.l0_size = sizing.shared ? DefaultOnNvm(db) : *settings.l0_size;
  }
  return sizing;
}

}  // namespace ROCKSDB_NAMESPACE::shale
