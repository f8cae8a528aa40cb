#include "shale/env/held_namespaces.h"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "rocksdb/env.h"
#include "shale/env/disposable.h"
#include "shale/env/server_change.h"
#include "shale/env/twins.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// An SstFileManager is about to delete it, perhaps even after Close.
bool IsTrash(const TierLink& link) {
  return Slice(link.path).ends_with(".trash");
}

bool KeepsRemote(const NamespaceSurvey& survey) {
  const auto& wanted = survey.wanted_server;
  const auto& holding = survey.holding_server;
  return survey.remote.standing == Standing::kOwner &&
         (wanted == nullptr
              ? !survey.remote.links.empty()
              : wanted == holding || wanted->mirror() != nullptr ||
                    holding->mirror() != nullptr);
}

// A crash while a namespace is made or removed leaves it without an OWNER. One
// whose files may yet be linked to is left for `shale gc`.
IOStatus RemoveUnclaimed(const NamespaceSurvey& survey, const ShaleFile& file) {
  if (survey.nvm.standing != Standing::kMissing || file.nvm_namespace.empty() ||
      file.identity != survey.self.identity) {
    return IOStatus::OK();
  }
  // If it is gone already, that may not be durable yet.
  const IOStatus s = survey.CheckAllLinksFound(survey.nvm);
  return s.ok() || s.IsPathNotFound()
             ? NvmNamespace(file.nvm_namespace).Remove()
             : IOStatus::OK();
}

// What Shale leaves in a DB directory under names that DestroyDB does not know.
IOStatus RemoveLeftovers(const std::string& db_dir) {
  RemoveUnfinishedCopies(db_dir);
  std::vector<TierLink> links;
  IOStatus s = RemoveTwins(db_dir);
  s = s.ok() ? FindTierLinks({db_dir}, &links) : s;
  for (const TierLink& link : links) {
    if (s.ok() && IsTrash(link)) {
      s = Unlink(link.path);
    }
  }
  if (s.ok()) {
    s = UnmarkDisposable(db_dir);
  }
  return s.ok() ? Unlink(ShaleFile::Path(db_dir) + ".new") : s;
}

IOStatus ClaimNvm(const Owner& self, bool fresh, Logger* log,
                  std::unique_ptr<NvmNamespace>* nvm) {
  IOStatus s = (*nvm)->Claim(self);
  if (s.ok() || !fresh) {
    return s;
  }
  std::exchange(*nvm, nullptr)->Remove().PermitUncheckedError();
  if (s.IsNoSpace()) {
    Warn(log, "Shale: nvm_dir is full; all files spill until the next open");
    return IOStatus::OK();
  }
  return s;
}

}  // namespace

IOStatus CheckTiers(const std::string& db_dir, const RemoteServer& wanted,
                    std::shared_ptr<RemoteTier>* reader) {
  NamespaceSurvey survey;
  IOStatus s = survey.TakeAfresh(db_dir, wanted, reader == nullptr);
  // A writer that opens between our two reads makes its own DB look outdated.
  if (s.ok() && !survey.Verdict().ok()) {
    s = survey.TakeAfresh(db_dir, wanted, /*unless_owner=*/false);
  }
  if (s.ok()) {
    s = survey.Verdict();
  }
  if (s.ok() && reader != nullptr && survey.holding_server != nullptr) {
    *reader = survey.holding_server;
    s = (*reader)->OpenForReading(survey.remote_id, survey.remote.links.size());
  }
  return s;
}

// Turns every link into a regular file.
IOStatus HeldNamespaces::Evacuate(const NamespaceUse& use, Logger* log) const {
  std::set<std::string> dirs;
  for (const TierLink& link : use.links) {
    IOStatus s =
        IsTrash(link) ? Unlink(link.path) : CopyOutOfTier(link.path, link.path);
    // Only the MANIFEST says whether a link to nothing is left over from a
    // crash or stands for a lost file. RocksDB will delete it, or report it.
    // But a tier that was unmounted just now has lost nothing.
    if (s.IsPathNotFound() && (RemoteTier::Holds(link.target) ||
                               access(use.place.c_str(), F_OK) == 0)) {
      s = MarkLost(link.path);
    }
    if (!s.ok()) {
      return s;
    }
    dirs.insert(DirName(link.path));
    if (on_copied) {
      on_copied(link);
    }
  }
  for (const std::string& dir : dirs) {
    IOStatus s = SyncDirectory(dir);
    if (!s.ok()) {
      return s;
    }
  }
  if (!use.links.empty()) {
    Info(log, "Shale: copied %zu files in from %s", use.links.size(),
         use.description.c_str());
  }
  if (use.standing == Standing::kCopy && use.recorded.db_path.empty()) {
    Warn(log, "Shale: %s has no owner on record; `shale gc` can delete it",
         use.description.c_str());
  } else if (use.standing == Standing::kCopy ||
             use.standing == Standing::kBehind) {
    Warn(log,
         "Shale: this DB is a copy of %s, which keeps %s. If that DB is gone "
         "for good, `shale gc` can delete that.",
         use.recorded.db_path.c_str(), use.description.c_str());
  }
  return IOStatus::OK();
}

IOStatus HeldNamespaces::LeaveNvm(const NamespaceSurvey& survey, Logger* log,
                                  ShaleFile* file) {
  const bool owner = survey.nvm.standing == Standing::kOwner;
  IOStatus s = owner ? survey.CheckAllLinksFound(survey.nvm) : IOStatus::OK();
  if (s.ok()) {
    s = Evacuate(survey.nvm, log);
  }
  if (s.ok() && owner) {
    s = nvm->Remove();
  } else if (s.ok()) {
    s = RemoveUnclaimed(survey, *file);
  }
  nvm.reset();
  file->nvm_namespace.clear();
  return s;
}

IOStatus HeldNamespaces::LeaveRemote(const NamespaceSurvey& survey,
                                     bool needs_both, Logger* log,
                                     ShaleFile* file) const {
  const NamespaceUse& use = survey.remote;
  const bool owner = use.standing == Standing::kOwner;
  IOStatus s;
  if (owner || !use.links.empty()) {
    s = survey.remote_has_writer && !owner
            ? IOStatus::Busy(use.description + " is in use by another DB")
            : survey.holding_server->OpenForReading(file->remote_id, 0);
  }
  if (s.ok() && owner) {
    s = survey.CheckAllLinksFound(use);
  }
  if (s.ok()) {
    s = Evacuate(use, log);
  }
  if (s.ok() && owner) {
    RemoveStrayServers(*survey.holding_server, *file);
    s = survey.holding_server->Remove(file->remote_id, needs_both);
  }
  file->mirror_host.clear();
  file->stray_servers.clear();
  file->remote_id.clear();
  file->remote = RemoteServer();
  return s;
}

IOStatus HeldNamespaces::Prepare(const std::string& db_dir,
                                 const RemoteServer& server, ShaleFile* file,
                                 NamespaceSurvey* survey) {
  // The lock keeps the owner from changing anything. Only the links say whether
  // a copy needs it, so that looks twice.
  const NamespaceUse& held = survey->nvm;
  IOStatus s = survey->ReadOwner(db_dir, *file);
  if (s.ok() && held.standing != Standing::kOwner) {
    s = survey->Take(db_dir, *file, server);
  }
  if (s.ok() && (held.standing == Standing::kOwner ||
                 (held.standing == Standing::kCopy && !held.links.empty()))) {
    nvm = std::make_unique<NvmNamespace>(file->nvm_namespace);
    s = nvm->Lock();
    if (s.ok()) {
      s = survey->Take(db_dir, *file, server);
    }
  }
  if (s.ok()) {
    s = survey->Verdict();
  }
  for (const NamespaceUse* use : {&survey->nvm, &survey->remote}) {
    if (s.ok()) {
      s = survey->CheckForgettable(*use);
    }
  }
  for (const std::string& dir : file->LinkDirs(db_dir)) {
    if (s.ok()) {
      RemoveUnfinishedCopies(dir);
      // A killed process may have removed links, which a power cut would bring
      // back after their files have been deleted as unused.
      s = SyncDirectory(dir);
      s = s.IsPathNotFound() ? IOStatus::OK() : s;
    }
  }
  if (s.ok() && !file->stray_nvm_namespace.empty()) {
    s = FinishNvmMove(*survey, file);
    // It may have counted unfinished links.
    s = s.ok() ? survey->Take(db_dir, *file, server) : s;
  }
  return s;
}

IOStatus HeldNamespaces::Drain(const std::string& db_dir,
                               const RemoteServer& server, Logger* log,
                               ShaleFile* file) {
  NamespaceSurvey survey;
  IOStatus s = RemoveTwins(db_dir);  // Prepare syncs the directory.
  s = s.ok() ? Prepare(db_dir, server, file, &survey) : s;
  if (s.ok()) {
    s = UnmarkDisposable(db_dir);
  }
  if (s.ok()) {
    s = LeaveRemote(survey, /*needs_both=*/true, log, file);
  }
  if (s.ok()) {
    s = LeaveNvm(survey, log, file);
  }
  if (s.ok()) {
    s = Unlink(ShaleFile::Path(db_dir));
  }
  return s.ok() ? SyncDirectory(db_dir) : s;
}

IOStatus HeldNamespaces::Begin(const std::string& db_dir,
                               const std::string& nvm_dir,
                               const RemoteServer& server, Logger* log,
                               ShaleFile* file) {
  NamespaceSurvey survey;
  IOStatus s = Prepare(db_dir, server, file, &survey);
  if (s.ok() && !KeepsRemote(survey)) {
    s = LeaveRemote(survey, /*needs_both=*/false, log, file);
  }
  if (s.ok() && (survey.nvm.standing != Standing::kOwner ||
                 DirName(file->nvm_namespace) != nvm_dir)) {
    s = LeaveNvm(survey, log, file);
  }
  if (!s.ok()) {
    return s;
  }

  const bool fresh_nvm = nvm == nullptr && !nvm_dir.empty();
  if (fresh_nvm) {
    file->nvm_namespace = NvmNamespace::NewPath(nvm_dir);
    nvm = std::make_unique<NvmNamespace>(file->nvm_namespace);
  }
  remote = file->remote_id.empty() || survey.wanted_server != nullptr
               ? survey.wanted_server
               : survey.holding_server;
  ServerChange change(survey, remote.get(), log, file);
  s = remote != nullptr ? change.Plan() : s;
  Owner self = survey.self;
  self.generation = ++file->generation;
  file->identity = self.identity;
  if (s.ok()) {
    s = file->Write(db_dir);
  }
  if (s.ok() && nvm != nullptr) {
    s = ClaimNvm(self, fresh_nvm, log, &nvm);
  }
  return s.ok() && remote != nullptr ? change.Carry(self, file->settings) : s;
}

IOStatus DestroyTiers(const std::string& db_dir) {
  ShaleFile file;
  NamespaceSurvey survey;
  IOStatus s = file.Read(db_dir);
  if (s.IsPathNotFound()) {
    return RemoveLeftovers(db_dir);
  }
  if (s.ok()) {
    s = survey.Take(Canonical(db_dir), file, RemoteServer());
  }
  // An interrupted removal may have left it without an OWNER.
  const bool owns_nvm =
      survey.nvm.standing == Standing::kOwner ||
      (survey.nvm.recorded.identity.empty() && !file.nvm_namespace.empty() &&
       file.identity == survey.self.identity);
  NvmNamespace nvm(file.nvm_namespace);
  if (s.ok() && owns_nvm) {
    s = nvm.Lock();
    s = s.IsPathNotFound() ? IOStatus::OK() : s;
  }
  if (s.ok()) {
    s = UnmarkDisposable(db_dir);
  }
  // The last step that can be refused is the first that deletes.
  if (s.ok() && survey.remote.standing == Standing::kOwner) {
    s = survey.holding_server->Remove(survey.remote_id, /*needs_both=*/true);
    if (s.ok()) {
      RemoveStrayServers(*survey.holding_server, file);
    }
  }
  if (s.ok() && survey.nvm.standing == Standing::kOwner &&
      !file.stray_nvm_namespace.empty()) {
    s = NvmNamespace(file.stray_nvm_namespace).Remove();
  }
  if (s.ok() && owns_nvm) {
    s = nvm.Remove();
  }
  if (s.ok()) {
    s = Unlink(ShaleFile::Path(db_dir));
  }
  return s.ok() ? RemoveLeftovers(db_dir) : s;
}

uint64_t StoredNvmBytes(const std::string& db_dir) {
  ShaleFile file;
  std::vector<TierLink> links;
  uint64_t bytes = 0;
  if (file.Read(db_dir).ok() &&
      FindTierLinks(file.LinkDirs(db_dir), &links).ok()) {
    for (const TierLink& link : links) {
      std::error_code error;
      const uint64_t size = std::filesystem::file_size(link.path, error);
      bytes += error ? 0 : RoundUpToPage(size);
    }
  }
  return bytes;
}

}  // namespace ROCKSDB_NAMESPACE::shale
