#include <algorithm>

#include "shale/db/epochs.h"
#include "shale/hooks/best_efforts.h"

namespace ROCKSDB_NAMESPACE::shale {

void RowLedger::Apply(const VersionEdit& edit) {
  for (const auto& [level, number] : edit.GetDeletedFiles()) {
    if (const auto file = rows_.extract(number)) {
      newest_drained_ = std::max(newest_drained_, file.mapped());
    }
  }
  uint64_t newest_added = 0;
  bool adds_deeper = false;
  for (const auto& [level, file] : edit.GetNewFiles()) {
    if (level == 0) {
      rows_[file.fd.GetNumber()] = RowOf(file.epoch_number);
      newest_added = std::max(newest_added, RowOf(file.epoch_number));
    } else {
      adds_deeper = true;
    }
  }
  // A MANIFEST starts with the whole tree, and does not say how that came to
  // be.
  if (adds_deeper) {
    newest_drained_ = std::max(newest_drained_, newest_added);
  }
}

bool RowLedger::MayLose(const std::unordered_set<uint64_t>& missing) const {
  uint64_t newest_kept = newest_drained_;
  uint64_t oldest_lost = UINT64_MAX;
  for (const auto& [number, row] : rows_) {
    if (missing.count(number) > 0) {
      oldest_lost = std::min(oldest_lost, row);
    } else {
      newest_kept = std::max(newest_kept, row);
    }
  }
  return oldest_lost > newest_kept;
}

}  // namespace ROCKSDB_NAMESPACE::shale
