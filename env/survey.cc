#include "shale/env/survey.h"

namespace ROCKSDB_NAMESPACE::shale {

IOStatus Survey::Take(const std::string& db_dir, const ShaleFile& file,
                      const RemoteServer& wanted) {
  *this = Survey();
  nvm.place = nvm.description = file.nvm_namespace;
  remote_id = file.remote_id;
  remote.place = RemoteTier::PlaceOf(remote_id);
  remote.description = "the namespace " + remote_id + " on " + file.remote.uri;
  std::vector<TierLink> links;
  IOStatus s = DescribeOwner(db_dir, file.generation, &self);
  if (s.ok()) {
    s = FindTierLinks(file.LinkDirs(db_dir), &links);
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
  s = RemoteTier::Connect(file.remote, &last);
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

IOStatus Survey::Verdict() const {
  IOStatus s = CheckUsable(self, nvm);
  return s.ok() ? CheckUsable(self, remote) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
