// One namespace on the server: its lease, its names and its blobs.
//
// Thread-safe. A change checks the lease and takes effect under one hold of
// mutex_, so nothing from a fenced writer lands after its successor's open.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>

#include "shale/remote/protocol.h"
#include "shale/remote/server/blob.h"
#include "shale/remote/server/layout.h"
#include "shale/remote/server/server.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// A session, as a lease sees it.
struct Caller {
  uint64_t serial = 0;  // Higher for later sessions.
  std::atomic<bool> connected{true};
};
using CallerPtr = std::shared_ptr<const Caller>;

IOStatus NoSuchNamespace(const std::string& id);

class Space {
 public:
  // Calls `on_removal` for each blob that it removes, with no lock held.
  Space(const ServerOptions& options, std::string id,
        std::function<void(const Blob&)> on_removal);

  // Reads what is on disk, before any other call. If that fails, every call but
  // Describe and Destroy reports the damage, and nothing is removed.
  IOStatus Load(uint64_t* stored_bytes);

  // The lease, in space_lease.cc.
  IOStatus Acquire(const AcquireRequest& request, const CallerPtr& caller);
  // Checks the lease, and moves it to the caller's session.
  IOStatus Renew(uint64_t token, const CallerPtr& caller);
  IOStatus Release(uint64_t token);
  IOStatus Destroy(uint64_t token, const CallerPtr& caller);
  // Fills in what it can even when it reports damage.
  IOStatus Describe(NamespaceRecord* record);

  // These three add a hold to the blob that they return.
  IOStatus Open(const std::string& name, std::shared_ptr<Blob>* blob);
  IOStatus Reopen(uint64_t file_id, std::shared_ptr<Blob>* blob);
  IOStatus Create(const CreateRequest& request, const CallerPtr& caller,
                  std::shared_ptr<Blob>* blob);
  // Makes a created file's existence and name durable.
  IOStatus SyncNames() const;

  IOStatus List(const std::string& after, FilePage* page);
  IOStatus Delete(const DeleteRequest& request, const CallerPtr& caller);
  IOStatus Rename(const RenameRequest& request, const CallerPtr& caller);
  IOStatus Link(const LinkRequest& request, const CallerPtr& caller);

  // Removes the blobs that nobody can want any more.
  void Collect();
  // Removes what is left of a destroyed namespace, if that is only directories.
  // After it returns true, the object must be replaced.
  bool Retire();

 private:
  IOStatus LoadFiles();
  IOStatus RemoveDanglingLocked();
  IOStatus CheckReadableLocked() const;
  IOStatus CheckLeaseLocked(uint64_t token, const CallerPtr& caller);
  bool HasWriterLocked() const;
  IOStatus RefuseForWriterLocked() const;
  IOStatus NoSuchFile(const std::string& name) const;

  std::string NamePath(const std::string& name) const;
  IOStatus AddLinkLocked(const std::string& name,
                         const std::shared_ptr<Blob>& blob);
  IOStatus RemoveLinkLocked(const std::string& name);
  // These two change only what is in memory.
  void BindLocked(const std::string& name, const std::shared_ptr<Blob>& blob);
  void UnbindLocked(const std::string& name);
  std::shared_ptr<Blob> AddBlobLocked(uint64_t file_id);
  std::shared_ptr<Blob> FindLocked(const std::string& name) const;

  const ServerOptions& options_;
  const std::string id_;
  const std::string dir_;
  const std::function<void(const Blob&)> on_removal_;

  std::mutex mutex_;
  IOStatus damage_;
  bool exists_ = false;
  bool retired_ = false;
  Meta meta_;
  CallerPtr writer_;
  Deadline reserved_until_;  // For the writer from before the restart.
  std::map<std::string, std::shared_ptr<Blob>> names_;
  std::unordered_map<uint64_t, std::shared_ptr<Blob>> blobs_;
  std::set<uint64_t> nameless_;

  // Data without any name, or names without any data, may be a copy that left
  // the other half out. Both stay until the writer has created a file.
  bool lopsided_ = false;
  std::vector<std::string> dangling_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
