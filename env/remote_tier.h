// One DB's namespace on a shale-server or two. A file there is a link to
// "remote:/shale-<id>/<name>", which leads nowhere for anyone but Shale: stock
// RocksDB refuses such a DB, and cannot misread it.
//
// Thread-safe once it has been opened for reading or claimed.

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "shale/env/shale_file.h"
#include "shale/env/tier_link.h"
#include "shale/nvm_l0/namespace.h"
#include "shale/remote/mirror.h"

namespace ROCKSDB_NAMESPACE::shale {

// Repeats `call` for a few seconds while it says Busy.
IOStatus OnceLeaseIsFree(const std::function<IOStatus()>& call);

// For the first of its servers.
remote::ClientOptions ClientOptionsFor(const RemoteServer& server);

struct ClaimTerms {
  bool creates = false;     // Whether the namespace may be missing.
  bool needs_both = false;  // Whether both servers of a mirror must answer.
};

class RemoteTier : public std::enable_shared_from_this<RemoteTier> {
 public:
  static bool Holds(const std::string& target);

  // What the targets of the namespace `id` start with.
  static std::string PlaceOf(const std::string& id);

  // Opens no namespace yet.
  static IOStatus Connect(const RemoteServer& server,
                          std::shared_ptr<RemoteTier>* tier);

  // The namespace that `link` points into: one that this process has open, or
  // else the one that the SHALE file beside the link names.
  static IOStatus Follow(const TierLink& link,
                         std::shared_ptr<RemoteTier>* tier);

  const RemoteServer& server() const { return server_; }
  // In the order of server().Uris().
  std::vector<std::shared_ptr<remote::Client>> clients() const;
  // Null unless there are two.
  remote::Mirror* mirror() const { return mirror_.get(); }

  // PathNotFound if there is no such namespace. The server keeps no identity.
  IOStatus ReadOwner(const std::string& id, Owner* owner, bool* has_writer);
  IOStatus Remove(const std::string& id, bool needs_both);

  // After either, Follow finds this object while it lives.
  IOStatus OpenForReading(const std::string& id, size_t files);
  IOStatus Claim(const std::string& id, const Owner& owner, size_t files,
                 ClaimTerms terms);
  void Close();

  remote::FileSource& space() const;
  bool Owns(const std::string& target) const;

  // For the writer. NewTable links `path` to the new file.
  IOStatus NewTable(const std::string& path,
                    std::unique_ptr<FSWritableFile>* file);
  void Release(const std::string& target);
  void RemoveAllBut(const std::set<std::string>& names);
  // Does not wait for a server that is known to be away.
  void Delete(std::vector<std::string> names);
  IOStatus CopyIn(remote::FileSource& from, const std::string& name);
  // Makes every file that is listed durable, on every server. One that was
  // killed may list a name that it has not synced.
  IOStatus SyncNames();

  uint64_t files() const { return files_; }
  remote::ClientStats stats() const;

 private:
  explicit RemoteTier(RemoteServer server) : server_(std::move(server)) {}

  IOStatus NewFile(const std::string& name,
                   std::unique_ptr<FSWritableFile>* file);
  void Publish(const std::string& id, size_t files);

  const RemoteServer server_;
  // Either mirror_ is set, or the two after it are.
  std::shared_ptr<remote::Mirror> mirror_;
  std::shared_ptr<remote::Client> client_;
  std::shared_ptr<remote::Namespace> space_;
  std::string place_;
  uint64_t generation_ = 0;
  std::atomic<uint64_t> files_{0};

  // Files whose deletion met an outage. The next Delete takes them along.
  std::mutex mutex_;
  std::vector<std::string> undeleted_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
