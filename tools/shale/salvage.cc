#include "shale/tools/shale/salvage.h"

#include <set>

#include "shale/env/media.h"
#include "shale/nvm_l0/shutdowns.h"
#include "shale/tools/shale/verify.h"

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

// Marks as lost the files in nvm_dir that cannot be read, and after an unsafe
// shutdown the cells that fail their checksums. Recovery finds where a WAL
// ends.
Status CondemnDamaged(const Manifest& manifest, const MediaDamage& damage,
                      Inventory* stored) {
  std::set<std::string> damaged;
  for (const TierLink& link : damage.poisoned) {
    damaged.insert(link.path);
  }
  for (const auto& [id, family] : manifest.families()) {
    for (const auto& [number, table] : family.tables) {
      const StoredFile* file = stored->Find(kTableFile, number);
      if (!damage.unsafe_shutdown || file == nullptr ||
          file->tier != Tier::kNvm || IsLost(file) ||
          damaged.count(file->path) > 0) {
        continue;
      }
      Status s = VerifyTable(*file, table.meta, family.comparator);
      if (s.IsCorruption()) {
        damaged.insert(file->path);
      } else if (!s.ok()) {
        return s;
      }
    }
  }
  for (auto& [key, file] : stored->files) {
    if (damaged.count(file.path) > 0) {
      file.status = Status::PathNotFound(file.path);
    }
  }
  return Status::OK();
}

// REQUIRES: no link to a damaged file is left.
Status ForgetDamage(const NamespaceUse& nvm, const MediaDamage& damage) {
  // A copy may only read the namespace.
  if (nvm.standing != Standing::kOwner) {
    return Status::OK();
  }
  Status s;
  for (const TierLink& link : damage.poisoned) {
    s.UpdateIfOk(Unlink(link.target));
  }
  for (const std::string& end : damage.poisoned_ends) {
    s.UpdateIfOk(Unlink(end));
  }
  if (damage.unsafe_shutdown) {
    s.UpdateIfOk(Unlink(ShutdownRecord(nvm.place).path()));
  }
  return s.ok() ? SyncDirectory(nvm.place) : s;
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
  const NamespaceUse& nvm = stored.survey.nvm;
  MediaDamage damage;
  if (s.ok()) {
    s = damage.Find(nvm);
  }
  if (s.ok()) {
    s = CondemnDamaged(manifest, damage, &stored);
  }
  if (!s.ok()) {
    return s;
  }
  *loss = FindLoss(manifest, stored);
  loss->media = damage.Describe(nvm);
  if (!accept) {
    return s;
  }
  if ((damage.unsafe_shutdown || !damage.poisoned_ends.empty()) &&
      nvm.standing != Standing::kOwner) {
    return Status::InvalidArgument(
        loss->media + "; this DB is a copy, so salvage the original, or if " +
        "that is gone for good, delete " +
        (damage.unsafe_shutdown ? ShutdownRecord(nvm.place).path()
                                : damage.poisoned_ends.front()));
  }
  // The links go last: while one is left, the DB does not open.
  if (!loss->tables.empty() || !loss->wals.empty()) {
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
  return s.ok() && !loss->media.empty() ? ForgetDamage(nvm, damage) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
