// The life of a Space, and who may write to it.

#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "shale/remote/server/space.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

IOStatus NoSuchNamespace(const std::string& id) {
  return IOStatus::NotFound("namespace " + id + " does not exist");
}

Space::Space(const ServerOptions& options, std::string id,
             std::function<void(const Blob&)> on_removal)
    : options_(options),
      id_(std::move(id)),
      dir_(options.dir + "/namespaces/" + id_),
      on_removal_(std::move(on_removal)) {}

IOStatus Space::Load(uint64_t* stored_bytes) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> data;
  if (!Exists(dir_ + "/META") &&
      (Exists(dir_ + "/DESTROYED") ||
       (ListIfPresent(dir_ + "/data", &data).ok() && data.empty()))) {
    // Its destruction or creation was cut short. Retire removes the rest.
    // The marker may not be durable yet, and nothing may go before it is.
    SHALE_REMOTE_TRY(SyncDirectory(dir_, SystemError));
    return RemoveTree(dir_ + "/data");
  }
  exists_ = true;
  IOStatus s = ReadMeta(dir_, &meta_);
  if (s.ok()) {
    s = LoadFiles();
  }
  if (!s.ok()) {
    meta_.token = 0;
    damage_ =
        IOStatus::Corruption("namespace " + id_ + " is damaged", MessageOf(s));
  }
  if (meta_.token != 0) {
    reserved_until_ = After(options_.lease_grace);
  }
  for (const auto& [file_id, blob] : blobs_) {
    *stored_bytes += blob->size;
  }
  return damage_;
}

IOStatus Space::Acquire(const AcquireRequest& request,
                        const CallerPtr& caller) {
  SHALE_REMOTE_TRY(ValidateOwner(request.host, request.path));
  if (request.lease.token == 0) {
    return IOStatus::InvalidArgument("a lease's token must not be 0");
  }
  const std::lock_guard lock(mutex_);
  SHALE_REMOTE_TRY(damage_);
  if (!exists_ && !request.create) {
    return NoSuchNamespace(id_);
  }
  if (retired_ || !caller->connected) {
    return Outage("namespace " + id_ + " must be opened again");
  }
  if (!exists_) {
    SHALE_REMOTE_TRY(RemoveTree(dir_ + "/files"));
    SHALE_REMOTE_TRY(MakeDirectories(dir_ + "/files"));
    SHALE_REMOTE_TRY(MakeDirectories(dir_ + "/data"));
  } else if (meta_.token == request.lease.token) {
    return CheckLeaseLocked(meta_.token, caller);  // A repeated request.
  } else if (HasWriterLocked()) {
    return RefuseForWriterLocked();
  } else if (request.generation <= meta_.generation) {
    return IOStatus::InvalidArgument(
        "generation " + std::to_string(request.generation) +
        " is stale: namespace " + id_ + " is at generation " +
        std::to_string(meta_.generation) + ", opened by " + meta_.host + ":" +
        meta_.path);
  }
  Meta meta{request.generation, static_cast<uint64_t>(time(nullptr)),
            request.lease.token, request.host, request.path};
  if (IOStatus s = WriteMeta(dir_, meta); !s.ok()) {
    // The next start would find it, so its owner must be able to as well.
    exists_ = exists_ || Exists(dir_ + "/META");
    return s;
  }
  unlink((dir_ + "/DESTROYED").c_str());
  meta_ = std::move(meta);
  exists_ = true;
  writer_ = caller;
  return IOStatus::OK();
}

IOStatus Space::Renew(uint64_t token, const CallerPtr& caller) {
  const std::lock_guard lock(mutex_);
  return CheckLeaseLocked(token, caller);
}

IOStatus Space::Release(uint64_t token) {
  const std::lock_guard lock(mutex_);
  if (exists_ && token != 0 && token == meta_.token) {
    meta_.token = 0;
    writer_.reset();
    // If this fails, the next start merely reserves the lease for a moment.
    WriteMeta(dir_, meta_).PermitUncheckedError();
  }
  return IOStatus::OK();
}

IOStatus Space::Destroy(uint64_t token, const CallerPtr& caller) {
  const std::lock_guard lock(mutex_);
  if (!exists_) {
    return NoSuchNamespace(id_);
  }
  SHALE_REMOTE_TRY(token != 0          ? CheckLeaseLocked(token, caller)
                   : HasWriterLocked() ? RefuseForWriterLocked()
                                       : IOStatus::OK());
  // A rename needs no free space.
  const std::string meta = dir_ + "/META";
  const std::string marker = dir_ + "/DESTROYED";
  const int renamed = rename(meta.c_str(), marker.c_str());
  SHALE_REMOTE_TRY(CheckCall(errno == ENOENT ? 0 : renamed, "renaming", meta));
  SHALE_REMOTE_TRY(SyncDirectory(dir_, SystemError));
  exists_ = false;
  damage_ = IOStatus::OK();
  lopsided_ = false;
  dangling_.clear();
  meta_ = Meta();
  writer_.reset();
  while (!names_.empty()) {
    UnbindLocked(names_.begin()->first);
  }
  return IOStatus::OK();
}

bool Space::Retire() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) {
    return false;
  }
  // The marker goes last, or a crash would leave what looks like damage.
  retired_ = !exists_ && blobs_.empty() && RemoveTree(dir_ + "/data").ok() &&
             (!Exists(dir_) || SyncDirectory(dir_, SystemError).ok()) &&
             RemoveTree(dir_).ok();
  return retired_;
}

IOStatus Space::Describe(NamespaceRecord* record) {
  const std::lock_guard lock(mutex_);
  if (!exists_) {
    return NoSuchNamespace(id_);
  }
  *record = {id_,
             meta_.host,
             meta_.path,
             meta_.generation,
             meta_.last_open,
             names_.size(),
             0,
             HasWriterLocked()};
  for (const auto& [file_id, blob] : blobs_) {
    record->bytes += blob->names > 0 ? blob->size.load() : 0;
  }
  return damage_;
}

IOStatus Space::CheckLeaseLocked(uint64_t token, const CallerPtr& caller) {
  SHALE_REMOTE_TRY(damage_);
  if (!exists_) {
    return IOStatus::IOFenced("namespace " + id_ + " was deleted");
  }
  if (token == 0 || token != meta_.token) {
    return IOStatus::IOFenced("this writer no longer holds namespace " + id_ +
                              ", last opened by " + meta_.host + ":" +
                              meta_.path);
  }
  // What a writer sent before it reconnected must not land after its retry.
  if (!caller->connected ||
      (writer_ != nullptr && writer_->serial > caller->serial)) {
    return Outage("the session has ended");
  }
  writer_ = caller;
  return IOStatus::OK();
}

bool Space::HasWriterLocked() const {
  return meta_.token != 0 && (writer_ != nullptr ? writer_->connected.load()
                                                 : !Expired(reserved_until_));
}

IOStatus Space::RefuseForWriterLocked() const {
  const std::string owner = meta_.host + ":" + meta_.path;
  return writer_ != nullptr
             ? IOStatus::Busy("namespace " + id_ + " has a writer, " + owner)
             : Outage("namespace " + id_ + " is kept for its writer, " + owner +
                      ", to reconnect");
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
