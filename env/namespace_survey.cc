#include "shale/env/survey.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "shale/env/evidence.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr char kDoWithout[] =
    "; to do without, delete the link_dir lines of the SHALE file";

bool IsTableOrWal(const std::string& name) {
  return EndsWith(name, ".sst") || EndsWith(name, ".log");
}

}  // namespace

IOStatus Survey::Take(const std::string& db_dir, const ShaleFile& file,
                      const RemoteServer& wanted) {
  *this = Survey();
  link_dirs_ = file.LinkDirs(db_dir);
  repairing_ = file.repairing;
  nvm.place = nvm.description = file.nvm_namespace;
  remote_id = file.remote_id;
  remote.place = RemoteTier::PlaceOf(remote_id);
  remote.description = "the namespace " + remote_id + " on " + file.remote.uri;
  std::vector<TierLink> links;
  IOStatus s = DescribeOwner(db_dir, file.generation, &self);
  if (s.ok()) {
    s = FindTierLinks(link_dirs_, &links);
  }
  for (TierLink& link : links) {
    Holding& holding = RemoteTier::Holds(link.target) ? remote : nvm;
    // Another DB may have taken over a directory that this one once used.
    if (DirName(link.target) == holding.place || DirName(link.path) == db_dir) {
      holding.links.push_back(std::move(link));
    }
  }
  if (s.ok() && !nvm.place.empty()) {
    s = NvmNamespace(nvm.place).ReadOwner(&nvm.recorded);
    if (s.ok()) {
      nvm.standing = StandingOf(self, nvm.recorded);
    } else if (s.IsPathNotFound() && !nvm.links.empty() &&
               access(nvm.place.c_str(), F_OK) == 0) {
      // Only OWNER is gone. The files may be anyone's, but they can be copied.
      nvm.standing = Standing::kCopy;
    }
  }
  return s.ok() || s.IsPathNotFound() ? FindRemote(file, wanted) : s;
}

IOStatus Survey::FindRemote(const ShaleFile& file, const RemoteServer& wanted) {
  IOStatus s;
  if (!wanted.uri.empty()) {
    s = RemoteTier::Connect(wanted, &wanted_server);
    if (s.ok() && !remote_id.empty()) {
      s = Ask(wanted_server, file);
    }
  }
  if (!s.ok() || remote_id.empty() || holding_server != nullptr ||
      wanted.uri == file.remote.uri) {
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
  // A server that is neither wanted nor needed may be gone.
  return remote.links.empty() ? IOStatus::OK() : s;
}

IOStatus Survey::Ask(const std::shared_ptr<RemoteTier>& server,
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

IOStatus Survey::TakeAfresh(const std::string& db_dir,
                            const RemoteServer& wanted) {
  ShaleFile file;
  IOStatus s = file.Read(db_dir);
  if (s.IsPathNotFound()) {
    *this = Survey();
    return FindRemote(file, wanted);
  }
  return s.ok() ? Take(Canonical(db_dir), file, wanted) : s;
}

IOStatus Survey::FindOrphans(const Holding& holding,
                             std::vector<std::string>* names) const {
  std::vector<std::string> stored;
  std::vector<remote::FileInfo> files;
  IOStatus s = &holding == &nvm ? ListDirectory(nvm.place, &stored)
                                : holding_server->space().ListFiles(&files);
  for (const remote::FileInfo& file : files) {
    stored.push_back(file.name);
  }
  std::set<std::string> linked;
  for (const TierLink& link : holding.links) {
    linked.insert(BaseName(link.target));
  }
  std::copy_if(stored.begin(), stored.end(), std::back_inserter(*names),
               [&](const std::string& name) {
                 return IsTableOrWal(name) && linked.count(name) == 0;
               });
  return s;
}

IOStatus Survey::CheckOrphans(const Holding& holding, bool trust_bare_dirs,
                              const char* otherwise) const {
  std::vector<std::string> orphans;
  IOStatus s = FindOrphans(holding, &orphans);
  if (!s.ok() || orphans.empty()) {
    return s;
  }
  const Evidence evidence = Evidence::Gather(link_dirs_);
  const auto may_be_live = [&](const std::string& name) {
    return EndsWith(name, ".log")
               ? evidence.WalMayBeLive(holding.place + "/" + name)
               : evidence.TablesMayBeLive();
  };
  if ((trust_bare_dirs || evidence.bare_dirs.empty()) &&
      std::none_of(orphans.begin(), orphans.end(), may_be_live)) {
    return s;
  }
  return IOStatus::InvalidArgument(
      holding.description + " has " + std::to_string(orphans.size()) +
      " files that nothing links to, and " + evidence.Explain() + otherwise);
}

IOStatus Survey::CheckAllLinksFound(const Holding& holding) const {
  return CheckOrphans(holding, /*trust_bare_dirs=*/false,
                      "; if nothing is amiss, first open and flush the DB once "
                      "with its last settings");
}

IOStatus Survey::CheckRepairable(const Holding& holding) const {
  return holding.standing == Standing::kOwner && link_dirs_.size() > 1
             ? CheckOrphans(holding, /*trust_bare_dirs=*/true, kDoWithout)
             : IOStatus::OK();
}

IOStatus Survey::CheckForgettable(const Holding& holding) const {
  const bool named = !(&holding == &nvm ? nvm.place : remote_id).empty();
  if (!named || holding.standing != Standing::kMissing) {
    return IOStatus::OK();
  }
  const Evidence evidence = Evidence::Gather(link_dirs_);
  return evidence.unfound_table && !evidence.bare_dirs.empty()
             ? IOStatus::InvalidArgument(holding.description +
                                         " is not found, and " +
                                         evidence.Explain() + kDoWithout)
             : IOStatus::OK();
}

IOStatus Survey::Verdict() const {
  if (repairing_) {
    return IOStatus::Corruption(
        self.db_path + " has an unfinished repair; run RepairDB again");
  }
  IOStatus s = CheckUsable(self, nvm);
  return s.ok() ? CheckUsable(self, remote) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
