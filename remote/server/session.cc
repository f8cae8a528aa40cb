#include "shale/remote/server/session.h"

#include "shale/remote/auth.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

Handle::Handle(Context* context, std::shared_ptr<Blob> held)
    : context_(context), blob_(std::move(held)) {
  ++context_->metrics.open_files;
}

Handle::~Handle() {
  upload.reset();
  if (subscriber_ != nullptr) {
    context_->cache.Unwatch(subscriber_, number_, blob_.get());
  }
  --blob_->holds;
  --context_->metrics.open_files;
}

void Handle::Watch(Subscriber* subscriber, uint64_t number) {
  subscriber_ = subscriber;
  number_ = number;
  context_->cache.Watch(subscriber, number, blob_);
}

Session::Session(Context* context, uint64_t id, uint64_t serial,
                 PoolAccess access)
    : context_(context),
      id_(id),
      access_(access),
      caller_(std::make_shared<Caller>()) {
  caller_->serial = serial;
  subscriber_.must_acknowledge =
      access == PoolAccess::kMagic &&
      context->options.reuse_guard != ReuseGuard::kUnguarded;
  subscriber_.disconnect = [this] { End(); };
  context_->cache.Subscribe(&subscriber_);
  ++context_->metrics.sessions;
}

Session::~Session() {
  // A client that did not close its files may come back for them.
  for (const auto& [number, handle] : handles_) {
    handle->blob()->keep_until = After(context_->options.file_grace);
  }
  handles_.clear();
  context_->cache.Unsubscribe(&subscriber_);
  --context_->metrics.sessions;
}

IOStatus Session::AddStream(Stream* stream) {
  const std::lock_guard lock(streams_mutex_);
  if (!caller_->connected) {
    return Outage("the session has ended");
  }
  if (streams_.size() >= kMaxConnectionsPerSession) {
    ++context_->metrics.refused_connections_total;
    return Outage("a client may have at most " +
                  std::to_string(kMaxConnectionsPerSession) + " connections");
  }
  streams_.insert(stream);
  return IOStatus::OK();
}

void Session::RemoveStream(Stream* stream) {
  const std::lock_guard lock(streams_mutex_);
  streams_.erase(stream);
}

void Session::End() {
  const std::lock_guard lock(streams_mutex_);
  caller_->connected = false;
  for (Stream* stream : streams_) {
    stream->Shutdown();
  }
}

IOStatus Session::AddHandle(uint64_t number, std::shared_ptr<Handle> handle) {
  std::shared_ptr<Handle> replaced;  // Destroyed outside the lock.
  const std::lock_guard lock(handles_mutex_);
  const size_t limit = context_->options.max_open_files;
  if (handles_.size() >= limit && handles_.count(number) == 0) {
    return IOStatus::Busy("a client may have at most " + std::to_string(limit) +
                          " open files");
  }
  replaced = std::exchange(handles_[number], std::move(handle));
  return IOStatus::OK();
}

std::shared_ptr<Handle> Session::FindHandle(uint64_t number) {
  const std::lock_guard lock(handles_mutex_);
  const auto found = handles_.find(number);
  return found != handles_.end() ? found->second : nullptr;
}

void Session::RemoveHandle(uint64_t number) {
  decltype(handles_)::node_type removed;  // Destroyed outside the lock.
  const std::lock_guard lock(handles_mutex_);
  removed = handles_.extract(number);
}

IOStatus Session::FindOrReopen(const FileRef& file,
                               std::shared_ptr<Handle>* handle) {
  *handle = FindHandle(file.handle);
  if (*handle == nullptr) {
    std::shared_ptr<Space> space;
    std::shared_ptr<Blob> blob;
    SHALE_REMOTE_TRY(
        context_->store.Find(file.space, /*create=*/false, &space));
    SHALE_REMOTE_TRY(space->Reopen(file.file_id, &blob));
    *handle = std::make_shared<Handle>(context_, std::move(blob));
  }
  return IOStatus::OK();
}

void Session::Poll(const PollRequest& request, PollReply* reply) {
  for (const FileRef& file : request.watches) {
    // If the file is gone, its reads will say so.
    std::shared_ptr<Handle> handle;
    if (FindOrReopen(file, &handle).ok() &&
        AddHandle(file.handle, handle).ok() && access_ != PoolAccess::kNone) {
      handle->Watch(&subscriber_, file.handle);
    }
  }
  for (const UnitCountReport& report : request.reports) {
    if (const std::shared_ptr<Handle> handle = FindHandle(report.handle)) {
      context_->cache.CountAccesses(handle->blob(), report.unit,
                                    report.accesses);
    }
  }
  for (const uint64_t number : request.closes) {
    RemoveHandle(number);
  }
  context_->cache.Poll(&subscriber_, request.acknowledged, reply);
}

IOStatus SessionTable::Create(PoolAccess access,
                              std::shared_ptr<Session>* session) {
  uint64_t id = 0;
  SHALE_REMOTE_TRY(NewRandomId(&id));
  *session = std::make_shared<Session>(context_, id, ++last_serial_, access);
  const std::lock_guard lock(mutex_);
  sessions_[id] = *session;
  return IOStatus::OK();
}

IOStatus SessionTable::Find(uint64_t id, std::shared_ptr<Session>* session) {
  const std::lock_guard lock(mutex_);
  const auto found = sessions_.find(id);
  *session = found != sessions_.end() ? found->second.lock() : nullptr;
  return *session != nullptr ? IOStatus::OK() : Outage("the session has ended");
}

void SessionTable::Remove(uint64_t id) {
  const std::lock_guard lock(mutex_);
  sessions_.erase(id);
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
