#include "shale/tools/shale/drain.h"

#include "shale/env/tenure.h"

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
    return s;
  }
  // A copy has no claim on the original's other directories.
  if (stored.survey.self.identity != stored.shale_file.identity) {
    const size_t dirs = stored.shale_file.link_dirs.size();
    stored.shale_file.ForgetOutsideDirs();
    if (stored.shale_file.link_dirs.size() < dirs && target.data_dirs.empty()) {
      return Status::InvalidArgument(
          stored.db_dir +
          " is a copy of a DB with a wal_dir, db_paths or cf_paths outside its "
          "directory; name the copy's own in --data_dirs");
    }
  }
  for (const std::string& dir : target.data_dirs) {
    stored.shale_file.AddLinkDir(stored.db_dir, dir);
  }

  std::map<std::string, const StoredFile*> by_path;
  uint64_t total = 0;
  for (const auto& [key, file] : stored.files) {
    by_path[file.path] = &file;
    total += file.tier == Tier::kDisk ? 0 : file.bytes;
  }
  uint64_t done = 0;
  Tenure tenure;
  tenure.on_copied = [&](const TierLink& link) {
    if (const StoredFile* file = by_path[link.path]) {
      (*copied)[static_cast<size_t>(file->tier)].Add(file->bytes);
      done += file->bytes;
    }
    if (progress) {
      progress(done, total);
    }
  };
  return tenure.Drain(stored.db_dir, target.server, nullptr,
                      &stored.shale_file);
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
