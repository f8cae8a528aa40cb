// All of a server's namespaces. Thread-safe.

#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "shale/remote/server/metrics.h"
#include "shale/remote/server/space.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

class Store {
 public:
  // Calls `on_removal` for each blob that it removes.
  Store(const ServerOptions& options, ServerMetrics* metrics,
        std::function<void(const Blob&)> on_removal);

  IOStatus Open();

  // With `create`, the namespace may yet have to be brought into existence by
  // Space::Acquire.
  IOStatus Find(const std::string& id, bool create,
                std::shared_ptr<Space>* space);
  void List(const std::string& after, NamespacePage* page);

  // Brings the metrics of capacity up to date.
  void MeasureDisk() const;

  // Removes unwanted blobs and destroyed namespaces. One thread at a time.
  void Collect();

 private:
  std::shared_ptr<Space> NewSpace(const std::string& id);
  // The first namespace whose id is greater, or null. Updates `id`.
  std::shared_ptr<Space> Next(std::string* id);

  const ServerOptions& options_;
  ServerMetrics* const metrics_;
  const std::function<void(const Blob&)> on_removal_;
  Descriptor lock_;

  std::mutex mutex_;  // Never held while calling a Space.
  std::map<std::string, std::shared_ptr<Space>> spaces_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
