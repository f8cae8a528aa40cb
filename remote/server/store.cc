#include "shale/remote/server/store.h"

#include <sys/statvfs.h>

#include <algorithm>

namespace ROCKSDB_NAMESPACE::shale::remote {

Store::Store(const ServerOptions& options, ServerMetrics* metrics,
             std::function<void(const Blob&)> on_removal)
    : options_(options),
      metrics_(metrics),
      on_removal_(std::move(on_removal)) {}

IOStatus Store::Open() {
  SHALE_REMOTE_TRY(OpenServerDirectory(options_.dir, &lock_));
  std::vector<std::string> ids;
  SHALE_REMOTE_TRY(ListIfPresent(options_.dir + "/namespaces", &ids));
  uint64_t stored_bytes = 0;
  for (const std::string& id : ids) {
    if (ValidateNamespaceId(id).ok()) {
      spaces_[id] = NewSpace(id);
      // One namespace's damage must not take the others down.
      if (const IOStatus s = spaces_[id]->Load(&stored_bytes); !s.ok()) {
        options_.log(MessageOf(s));
      }
    }
  }
  metrics_->stored_bytes = stored_bytes;
  return IOStatus::OK();
}

IOStatus Store::Find(const std::string& id, bool create,
                     std::shared_ptr<Space>* space) {
  SHALE_REMOTE_TRY(ValidateNamespaceId(id));
  const std::lock_guard lock(mutex_);
  auto found = spaces_.find(id);
  if (found == spaces_.end()) {
    if (!create) {
      return NoSuchNamespace(id);
    }
    found = spaces_.emplace(id, NewSpace(id)).first;
  }
  *space = found->second;
  return IOStatus::OK();
}

void Store::List(const std::string& after, NamespacePage* page) {
  size_t bytes = Encode(*page).size();
  std::string id = after;
  while (const std::shared_ptr<Space> space = Next(&id)) {
    NamespaceRecord record;
    if (space->Describe(&record).IsNotFound()) {
      continue;
    }
    bytes += Encode(record).size();
    if (bytes > kMaxBodySize) {
      return;
    }
    page->records.push_back(std::move(record));
  }
}

void Store::MeasureDisk() const {
  // A disk that does not answer has no room.
  struct statvfs disk {};
  const uint64_t available =
      fstatvfs(lock_.get(), &disk) == 0 ? disk.f_bavail * disk.f_frsize : 0;
  metrics_->disk_available_bytes = available;
  metrics_->capacity_bytes =
      std::min(options_.disk_limit, metrics_->stored_bytes + available);
}

void Store::Collect() {
  std::string id;
  while (const std::shared_ptr<Space> space = Next(&id)) {
    space->Collect();
    if (space->Retire()) {
      const std::lock_guard lock(mutex_);
      spaces_.erase(id);
    }
  }
}

std::shared_ptr<Space> Store::NewSpace(const std::string& id) {
  return std::make_shared<Space>(options_, id, [this](const Blob& blob) {
    on_removal_(blob);
    metrics_->stored_bytes -= blob.size;
  });
}

std::shared_ptr<Space> Store::Next(std::string* id) {
  const std::lock_guard lock(mutex_);
  const auto next = spaces_.upper_bound(*id);
  if (next == spaces_.end()) {
    return nullptr;
  }
  *id = next->first;
  return next->second;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
