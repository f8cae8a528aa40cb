#include "shale/tools/shale/drain.h"

#include "shale/env/held_namespaces.h"
#include "shale/tools/shale/salvage.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

Status Drain(const Target& target, const Progress& progress,
             AmountByTier* copied) {
  DbLock lock;
  Inventory stored;
  Status s = lock.Take(target.db_dir);
  if (s.ok()) {
    s = stored.Take(target);
  }
  if (s.ok()) {
    s = stored.usable;
  }
  if (!s.ok() || !stored.tiered) {
    // The last drain may have ended just before its own last sync.
    return s.ok() ? SyncDirectory(stored.db_dir) : s;
  }
  // An encrypted MANIFEST cannot say whether a file that is gone was needed.
  Manifest manifest;
  const bool readable = manifest.Read(stored.db_dir).ok();
  if (readable && !FindLoss(manifest, stored).empty()) {
    return Status::Corruption(
        stored.db_dir + " has lost files from a tier; see `shale salvage`");
  }

  std::map<std::string, const StoredFile*> by_path;
  uint64_t total = 0;
  for (const auto& [key, file] : stored.files) {
    by_path[file.path] = &file;
    total += file.tier == Tier::kDisk ? 0 : file.bytes;
  }
  uint64_t done = 0;
  HeldNamespaces namespaces;
  namespaces.on_copied = [&](const TierLink& link) {
    if (const StoredFile* file = by_path[link.path]) {
      (*copied)[static_cast<size_t>(file->tier)].Add(file->bytes);
      done += file->bytes;
    }
    if (readable && IsMarkedLost(link.path)) {
      Unlink(link.path).PermitUncheckedError();
    }
    if (progress) {
      progress(done, total);
    }
  };
  return namespaces.Drain(stored.db_dir, stored.server, nullptr,
                          &stored.shale_file);
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
