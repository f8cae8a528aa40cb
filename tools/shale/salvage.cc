#include "shale/tools/shale/salvage.h"

#include "shale/tools/shale/manifest.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

// A tier that does not answer has lost nothing, as far as anyone knows.
bool IsLost(const StoredFile* file) {
  return file != nullptr && file->tier != Tier::kDisk &&
         file->status.IsPathNotFound();
}

std::vector<VersionEdit> FindLoss(const Manifest& manifest,
                                  const Inventory& stored, Loss* loss) {
  std::vector<VersionEdit> edits;
  for (const auto& [id, family] : manifest.families()) {
    VersionEdit edit;
    edit.SetColumnFamily(id);
    for (const auto& [number, table] : family.tables) {
      const StoredFile* file = stored.Find(kTableFile, number);
      if (IsLost(file)) {
        const FileMetaData& meta = table.meta;
        edit.DeleteFile(table.level, number);
        loss->tables.push_back({file->path, family.name, table.level,
                                meta.fd.GetFileSize(),
                                meta.smallest.user_key().ToString(),
                                meta.largest.user_key().ToString(),
                                meta.fd.smallest_seqno, meta.fd.largest_seqno});
      }
    }
    if (edit.NumEntries() > 0) {
      edits.push_back(std::move(edit));
    }
  }
  // The MANIFEST may track WALs, and would then insist on the lost ones.
  VersionEdit untrack;
  for (const auto& [key, file] : stored.files) {
    if (key.first == kWalFile && key.second >= manifest.FirstLiveWal() &&
        IsLost(&file)) {
      loss->wals.push_back(file.path);
      untrack.Clear();
      untrack.DeleteWalsBefore(key.second + 1);
    }
  }
  if (untrack.IsWalDeletion()) {
    edits.push_back(std::move(untrack));
  }
  return edits;
}

}  // namespace

Status Salvage(const Target& target, bool accept, Loss* loss) {
  DbLock lock;
  Inventory stored;
  Manifest manifest;
  Status s = lock.Take(target.db_dir);
  if (s.ok()) {
    s = stored.Take(target);
  }
  if (s.ok()) {
    s = stored.reached;
  }
  // An outdated copy has lost nothing that its original has not.
  if (s.ok() && stored.usable.IsInvalidArgument()) {
    s = stored.usable;
  }
  if (s.ok()) {
    s = manifest.Read(stored.db_dir);
  }
  if (!s.ok()) {
    return s;
  }
  const std::vector<VersionEdit> edits = FindLoss(manifest, stored, loss);
  if (!accept) {
    return s;
  }
  // The links go last: while one is left, the DB does not open.
  if (!edits.empty()) {
    s = manifest.Extend(edits);
  }
  std::set<std::string> dirs;
  for (const Holding* holding : {&stored.survey.nvm, &stored.survey.remote}) {
    for (const TierLink& link : holding->links) {
      if (s.ok() && holding->standing == Standing::kMissing) {
        s = Unlink(link.path);
        dirs.insert(DirName(link.path));
      }
    }
  }
  for (const auto& [key, file] : stored.files) {
    if (s.ok() && IsLost(&file)) {
      s = Unlink(file.path);
      dirs.insert(DirName(file.path));
    }
  }
  for (const std::string& dir : dirs) {
    s.UpdateIfOk(SyncDirectory(dir));
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
