#include "shale/env/remote_tier.h"

#include <unistd.h>

#include <map>
#include <thread>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr char kScheme[] = "remote:";

// A server that has just started keeps each lease a while for its last holder,
// and takes a moment to notice one that has died.
constexpr std::chrono::seconds kLeaseWait{4};
constexpr std::chrono::milliseconds kLeasePoll{50};

struct OpenNamespaces {
  std::mutex mutex;
  std::multimap<std::string, std::weak_ptr<RemoteTier>> by_place;
};

OpenNamespaces& Published() {
  static auto* const namespaces = new OpenNamespaces;
  return *namespaces;
}

// The latest to be opened that is still in use.
std::shared_ptr<RemoteTier> FindPublished(const std::string& place) {
  std::shared_ptr<RemoteTier> found;
  const std::lock_guard lock(Published().mutex);
  auto [begin, it] = Published().by_place.equal_range(place);
  while (it != begin && found == nullptr) {
    found = (--it)->second.lock();
  }
  return found;
}

}  // namespace

IOStatus OnceLeaseIsFree(const std::function<IOStatus()>& call) {
  const auto deadline = std::chrono::steady_clock::now() + kLeaseWait;
  IOStatus s = call();
  while (s.IsBusy() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kLeasePoll);
    s = call();
  }
  return s;
}

remote::ClientOptions ClientOptionsFor(const RemoteServer& server) {
  remote::ClientOptions options;
  options.uri = server.uri;
  options.secret_file = server.secret_file;
  options.timeout = server.timeout.value_or(options.timeout);
  options.awaits_server = server.awaited;
  return options;
}

bool RemoteTier::Holds(const std::string& target) {
  return Slice(target).starts_with(kScheme);
}

std::string RemoteTier::PlaceOf(const std::string& id) {
  return kScheme + ("/shale-" + id);
}

IOStatus RemoteTier::Connect(const RemoteServer& server,
                             std::shared_ptr<RemoteTier>* tier) {
  const remote::ClientOptions options = ClientOptionsFor(server);
  std::shared_ptr<RemoteTier> fresh(new RemoteTier(server));
  IOStatus s =
      server.mirror.empty()
          ? remote::Client::Connect(options, &fresh->client_)
          : remote::Mirror::Connect(options, server.mirror, &fresh->mirror_);
  if (s.ok()) {
    *tier = std::move(fresh);
  }
  // A missing secret file must not pass for a missing SST.
  return s.IsPathNotFound() || s.IsNotFound() ? IOStatus::IOError(s.getState())
                                              : s;
}

IOStatus RemoteTier::Follow(const TierLink& link,
                            std::shared_ptr<RemoteTier>* tier) {
  const std::string place = DirName(link.target);
  *tier = FindPublished(place);
  if (*tier != nullptr) {
    return IOStatus::OK();
  }
  ShaleFile file;
  IOStatus s = file.Read(DirName(link.path));
  if (s.IsPathNotFound() || (s.ok() && PlaceOf(file.remote_id) != place)) {
    return IOStatus::IOError(link.path +
                             " is on a shale-server that no SHALE file beside "
                             "it names; read it through its DB");
  }
  if (s.ok()) {
    s = Connect(file.remote, tier);
  }
  return s.ok() ? (*tier)->OpenForReading(file.remote_id, 0) : s;
}

std::vector<std::shared_ptr<remote::Client>> RemoteTier::clients() const {
  return mirror_ != nullptr
             ? std::vector{mirror_->client(0), mirror_->client(1)}
             : std::vector{client_};
}

remote::FileSource& RemoteTier::space() const {
  return mirror_ != nullptr ? static_cast<remote::FileSource&>(*mirror_)
                            : *space_;
}

remote::ClientStats RemoteTier::stats() const {
  return mirror_ != nullptr ? mirror_->GetClientStats() : client_->GetStats();
}

IOStatus RemoteTier::ReadOwner(const std::string& id, Owner* owner,
                               bool* has_writer) {
  remote::NamespaceInfo info;
  IOStatus s = mirror_ != nullptr ? mirror_->GetNamespaceInfo(id, &info)
                                  : client_->GetNamespaceInfo(id, &info);
  owner->host = info.host;
  owner->db_path = info.path;
  owner->generation = info.generation;
  owner->last_open = info.last_open;
  *has_writer = info.has_writer;
  return s.IsNotFound() ? IOStatus::PathNotFound() : s;
}

IOStatus RemoteTier::Remove(const std::string& id, bool needs_both) {
  return OnceLeaseIsFree([&] {
    return mirror_ != nullptr ? mirror_->DeleteNamespace(id, needs_both)
                              : client_->DeleteNamespace(id);
  });
}

IOStatus RemoteTier::OpenForReading(const std::string& id, size_t files) {
  IOStatus s;
  if (mirror_ != nullptr) {
    mirror_->OpenReadOnly(id);
  } else {
    s = client_->OpenReadOnly(id, &space_);
  }
  if (s.ok()) {
    Publish(id, files);
  }
  return s.IsNotFound() ? IOStatus::IOError(server_.uri, s.getState()) : s;
}

IOStatus RemoteTier::Claim(const std::string& id, const Owner& owner,
                           size_t files, ClaimTerms terms) {
  generation_ = owner.generation;
  const remote::WriterOptions options = {owner.host, owner.db_path, generation_,
                                         terms.creates};
  IOStatus s = OnceLeaseIsFree([&] {
    return mirror_ != nullptr
               ? mirror_->OpenWriter(id, options, terms.needs_both)
               : client_->OpenWriter(id, options, &space_);
  });
  if (s.ok()) {
    Publish(id, files);
  }
  return s;
}

void RemoteTier::Publish(const std::string& id, size_t files) {
  place_ = PlaceOf(id);
  files_ = files;
  const std::lock_guard lock(Published().mutex);
  auto& by_place = Published().by_place;
  for (auto it = by_place.begin(); it != by_place.end();) {
    it = it->second.expired() ? by_place.erase(it) : std::next(it);
  }
  by_place.emplace(place_, weak_from_this());
}

void RemoteTier::Close() {
  if (mirror_ != nullptr) {
    mirror_->Close();
    return;
  }
  Delete({});
  space_->Close().PermitUncheckedError();
}

bool RemoteTier::Owns(const std::string& target) const {
  return DirName(target) == place_;
}

IOStatus RemoteTier::NewFile(const std::string& name,
                             std::unique_ptr<FSWritableFile>* file) {
  return mirror_ != nullptr ? mirror_->NewWritableFile(name, file)
                            : space_->NewWritableFile(name, file);
}

IOStatus RemoteTier::CopyIn(remote::FileSource& from, const std::string& name) {
  return mirror_ != nullptr ? remote::CopyFile(from, name, *mirror_)
                            : remote::CopyFile(from, name, *space_);
}

// A server syncs all of a namespace's names when it creates a file there.
IOStatus RemoteTier::SyncNames() {
  const std::string name = std::to_string(generation_) + "-sync";
  std::unique_ptr<FSWritableFile> file;
  IOStatus s = NewFile(name, &file);
  file.reset();
  Delete({name});
  return s;
}

IOStatus RemoteTier::NewTable(const std::string& path,
                              std::unique_ptr<FSWritableFile>* file) {
  const std::string name = std::to_string(generation_) + "-" + BaseName(path);
  IOStatus s = NewFile(name, file);
  if (!s.ok()) {
    return s;
  }
  if (symlink((place_ + "/" + name).c_str(), path.c_str()) != 0) {
    s = ErrnoStatus("linking", path);
    file->reset();
    Delete({name});
    return s;
  }
  ++files_;
  return s;
}

void RemoteTier::Release(const std::string& target) {
  --files_;
  Delete({BaseName(target)});
}

void RemoteTier::RemoveAllBut(const std::set<std::string>& names) {
  if (mirror_ != nullptr) {
    mirror_->DeleteAllBut(names);
    return;
  }
  std::vector<remote::FileInfo> files;
  space_->ListFiles(&files).PermitUncheckedError();
  std::vector<std::string> orphans;
  for (const remote::FileInfo& file : files) {
    if (names.count(file.name) == 0) {
      orphans.push_back(file.name);
    }
  }
  Delete(std::move(orphans));
}

// What is still there at Close is an orphan for the next writable open.
void RemoteTier::Delete(std::vector<std::string> names) {
  if (mirror_ != nullptr) {
    for (const std::string& name : names) {
      mirror_->DeleteFile(name);
    }
    return;
  }
  std::unique_lock lock(mutex_);
  names.insert(names.end(), undeleted_.begin(), undeleted_.end());
  undeleted_.clear();
  lock.unlock();
  for (; !names.empty() && client_->connected(); names.pop_back()) {
    const IOStatus s = space_->DeleteFile(names.back());
    if (!s.ok() && !s.IsPathNotFound()) {
      break;
    }
  }
  lock.lock();
  undeleted_.insert(undeleted_.end(), names.begin(), names.end());
}

}  // namespace ROCKSDB_NAMESPACE::shale
