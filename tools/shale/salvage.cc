#include "shale/tools/shale/salvage.h"

#include <set>

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

// A tier that does not answer has lost nothing, as far as anyone knows.
bool IsLost(const StoredFile* file) {
  return file != nullptr && file->status.IsPathNotFound() &&
         (file->tier != Tier::kDisk || IsMarkedLost(file->path));
}

std::vector<VersionEdit> EditsFor(const Loss& loss) {
  std::map<uint32_t, VersionEdit> by_family;
  for (const LostTable& table : loss.tables) {
    by_family[table.family_id].SetColumnFamily(table.family_id);
    by_family[table.family_id].DeleteFile(table.level, table.number);
  }
  std::vector<VersionEdit> edits;
  edits.reserve(by_family.size() + 1);
  for (auto& [id, edit] : by_family) {
    edits.push_back(std::move(edit));
  }
  // The MANIFEST may track WALs, and would then insist on the lost ones.
  if (!loss.wals.empty()) {
    edits.emplace_back().DeleteWalsBefore(loss.last_wal + 1);
  }
  return edits;
}

}  // namespace

Loss FindLoss(const Manifest& manifest, const Inventory& stored) {
  Loss loss;
  for (const auto& [id, family] : manifest.families()) {
    for (const auto& [number, table] : family.tables) {
      const StoredFile* file = stored.Find(kTableFile, number);
      const FileMetaData& meta = table.meta;
      if (IsLost(file)) {
        loss.tables.push_back({file->path, number, family.name, id, table.level,
                               meta.fd.GetFileSize(),
                               meta.smallest.user_key().ToString(),
                               meta.largest.user_key().ToString(),
                               meta.fd.smallest_seqno, meta.fd.largest_seqno});
      }
    }
  }
  for (const auto& [key, file] : stored.files) {
    if (key.first == kWalFile && key.second >= manifest.FirstLiveWal() &&
        IsLost(&file)) {
      loss.wals.push_back(file.path);
      loss.last_wal = key.second;
    }
  }
  return loss;
}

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
  // An outdated copy, or links that SHALE does not name, are no loss of a tier.
  if (s.ok() && !stored.usable.IsIOError()) {
    s = stored.usable;
  }
  if (s.ok()) {
    s = manifest.Read(stored.db_dir);
  }
  if (!s.ok()) {
    return s;
  }
  *loss = FindLoss(manifest, stored);
  if (!accept) {
    return s;
  }
  // The links go last: while one is left, the DB does not open.
  if (!loss->empty()) {
    s = manifest.Extend(EditsFor(*loss));
  }
  std::set<std::string> dirs;
  for (const NamespaceUse* use : {&stored.survey.nvm, &stored.survey.remote}) {
    for (const TierLink& link : use->links) {
      if (s.ok() && use->standing == Standing::kMissing) {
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
