// Takes a closed DB's tier to another place. server_change.h has the steps
// between servers. Between two nvm_dirs they are:
//
//   1. SHALE names the new namespace as a stray, and it gets every file.
//   2. SHALE names the new namespace, and the old one as a stray.
//   3. Links into the stray are turned, it is removed, and SHALE forgets it.
//
// After a crash in any of them, step 3 is all that is left to do.

#include <fcntl.h>

#include "shale/env/held_namespaces.h"
#include "shale/env/server_change.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr size_t kMoveStep = 1 << 20;

// Byte for byte: a mapped WAL goes with its zeros and its side page.
IOStatus CopyNvmFile(const std::string& from, const std::string& to,
                     uint64_t* size) {
  Descriptor source;
  Descriptor target;
  IOStatus s = OpenFile(from, O_RDONLY, &source);
  if (s.ok()) {
    s = OpenFile(to, O_WRONLY | O_CREAT | O_EXCL, &target);
  }
  std::string buffer(kMoveStep, '\0');
  for (size_t got = buffer.size(); s.ok() && got == buffer.size();
       *size += got) {
    s = ReadAt(source, from, *size, buffer.size(), buffer.data(), &got);
    if (s.ok()) {
      s = WriteAt(target, to, *size, Slice(buffer.data(), got));
    }
  }
  return s.ok() ? SyncFile(target, to) : s;
}

IOStatus CopyNamespace(const std::string& from, const std::string& to,
                       const std::function<void(uint64_t)>& on_copied) {
  std::vector<std::string> names;
  IOStatus s = ListDirectory(from, &names);
  const std::string source = from + "/";
  const std::string target = to + "/";
  for (const std::string& name : names) {
    if (s.ok() && (EndsWith(name, ".sst") || EndsWith(name, ".log") ||
                   EndsWith(name, ".end"))) {
      uint64_t size = 0;
      s = CopyNvmFile(source + name, target + name, &size);
      if (s.ok() && on_copied) {
        on_copied(size);
      }
    }
  }
  return s.ok() ? SyncDirectory(to) : s;
}

IOStatus CheckMovable(const NamespaceSurvey& survey, const NamespaceUse& use,
                      const char* tier) {
  if (use.standing == Standing::kOwner) {
    return IOStatus::OK();
  }
  return IOStatus::InvalidArgument(
      survey.self.db_path +
      (use.standing == Standing::kMissing
           ? std::string(" has nothing ") + tier +
                 "; just open it with the new settings"
           : " is a copy, and does not own " + use.description +
                 "; open it with the new settings, which copies its files in"));
}

}  // namespace

IOStatus HeldNamespaces::MoveNvm(const std::string& db_dir,
                                 const RemoteServer& server,
                                 const std::string& nvm_dir,
                                 const std::string& settings, ShaleFile* file) {
  NamespaceSurvey survey;
  IOStatus s = Prepare(db_dir, server, file, &survey);
  if (s.ok()) {
    s = CheckMovable(survey, survey.nvm, "in an nvm_dir");
  }
  if (!s.ok() || DirName(file->nvm_namespace) == nvm_dir) {
    return s;
  }
  s = survey.CheckAllLinksFound(survey.nvm);
  NvmNamespace next(NvmNamespace::NewPath(nvm_dir));
  if (s.ok()) {
    file->stray_nvm_namespace = next.path();
    s = file->Write(db_dir);
  }
  if (!s.ok()) {
    return s;
  }
  s = next.Claim(survey.self);
  if (s.ok()) {
    s = CopyNamespace(nvm->path(), next.path(), on_moved);
  }
  if (!s.ok()) {
    // The new device may be full.
    FinishNvmMove(survey, file).PermitUncheckedError();
    return s;
  }
  std::swap(file->nvm_namespace, file->stray_nvm_namespace);
  file->settings = settings;
  s = file->Write(db_dir);
  return s.ok() ? FinishNvmMove(survey, file) : s;
}

IOStatus HeldNamespaces::FinishNvmMove(const NamespaceSurvey& survey,
                                       ShaleFile* file) {
  const std::string& db_dir = survey.self.db_path;
  const bool owner = survey.nvm.standing == Standing::kOwner;
  const std::string prefix = file->nvm_namespace + "/";
  // A link in a directory that is not mounted would be left with no file.
  IOStatus s = owner ? survey.CheckAllLinksFound(survey.nvm) : IOStatus::OK();
  for (const std::string& dir : file->LinkDirs(db_dir)) {
    std::vector<TierLink> links;
    s = s.ok() ? FindTierLinks({dir}, &links) : s;
    for (const TierLink& link : links) {
      if (s.ok() && DirName(link.target) == file->stray_nvm_namespace) {
        s = Relink(link.path, prefix + BaseName(link.target));
      }
    }
    s = s.ok() && !links.empty() ? SyncDirectory(dir) : s;
  }
  if (s.ok() && owner) {
    s = NvmNamespace(file->stray_nvm_namespace).Remove();
  }
  if (!s.ok()) {
    return s;
  }
  file->stray_nvm_namespace.clear();
  return file->Write(db_dir);
}

IOStatus HeldNamespaces::MoveRemote(const std::string& db_dir,
                                    const RemoteServer& server,
                                    const RemoteServer& to,
                                    const std::string& settings,
                                    ShaleFile* file) {
  NamespaceSurvey survey;
  IOStatus s = Prepare(db_dir, server, file, &survey);
  if (s.ok()) {
    s = CheckMovable(survey, survey.remote, "on a server");
  }
  if (s.ok()) {
    s = RemoteTier::Connect(to, &remote);
  }
  if (!s.ok()) {
    return s;
  }
  file->remote = survey.holding_server->server();
  ServerChange change(survey, remote.get(), /*log=*/nullptr, file);
  change.SetMoving(on_moved);
  s = change.Plan();
  Owner self = survey.self;
  self.generation = ++file->generation;
  if (s.ok()) {
    s = file->Write(db_dir);
  }
  if (s.ok()) {
    s = change.Carry(self, settings);
  }
  if (s.ok()) {
    remote->Close();
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
