// One DB's namespace on a shale-server. A file there is a link to
// "remote:/shale-<id>/<name>", which leads nowhere for anyone but Shale: stock
// RocksDB refuses such a DB, and cannot misread it.
//
// Thread-safe once it has been opened for reading or claimed.

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "shale/env/shale_file.h"
#include "shale/env/tier_link.h"
#include "shale/nvm_l0/namespace.h"
#include "shale/remote/client.h"

namespace ROCKSDB_NAMESPACE::shale {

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

  // PathNotFound if there is no such namespace. The server keeps no identity.
  IOStatus ReadOwner(const std::string& id, Owner* owner, bool* has_writer);
  IOStatus Remove(const std::string& id);

  // After either, Follow finds this object while it lives.
  IOStatus OpenForReading(const std::string& id, size_t files);
  IOStatus Claim(const std::string& id, const Owner& owner, size_t files);
  void Close();

  remote::Namespace& space() const { return *space_; }
  bool Owns(const std::string& target) const;

  // For the writer. NewTable links `path` to the new file.
  IOStatus NewTable(const std::string& path,
                    std::unique_ptr<FSWritableFile>* file);
  void Release(const std::string& target);
  void RemoveAllBut(const std::set<std::string>& names);
  // Does not wait for a server that is known to be away.
  void Delete(std::vector<std::string> names);

  uint64_t files() const { return files_; }
  remote::ClientStats stats() const { return client_->GetStats(); }

 private:
  RemoteTier(RemoteServer server, std::shared_ptr<remote::Client> client)
      : server_(std::move(server)), client_(std::move(client)) {}

  void Publish(const std::string& id, size_t files);

  const RemoteServer server_;
  const std::shared_ptr<remote::Client> client_;
  std::shared_ptr<remote::Namespace> space_;
  std::string place_;
  uint64_t generation_ = 0;
  std::atomic<uint64_t> files_{0};

  // Files whose deletion met an outage. The next Delete takes them along.
  std::mutex mutex_;
  std::vector<std::string> undeleted_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
