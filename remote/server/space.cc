// The names and blobs of a Space.

#include "shale/remote/server/space.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr std::string_view kLinkPrefix = "../data/";

}  // namespace

IOStatus Space::LoadFiles() {
  if (!Exists(dir_ + "/data") || !Exists(dir_ + "/files")) {
    return IOStatus::Corruption(dir_ + " lacks data/ or files/");
  }
  std::vector<std::string> entries;
  SHALE_REMOTE_TRY(ListIfPresent(dir_ + "/data", &entries));
  for (const std::string& entry : entries) {
    if (const std::optional<uint64_t> file_id = ParseFileId(entry)) {
      const std::shared_ptr<Blob> blob = AddBlobLocked(*file_id);
      struct stat status {};
      SHALE_REMOTE_TRY(CheckCall(stat(blob->path.c_str(), &status), "examining",
                                 blob->path));
      blob->size = status.st_size;
      blob->modified = status.st_mtime;
      blob->keep_until = After(options_.file_grace);
    }
  }
  SHALE_REMOTE_TRY(ListIfPresent(dir_ + "/files", &entries));
  for (const std::string& name : entries) {
    const std::string path = NamePath(name);
    std::string target(64, '\0');
    const ssize_t size = readlink(path.c_str(), target.data(), target.size());
    SHALE_REMOTE_TRY(CheckCall(size < 0 ? -1 : 0, "reading the link", path));
    target.resize(size);
    const std::optional<uint64_t> file_id =
        target.rfind(kLinkPrefix, 0) == 0
            ? ParseFileId(target.substr(kLinkPrefix.size()))
            : std::nullopt;
    if (!file_id) {
      return IOStatus::Corruption(path + " does not point into data/");
    }
    if (const auto found = blobs_.find(*file_id); found != blobs_.end()) {
      BindLocked(name, found->second);
    } else {
      dangling_.push_back(path);
    }
  }
  lopsided_ = blobs_.empty() != entries.empty();
  return lopsided_ ? IOStatus::OK() : RemoveDanglingLocked();
}

// A creation or a deletion was cut short.
IOStatus Space::RemoveDanglingLocked() {
  for (; !dangling_.empty(); dangling_.pop_back()) {
    const std::string& path = dangling_.back();
    SHALE_REMOTE_TRY(CheckCall(unlink(path.c_str()), "removing", path));
  }
  return IOStatus::OK();
}

IOStatus Space::Open(const std::string& name, std::shared_ptr<Blob>* blob) {
  SHALE_REMOTE_TRY(ValidateFileName(name));
  const std::lock_guard lock(mutex_);
  SHALE_REMOTE_TRY(CheckReadableLocked());
  *blob = FindLocked(name);
  if (*blob == nullptr) {
    return NoSuchFile(name);
  }
  ++(*blob)->holds;
  return IOStatus::OK();
}

IOStatus Space::Reopen(uint64_t file_id, std::shared_ptr<Blob>* blob) {
  const std::lock_guard lock(mutex_);
  SHALE_REMOTE_TRY(damage_);
  const auto found = blobs_.find(file_id);
  if (found == blobs_.end()) {
    return IOStatus::IOError("an open file of namespace " + id_ +
                             " was deleted while this client was away");
  }
  *blob = found->second;
  ++(*blob)->holds;
  return IOStatus::OK();
}

IOStatus Space::Create(const CreateRequest& request, const CallerPtr& caller,
                       std::shared_ptr<Blob>* blob) {
  if (request.name.empty()) {
    SHALE_REMOTE_TRY(Renew(request.lease.token, caller));
    return Reopen(request.file_id, blob);
  }
  SHALE_REMOTE_TRY(ValidateFileName(request.name));
  const std::lock_guard lock(mutex_);
  SHALE_REMOTE_TRY(CheckLeaseLocked(request.lease.token, caller));
  SHALE_REMOTE_TRY(RemoveDanglingLocked());
  lopsided_ = false;
  // A repeated request finds some or all of its work done.
  const std::shared_ptr<Blob> created = AddBlobLocked(request.file_id);
  const Descriptor fd(
      open(created->path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0640));
  SHALE_REMOTE_TRY(CheckCall(fd.valid() ? 0 : -1, "creating", created->path));
  created->modified = time(nullptr);
  if (FindLocked(request.name) != nullptr) {
    SHALE_REMOTE_TRY(RemoveLinkLocked(request.name));
  }
  SHALE_REMOTE_TRY(AddLinkLocked(request.name, created));
  ++created->holds;
  *blob = created;
  return IOStatus::OK();
}

IOStatus Space::SyncNames() const {
  SHALE_REMOTE_TRY(SyncDirectory(dir_ + "/data", SystemError));
  return SyncDirectory(dir_ + "/files", SystemError);
}

IOStatus Space::List(const std::string& after, FilePage* page) {
  const std::lock_guard lock(mutex_);
  SHALE_REMOTE_TRY(CheckReadableLocked());
  size_t bytes = Encode(*page).size();
  for (auto it = names_.upper_bound(after); it != names_.end(); ++it) {
    const Blob& blob = *it->second;
    FileRecord record{it->first, blob.id, blob.size, blob.modified};
    bytes += Encode(record).size();
    if (bytes > kMaxBodySize) {
      break;
    }
    page->records.push_back(std::move(record));
  }
  return IOStatus::OK();
}

IOStatus Space::Delete(const DeleteRequest& request, const CallerPtr& caller) {
  SHALE_REMOTE_TRY(ValidateFileName(request.name));
  const std::lock_guard lock(mutex_);
  SHALE_REMOTE_TRY(CheckLeaseLocked(request.lease.token, caller));
  if (FindLocked(request.name) == nullptr) {
    return request.repeated ? IOStatus::OK() : NoSuchFile(request.name);
  }
  return RemoveLinkLocked(request.name);
}

IOStatus Space::Rename(const RenameRequest& request, const CallerPtr& caller) {
  SHALE_REMOTE_TRY(ValidateFileName(request.name));
  SHALE_REMOTE_TRY(ValidateFileName(request.new_name));
  // The lock is held across the sync, so that a replaced blob is not removed
  // while a power cut could still bring its name back.
  const std::lock_guard lock(mutex_);
  SHALE_REMOTE_TRY(CheckLeaseLocked(request.lease.token, caller));
  if (const std::shared_ptr<Blob> blob = FindLocked(request.name)) {
    const std::string from = NamePath(request.name);
    const std::string to = NamePath(request.new_name);
    SHALE_REMOTE_TRY(
        CheckCall(rename(from.c_str(), to.c_str()), "renaming", from));
    UnbindLocked(request.name);
    BindLocked(request.new_name, blob);
  } else if (!request.repeated || FindLocked(request.new_name) == nullptr) {
    return NoSuchFile(request.name);
  }
  return SyncDirectory(dir_ + "/files", SystemError);
}

IOStatus Space::Link(const LinkRequest& request, const CallerPtr& caller) {
  SHALE_REMOTE_TRY(ValidateFileName(request.name));
  SHALE_REMOTE_TRY(ValidateFileName(request.new_name));
  const std::lock_guard lock(mutex_);
  SHALE_REMOTE_TRY(CheckLeaseLocked(request.lease.token, caller));
  const std::shared_ptr<Blob> blob = FindLocked(request.name);
  if (blob == nullptr) {
    return NoSuchFile(request.name);
  }
  if (!request.repeated || FindLocked(request.new_name) != blob) {
    SHALE_REMOTE_TRY(AddLinkLocked(request.new_name, blob));
  }
  return SyncDirectory(dir_ + "/files", SystemError);
}

void Space::Collect() {
  std::unique_lock lock(mutex_);
  for (auto it = nameless_.begin();
       damage_.ok() && !lopsided_ && it != nameless_.end();) {
    const std::shared_ptr<Blob> blob = blobs_[*it];
    if (blob->holds > 0 || !Expired(blob->keep_until)) {
      ++it;
      continue;
    }
    {
      // Freeing the blocks is slow, and this defers it until after the unlock.
      const Descriptor last_use(open(blob->path.c_str(), O_PATH | O_CLOEXEC));
      if (unlink(blob->path.c_str()) != 0 && errno != ENOENT) {
        ++it;
        continue;
      }
      blob->removed = true;
      blobs_.erase(blob->id);
      nameless_.erase(it);
      lock.unlock();
      on_removal_(*blob);
    }
    lock.lock();
    it = nameless_.upper_bound(blob->id);
  }
}

IOStatus Space::CheckReadableLocked() const {
  return exists_ ? damage_ : NoSuchNamespace(id_);
}

IOStatus Space::NoSuchFile(const std::string& name) const {
  return IOStatus::PathNotFound("namespace " + id_ + " has no file " + name);
}

std::string Space::NamePath(const std::string& name) const {
  return dir_ + "/files/" + name;
}

IOStatus Space::AddLinkLocked(const std::string& name,
                              const std::shared_ptr<Blob>& blob) {
  const std::string target = std::string(kLinkPrefix) + FormatFileId(blob->id);
  const std::string path = NamePath(name);
  SHALE_REMOTE_TRY(
      CheckCall(symlink(target.c_str(), path.c_str()), "creating", path));
  BindLocked(name, blob);
  return IOStatus::OK();
}

IOStatus Space::RemoveLinkLocked(const std::string& name) {
  const std::string path = NamePath(name);
  SHALE_REMOTE_TRY(CheckCall(unlink(path.c_str()), "removing", path));
  UnbindLocked(name);
  return IOStatus::OK();
}

void Space::BindLocked(const std::string& name,
                       const std::shared_ptr<Blob>& blob) {
  UnbindLocked(name);
  names_[name] = blob;
  ++blob->names;
  nameless_.erase(blob->id);
}

void Space::UnbindLocked(const std::string& name) {
  if (const auto found = names_.find(name); found != names_.end()) {
    if (--found->second->names == 0) {
      nameless_.insert(found->second->id);
    }
    names_.erase(found);
  }
}

std::shared_ptr<Blob> Space::AddBlobLocked(uint64_t file_id) {
  std::shared_ptr<Blob>& blob = blobs_[file_id];
  if (blob == nullptr) {
    blob = std::make_shared<Blob>(file_id,
                                  dir_ + "/data/" + FormatFileId(file_id));
    nameless_.insert(file_id);
  }
  return blob;
}

std::shared_ptr<Blob> Space::FindLocked(const std::string& name) const {
  const auto found = names_.find(name);
  return found != names_.end() ? found->second : nullptr;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
