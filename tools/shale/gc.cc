#include "shale/tools/shale/gc.h"

#include <algorithm>
#include <filesystem>

#include "shale/env/disposable.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

using State = NamespaceStatus::State;

constexpr std::string_view kPrefix = NvmNamespace::kPrefix;

// Whether the DB has gone on without this server, and all of its own say so. A
// URI could not tell, since a server has many.
bool IsLeftBehind(const NamespaceStatus& space, const ShaleFile& file,
                  const remote::Client* client) {
  std::shared_ptr<RemoteTier> own;
  if (client == nullptr || space.owner.generation >= file.generation ||
      !RemoteTier::Connect(file.remote, &own).ok()) {
    return false;
  }
  const auto servers = own->clients();
  return std::all_of(servers.begin(), servers.end(), [&](const auto& server) {
    remote::NamespaceInfo info;
    return server->connected() &&
           server->GetNamespaceInfo(space.id, &info).ok() &&
           info.generation > space.owner.generation &&
           server->server_run() != client->server_run();
  });
}

State StateOf(const NamespaceStatus& space,
              const remote::Client* client = nullptr) {
  ShaleFile file;
  const IOStatus s = file.Read(space.owner.db_path);
  const bool on_server =
      file.remote_id == space.id && !IsLeftBehind(space, file, client);
  if (s.ok() && (on_server || EndsWith(file.nvm_namespace, "-" + space.id) ||
                 EndsWith(file.stray_nvm_namespace, "-" + space.id))) {
    return State::kClosed;
  }
  std::string host;
  Env::Default()->GetHostNameString(&host).PermitUncheckedError();
  return host == space.owner.host && (s.ok() || s.IsPathNotFound())
             ? State::kAbandoned
             : State::kElsewhere;
}

Status ListNvm(const std::string& dir, std::vector<NamespaceStatus>* spaces) {
  std::vector<std::string> names;
  Status s = ListDirectory(dir, &names);
  const std::string prefix = dir + "/";
  for (const std::string& name : names) {
    const NvmNamespace nvm(prefix + name);
    if (!NvmNamespace::Holds(nvm.path() + "/OWNER")) {
      continue;
    }
    NamespaceStatus& space = spaces->emplace_back();
    space.id = name.substr(kPrefix.size());
    std::error_code error;
    for (const auto& file :
         std::filesystem::directory_iterator(nvm.path(), error)) {
      const uint64_t bytes = file.file_size(error);
      if (!error && file.path().has_extension()) {
        space.amount.Add(bytes);
      }
    }
    // An open that was killed as it began leaves no owner, and no file either.
    const IOStatus owned = nvm.ReadOwner(&space.owner);
    const bool unused = owned.IsPathNotFound() && space.amount.bytes == 0;
    space.state = nvm.HasWriter() ? State::kOpen
                  : owned.ok()    ? StateOf(space)
                  : unused        ? State::kAbandoned
                                  : State::kElsewhere;
  }
  return s;
}

Status ListRemote(remote::Client* client,
                  std::vector<NamespaceStatus>* spaces) {
  std::vector<remote::NamespaceInfo> infos;
  Status s = client->ListNamespaces(&infos);
  for (const remote::NamespaceInfo& info : infos) {
    NamespaceStatus& space = spaces->emplace_back();
    space.id = info.id;
    space.owner = {info.host, info.path, "", info.generation, info.last_open};
    space.amount = {info.files, info.bytes};
    space.state = info.has_writer ? State::kOpen : StateOf(space, client);
  }
  return s;
}

Status DeleteFromNvm(const std::string& dir, const std::string& id) {
  NvmNamespace nvm(dir + "/" + std::string(kPrefix) + id);
  const IOStatus s = nvm.Lock();
  return s.ok() ? nvm.Remove() : s;
}

// A namespace may be named by its id, or by its directory's name or path.
Status Choose(const std::string& name, std::vector<NamespaceStatus>* spaces,
              std::vector<NamespaceStatus*>* chosen) {
  std::string id = BaseName(name.substr(0, name.find_last_not_of('/') + 1));
  id.erase(0, StartsWith(id, std::string(kPrefix)) ? kPrefix.size() : 0);
  const auto it =
      std::find_if(spaces->begin(), spaces->end(),
                   [&](const auto& space) { return space.id == id; });
  if (it == spaces->end()) {
    return Status::InvalidArgument("there is no namespace " + name);
  }
  if (it->state == State::kOpen) {
    return Status::Busy(id + " is in use by " + it->owner.db_path);
  }
  if (it->state == State::kClosed) {
    return Status::InvalidArgument(id + " holds the files of the DB at " +
                                   it->owner.db_path +
                                   "; drain or remove that DB first");
  }
  if (std::count(chosen->begin(), chosen->end(), &*it) == 0) {
    chosen->push_back(&*it);
  }
  return Status::OK();
}

}  // namespace

const char* StateName(NamespaceStatus::State state) {
  constexpr const char* kNames[] = {"open", "closed", "elsewhere", "abandoned",
                                    "deleted"};
  return kNames[static_cast<size_t>(state)];
}

Status CollectGarbage(const std::string& place, const std::string& secret_file,
                      const std::vector<std::string>& ids, bool disposable,
                      std::vector<NamespaceStatus>* namespaces) {
  std::shared_ptr<remote::Client> client;
  Status s;
  if (place.find("://") != std::string::npos) {
    remote::ClientOptions options;
    options.uri = place;
    options.secret_file = secret_file;
    s = remote::Client::Connect(options, &client);
  }
  if (s.ok()) {
    s = client != nullptr ? ListRemote(client.get(), namespaces)
                          : ListNvm(place, namespaces);
  }
  std::sort(namespaces->begin(), namespaces->end(),
            [](const auto& a, const auto& b) {
              return std::tie(a.owner.db_path, a.id) <
                     std::tie(b.owner.db_path, b.id);
            });
  std::vector<NamespaceStatus*> chosen;
  for (size_t i = 0; s.ok() && i < ids.size(); ++i) {
    s = Choose(ids[i], namespaces, &chosen);
  }
  for (size_t i = 0; s.ok() && i < chosen.size(); ++i) {
    s = client != nullptr ? client->DeleteNamespace(chosen[i]->id)
                          : DeleteFromNvm(place, chosen[i]->id);
    chosen[i]->state = s.ok() ? State::kDeleted : chosen[i]->state;
  }
  Reclaimer reclaimer;
  if (s.ok() && disposable) {
    s = client != nullptr ? reclaimer.SweepServer(place, client.get())
                          : reclaimer.SweepNvm(Canonical(place));
  }
  const std::vector<std::string>& reclaimed = reclaimer.reclaimed();
  for (NamespaceStatus& space : *namespaces) {
    if (std::count(reclaimed.begin(), reclaimed.end(), space.id) > 0) {
      space.state = State::kDeleted;
    }
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
