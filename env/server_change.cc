#include "shale/env/server_change.h"

#include <algorithm>

#include "file/filename.h"
#include "shale/env/evidence.h"
#include "shale/env/manifest.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A server that is being left has often died.
constexpr std::chrono::seconds kLeaverWait{2};

// Two servers cannot tell a partition from a failure. On one host the DB's LOCK
// keeps writers apart, so only another host needs both.
constexpr char kNewHostRule[] =
    "this DB was last opened on another host, so both of its servers must "
    "answer. If it cannot be open there, delete the mirror_host line of its "
    "SHALE file";

RemoteServer OneOf(const RemoteServer& servers, const std::string& uri) {
  RemoteServer one = servers;
  one.uri = uri;
  one.mirror.clear();
  return one;
}

IOStatus ConnectToLeaver(RemoteServer server, const RemoteTier& like,
                         std::shared_ptr<remote::Client>* client) {
  server.timeout = like.server().timeout;
  server.awaited = true;
  const remote::Haste haste(kLeaverWait);
  return remote::Client::Connect(ClientOptionsFor(server), client);
}

bool IsOneOf(const remote::Client& client, const RemoteTier& tier) {
  const auto clients = tier.clients();
  const uint64_t run = client.server_run();
  return run != 0 &&
         std::any_of(clients.begin(), clients.end(),
                     [&](const auto& own) { return own->server_run() == run; });
}

}  // namespace

void ServerChange::SetMoving(std::function<void(uint64_t bytes)> on_copied) {
  moving_ = true;
  on_copied_ = std::move(on_copied);
}

IOStatus ServerChange::Plan() {
  const RemoteServer& wanted = to_->server();
  const RemoteServer named = file_->remote;
  const Owner& self = survey_.self;
  const Owner& recorded = survey_.remote.recorded;
  fresh_ = file_->remote_id.empty();
  new_host_ = !file_->mirror_host.empty() &&
              (file_->mirror_host != self.host || recorded.host != self.host);
  // An open that is refused must not raise its generation.
  for (const auto& client : to_->clients()) {
    remote::NamespaceInfo info;
    if (const IOStatus s =
            new_host_ ? client->GetNamespaceInfo(file_->remote_id, &info)
                      : IOStatus::OK();
        !s.ok() && !s.IsNotFound()) {
      return IOStatus::IOError(kNewHostRule, s.ToString());
    }
  }
  clears_leavers_ = moving_ || !named.mirror.empty() ||
                    !wanted.mirror.empty() || !file_->stray_servers.empty();
  // A server at a new address has the generation that the DB left it with.
  if (!fresh_ && (clears_leavers_ || recorded.generation != self.generation)) {
    for (const std::string& uri : named.Uris()) {
      if (!wanted.Has(uri)) {
        leavers_.push_back({OneOf(named, uri), /*named=*/true});
      }
    }
  }
  for (const RemoteServer& stray : std::exchange(file_->stray_servers, {})) {
    if (!wanted.Has(stray.uri) && !named.Has(stray.uri)) {
      leavers_.push_back({stray, /*named=*/false});
      file_->stray_servers.push_back(stray);
    }
  }
  for (Leaver& leaver : leavers_) {
    if (IOStatus s = Meet(&leaver); !s.ok()) {
      return s;
    }
  }
  if (leavers_.empty()) {
    file_->remote = wanted;
    file_->remote_id = fresh_ ? NewNamespaceId() : file_->remote_id;
  }
  if (leavers_.empty() && !new_host_) {
    file_->mirror_host = wanted.mirror.empty() ? "" : self.host;
  }
  for (const std::string& uri : wanted.Uris()) {
    if (!file_->remote.Has(uri)) {
      file_->stray_servers.push_back(OneOf(wanted, uri));
    }
  }
  return IOStatus::OK();
}

IOStatus ServerChange::Meet(Leaver* leaver) const {
  const std::string space =
      "the namespace " + file_->remote_id + " on " + leaver->server.uri;
  std::shared_ptr<remote::Client> client;
  remote::NamespaceInfo info;
  IOStatus s = ConnectToLeaver(leaver->server, *to_, &client);
  if (s.ok()) {
    s = OnceLeaseIsFree([&] {
      const IOStatus found = client->GetNamespaceInfo(file_->remote_id, &info);
      return found.ok() && info.has_writer
                 ? IOStatus::Busy(space + " is in use by " + info.host + ":" +
                                  info.path)
                 : found;
    });
  }
  if (s.ok() && info.generation > survey_.self.generation) {
    return IOStatus::InvalidArgument(
        survey_.self.db_path + " is an outdated copy: " + space +
        " went on with the DB at " + info.host + ":" + info.path);
  }
  if (s.ok() && !IsOneOf(*client, *to_)) {
    leaver->client = std::move(client);
  }
  if (s.ok() || s.IsNotFound() || s.IsBusy()) {
    return s.IsBusy() ? s : IOStatus::OK();
  }
  leaver->reached = s;
  return leaver->named && new_host_
             ? IOStatus::IOError(kNewHostRule, s.ToString())
             : IOStatus::OK();
}

IOStatus ServerChange::Carry(const Owner& self, std::string settings) {
  const size_t links = fresh_ ? 0 : survey_.remote.links.size();
  ClaimTerms terms;
  terms.creates = links == 0 || survey_.holding_server.get() != to_;
  terms.needs_both = new_host_ || moving_;
  IOStatus s = to_->Claim(file_->remote_id, self, links, terms);
  if (!s.ok()) {
    return new_host_ && s.GetRetryable()
               ? IOStatus::IOError(kNewHostRule, s.ToString())
               : s;
  }
  if (leavers_.empty() && !new_host_ && !moving_) {
    return s;
  }
  s = TakeFiles();
  if (!s.ok()) {
    return s;
  }
  file_->settings = std::move(settings);
  file_->remote = to_->server();
  file_->mirror_host = to_->mirror() == nullptr ? "" : self.host;
  file_->stray_servers.clear();
  for (Leaver& leaver : leavers_) {
    if (leaver.named && !clears_leavers_) {
      leaver.client.reset();
    }
    if (leaver.client != nullptr) {
      file_->stray_servers.push_back(leaver.server);
    }
  }
  s = file_->Write(self.db_path);
  // Until a new server has filled, the old one has the only second copy.
  const remote::MirrorStats copies = to_->mirror() != nullptr && !moving_
                                         ? to_->mirror()->GetStats()
                                         : remote::MirrorStats{2};
  const bool filled = copies.servers == 2 && copies.lag_files == 0;
  return s.ok() && filled && !file_->stray_servers.empty() ? RemoveStrays() : s;
}

IOStatus ServerChange::TakeFiles() const {
  std::vector<remote::FileInfo> files;
  IOStatus s = to_->space().ListFiles(&files);
  std::set<std::string> held;
  for (const remote::FileInfo& file : files) {
    held.insert(file.name);
  }
  for (const Leaver& leaver : leavers_) {
    if (s.ok() && leaver.client != nullptr) {
      s = CopyFrom(leaver, &held);
    }
  }
  for (const Leaver& leaver : leavers_) {
    if (s.ok() && !leaver.reached.ok()) {
      s = leaver.named ? CheckNotNeeded(leaver, held) : s;
      Warn(log_,
           "Shale: %s is away, and may keep the namespace %s; `shale gc` can "
           "delete it there",
           leaver.server.uri.c_str(), file_->remote_id.c_str());
    }
  }
  if (s.ok() && moving_ && to_->mirror() != nullptr) {
    s = to_->mirror()->AwaitCopies();
  }
  return s.ok() && !leavers_.empty() && !files.empty() ? to_->SyncNames() : s;
}

IOStatus ServerChange::CopyFrom(const Leaver& leaver,
                                std::set<std::string>* held) const {
  std::set<std::string> linked;
  for (const TierLink& link : survey_.remote.links) {
    linked.insert(BaseName(link.target));
  }
  const bool takes_unlinked =
      Evidence::Gather(file_->LinkDirs(survey_.self.db_path)).TablesMayBeLive();
  std::shared_ptr<remote::Namespace> space;
  std::vector<remote::FileInfo> files;
  IOStatus s = leaver.client->OpenReadOnly(file_->remote_id, &space);
  if (s.ok()) {
    s = space->ListFiles(&files);
  }
  for (const remote::FileInfo& file : files) {
    if (s.ok() && !remote::IsPartName(file.name) &&
        (takes_unlinked || linked.count(file.name) > 0) &&
        held->insert(file.name).second) {
      s = to_->CopyIn(*space, file.name);
      if (s.ok() && on_copied_) {
        on_copied_(file.size);
      }
    }
  }
  return s;
}

IOStatus ServerChange::CheckNotNeeded(const Leaver& leaver,
                                      const std::set<std::string>& held) const {
  Manifest manifest;
  const bool readable = manifest.Read(survey_.self.db_path).ok();
  // A crash can leave a link to a table that was never finished.
  const auto is_live = [&](const TierLink& link) {
    return !readable || manifest.HasTable(TableFileNameToNumber(link.path));
  };
  const std::string cure =
      "; bring it back or, if it is lost, start an empty server at that "
      "address and see `shale salvage`";
  for (const TierLink& link : survey_.remote.links) {
    if (held.count(BaseName(link.target)) == 0 && is_live(link)) {
      return IOStatus::IOError(
          link.path + " may be only on " + leaver.server.uri + cure,
          leaver.reached.ToString());
    }
  }
  const Evidence evidence =
      Evidence::Gather(file_->LinkDirs(survey_.self.db_path));
  return evidence.TablesMayBeLive() && !evidence.bare_dirs.empty()
             ? IOStatus::IOError("tables may be only on " + leaver.server.uri +
                                 ", which is away, and " + evidence.Explain())
             : IOStatus::OK();
}

// One that stays is tried again by the next open or move.
IOStatus ServerChange::RemoveStrays() {
  IOStatus failure;
  file_->stray_servers.clear();
  for (const Leaver& leaver : leavers_) {
    const IOStatus s = leaver.client != nullptr
                           ? leaver.client->DeleteNamespace(file_->remote_id)
                           : IOStatus::OK();
    if (!s.ok() && !s.IsNotFound()) {
      file_->stray_servers.push_back(leaver.server);
      failure = s;
    }
  }
  const IOStatus s = file_->Write(survey_.self.db_path);
  return s.ok() && moving_ ? failure : s;
}

void RemoveStrayServers(const RemoteTier& holder, const ShaleFile& file) {
  for (const RemoteServer& stray : file.stray_servers) {
    std::shared_ptr<remote::Client> client;
    if (ConnectToLeaver(stray, holder, &client).ok() &&
        !IsOneOf(*client, holder)) {
      client->DeleteNamespace(file.remote_id).PermitUncheckedError();
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
