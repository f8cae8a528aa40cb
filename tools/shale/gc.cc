#include "shale/tools/shale/gc.h"

#include <algorithm>
#include <filesystem>

#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

using State = NamespaceStatus::State;

constexpr std::string_view kPrefix = NvmNamespace::kPrefix;

State StateOf(const NamespaceStatus& space) {
  ShaleFile file;
  const IOStatus s = file.Read(space.owner.db_path);
  if (s.ok() && (file.remote_id == space.id ||
                 EndsWith(file.nvm_namespace, "-" + space.id))) {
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
    space.state = info.has_writer ? State::kOpen : StateOf(space);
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
                      const std::vector<std::string>& ids,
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
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
