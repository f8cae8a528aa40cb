#include "shale/env/namespace_survey.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "shale/env/evidence.h"
#include "shale/env/media.h"
#include "test_util/sync_point.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr char kDoWithout[] =
    "; to do without, delete the link_dir lines of the SHALE file";

bool IsTableOrWal(const std::string& name) {
  return EndsWith(name, ".sst") || EndsWith(name, ".log");
}

}  // namespace

IOStatus NamespaceSurvey::ReadOwner(const std::string& db_dir,
                                    const ShaleFile& file) {
  *this = NamespaceSurvey();
  link_dirs_ = file.LinkDirs(db_dir);
  repairing_ = file.repairing;
  nvm.place = nvm.description = file.nvm_namespace;
  remote_id = file.remote_id;
  remote.place = RemoteTier::PlaceOf(remote_id);
  remote.description =
      "the namespace " + remote_id + " on " + file.remote.Name();
  IOStatus s = DescribeOwner(db_dir, file.generation, &self);
  if (s.ok() && !nvm.place.empty()) {
    s = NvmNamespace(nvm.place).ReadOwner(&nvm.recorded);
    nvm.standing = s.ok() ? StandingOf(self, nvm.recorded) : Standing::kMissing;
  }
  return s.IsPathNotFound() ? IOStatus::OK() : s;
}

IOStatus NamespaceSurvey::Take(const std::string& db_dir, const ShaleFile& file,
                               const RemoteServer& wanted) {
  TEST_SYNC_POINT("shale::NamespaceSurvey::Take");
  std::vector<TierLink> links;
  IOStatus s = ReadOwner(db_dir, file);
  if (s.ok()) {
    s = FindTierLinks(link_dirs_, &links);
  }
  for (TierLink& link : links) {
    // The namespace that a move has named has every file.
    if (DirName(link.target) == file.stray_nvm_namespace) {
      link.target = nvm.place + "/" + BaseName(link.target);
    }
    NamespaceUse& use = RemoteTier::Holds(link.target) ? remote : nvm;
    // Another DB may have taken over a directory that this one once used.
    if (DirName(link.target) == use.place || DirName(link.path) == db_dir) {
      use.links.push_back(std::move(link));
    }
  }
  // If only OWNER is gone, the files may be anyone's, but they can be copied.
  if (nvm.standing == Standing::kMissing && !nvm.links.empty() &&
      access(nvm.place.c_str(), F_OK) == 0) {
    nvm.standing = Standing::kCopy;
  }
  return s.ok() ? FindRemote(file, wanted) : s;
}

IOStatus NamespaceSurvey::FindRemote(const ShaleFile& file,
                                     const RemoteServer& wanted) {
  // Some files may be only on a server that is left out: the DB has a mirror,
  // or is in the middle of a change of servers.
  const bool record_first =
      (!file.remote.mirror.empty() || !file.stray_servers.empty()) &&
      !wanted.Includes(file.remote);
  IOStatus s;
  if (!wanted.uri.empty()) {
    s = RemoteTier::Connect(wanted, &wanted_server);
    if (s.ok() && !remote_id.empty() && !record_first) {
      s = Ask(wanted_server, file);
    }
  }
  if (!s.ok() || remote_id.empty() || holding_server != nullptr ||
      (wanted_server != nullptr && wanted.Includes(file.remote))) {
    return s;
  }
  std::shared_ptr<RemoteTier> last;
  RemoteServer recorded = file.remote;
  recorded.timeout = wanted.timeout ? wanted.timeout : recorded.timeout;
  recorded.awaited = wanted.awaited && !remote.links.empty();
  s = RemoteTier::Connect(recorded, &last);
  if (s.ok()) {
    s = Ask(last, file);
  }
  if (record_first && holding_server == nullptr && wanted_server != nullptr) {
    IOStatus asked = Ask(wanted_server, file);
    if (!asked.ok() || holding_server != nullptr) {
      return asked;
    }
  }
  // A server that is neither wanted nor needed may be gone.
  return remote.links.empty() ? IOStatus::OK() : s;
}

IOStatus NamespaceSurvey::Ask(const std::shared_ptr<RemoteTier>& server,
                              const ShaleFile& file) {
  IOStatus s =
      server->ReadOwner(remote_id, &remote.recorded, &remote_has_writer);
  if (s.ok()) {
    remote.recorded.identity = file.identity;
    remote.standing = StandingOf(self, remote.recorded);
    holding_server = server;
  }
  return s.IsPathNotFound() ? IOStatus::OK() : s;
}

IOStatus NamespaceSurvey::TakeAfresh(const std::string& db_dir,
                                     const RemoteServer& wanted,
                                     bool unless_owner) {
  ShaleFile file;
  IOStatus s = file.Read(db_dir);
  if (s.IsPathNotFound()) {
    *this = NamespaceSurvey();
    return FindRemote(file, wanted);
  }
  if (s.ok() && unless_owner) {
    s = ReadOwner(Canonical(db_dir), file);
    if (s.ok()) {
      s = FindRemote(file, wanted);
    }
    if ((nvm.place.empty() || nvm.standing == Standing::kOwner) &&
        (remote_id.empty() || remote.standing == Standing::kOwner)) {
      return s;
    }
  }
  return s.ok() ? Take(Canonical(db_dir), file, wanted) : s;
}

IOStatus NamespaceSurvey::FindOrphans(const NamespaceUse& use,
                                      std::vector<std::string>* names) const {
  std::vector<std::string> stored;
  std::vector<remote::FileInfo> files;
  IOStatus s = &use == &nvm ? ListDirectory(nvm.place, &stored)
                            : holding_server->space().ListFiles(&files);
  for (const remote::FileInfo& file : files) {
    stored.push_back(file.name);
  }
  std::set<std::string> linked;
  for (const TierLink& link : use.links) {
    linked.insert(BaseName(link.target));
  }
  std::copy_if(stored.begin(), stored.end(), std::back_inserter(*names),
               [&](const std::string& name) {
                 return IsTableOrWal(name) && linked.count(name) == 0;
               });
  return s;
}

IOStatus NamespaceSurvey::CheckOrphans(const NamespaceUse& use,
                                       bool trust_bare_dirs,
                                       const char* otherwise) const {
  std::vector<std::string> orphans;
  IOStatus s = FindOrphans(use, &orphans);
  if (!s.ok() || orphans.empty()) {
    return s;
  }
  const Evidence evidence = Evidence::Gather(link_dirs_);
  const auto may_be_live = [&](const std::string& name) {
    return EndsWith(name, ".log")
               ? evidence.WalMayBeLive(use.place + "/" + name)
               : evidence.TablesMayBeLive();
  };
  if ((trust_bare_dirs || evidence.bare_dirs.empty()) &&
      std::none_of(orphans.begin(), orphans.end(), may_be_live)) {
    return s;
  }
  return IOStatus::InvalidArgument(
      use.description + " has " + std::to_string(orphans.size()) +
      " files that nothing links to, and " + evidence.Explain() + otherwise);
}

IOStatus NamespaceSurvey::CheckAllLinksFound(const NamespaceUse& use) const {
  return CheckOrphans(use, /*trust_bare_dirs=*/false,
                      "; if nothing is amiss, first open and flush the DB once "
                      "with its last settings");
}

IOStatus NamespaceSurvey::CheckRepairable(const NamespaceUse& use) const {
  return use.standing == Standing::kOwner && link_dirs_.size() > 1
             ? CheckOrphans(use, /*trust_bare_dirs=*/true, kDoWithout)
             : IOStatus::OK();
}

IOStatus NamespaceSurvey::CheckForgettable(const NamespaceUse& use) const {
  const bool named = !(&use == &nvm ? nvm.place : remote_id).empty();
  if (!named || use.standing != Standing::kMissing) {
    return IOStatus::OK();
  }
  const Evidence evidence = Evidence::Gather(link_dirs_);
  return evidence.unfound_table && !evidence.bare_dirs.empty()
             ? IOStatus::InvalidArgument(use.description +
                                         " is not found, and " +
                                         evidence.Explain() + kDoWithout)
             : IOStatus::OK();
}

IOStatus NamespaceSurvey::Verdict() const {
  if (repairing_) {
    return IOStatus::Corruption(
        self.db_path + " has an unfinished repair; run RepairDB again");
  }
  IOStatus s = CheckUsable(self, nvm);
  s = s.ok() ? CheckUsable(self, remote) : s;
  return s.ok() ? CheckMedia(self, nvm) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
