// The server's end of one client: its connections and open files. Thread-safe.
//
// Each connection's thread shares ownership, and destroys its stream before it
// lets go. So by the destructor an rdma client can no longer read the pool.

#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>

#include "shale/remote/server/context.h"
#include "shale/remote/server/upload.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// Owns one hold on a blob, and whatever else a session does with it.
class Handle {
 public:
  Handle(Context* context, std::shared_ptr<Blob> held);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  const std::shared_ptr<Blob>& blob() const { return blob_; }
  // For the session's polls only.
  void Watch(Subscriber* subscriber, uint64_t number);

  std::unique_ptr<Upload> upload;  // Set, if at all, before it is shared.

 private:
  Context* const context_;
  const std::shared_ptr<Blob> blob_;
  Subscriber* subscriber_ = nullptr;
  uint64_t number_ = 0;
};

class Session {
 public:
  Session(Context* context, uint64_t id, uint64_t serial, PoolAccess access);
  ~Session();

  uint64_t id() const { return id_; }
  PoolAccess access() const { return access_; }
  CallerPtr caller() const { return caller_; }
  BufferPool::Account* buffers() { return &buffers_; }

  IOStatus AddStream(Stream* stream);
  void RemoveStream(Stream* stream);
  // Frees its leases and shuts its streams down.
  void End();

  // Replaces any handle of that number.
  IOStatus AddHandle(uint64_t number, std::shared_ptr<Handle> handle);
  std::shared_ptr<Handle> FindHandle(uint64_t number);
  void RemoveHandle(uint64_t number);
  // Falls back on a new handle, for a file opened in an earlier session.
  IOStatus FindOrReopen(const FileRef& file, std::shared_ptr<Handle>* handle);

  // For the first connection only.
  void Poll(const PollRequest& request, PollReply* reply);

 private:
  Context* const context_;
  const uint64_t id_;
  const PoolAccess access_;
  const std::shared_ptr<Caller> caller_;
  Subscriber subscriber_;
  BufferPool::Account buffers_;

  // Both are leaves: no other lock is taken under them.
  std::mutex streams_mutex_;
  std::set<Stream*> streams_;
  std::mutex handles_mutex_;
  std::unordered_map<uint64_t, std::shared_ptr<Handle>> handles_;
};

// Finds sessions for the connections that join them. Thread-safe.
class SessionTable {
 public:
  explicit SessionTable(Context* context) : context_(context) {}

  IOStatus Create(PoolAccess access, std::shared_ptr<Session>* session);
  IOStatus Find(uint64_t id, std::shared_ptr<Session>* session);
  void Remove(uint64_t id);

 private:
  Context* const context_;
  std::atomic<uint64_t> last_serial_{0};
  std::mutex mutex_;
  std::unordered_map<uint64_t, std::weak_ptr<Session>> sessions_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
