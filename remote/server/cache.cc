#include "shale/remote/server/cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "shale/remote/auth.h"

// Of Linux 5.1, which glibc 2.28 does not know.
#ifndef F_SEAL_FUTURE_WRITE
#define F_SEAL_FUTURE_WRITE 0x10
#endif

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// Units are padded with zeros, which must not look like the end of the word.
IOStatus NewMagic(uint64_t* magic) {
  do {
    SHALE_REMOTE_TRY(NewRandomId(magic));
  } while (memchr(magic, 0, kWordSize) != nullptr);
  return IOStatus::OK();
}

}  // namespace

Cache::Cache(const ServerOptions& options, DescriptorCache* descriptors,
             ServerMetrics* metrics)
    : options_(options),
      descriptors_(descriptors),
      metrics_(metrics),
      frames_(options.memory / kUnitSize),
      allocator_(frames_) {}

Cache::~Cache() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_promoter_.notify_one();
  if (promoter_.joinable()) {
    promoter_.join();
  }
}

IOStatus Cache::Start() {
  SHALE_REMOTE_TRY(NewMagic(&magic_));
  const uint64_t size = PoolSize(frames_);
  pool_fd_ =
      Descriptor(memfd_create("shale-pool", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!pool_fd_.valid() ||
      ftruncate(pool_fd_.get(), static_cast<off_t>(size)) != 0) {
    return SystemError("creating", "the pool", errno);
  }
  SHALE_REMOTE_TRY(pool_.MapShared(pool_fd_.get(), size, /*writable=*/true));
  madvise(pool_.data(), size, MADV_HUGEPAGE);
  madvise(pool_.data(), size, MADV_DONTDUMP);
  // From here on, the mapping above is the only way to change the pool.
  if (fcntl(pool_fd_.get(), F_ADD_SEALS,
            F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) !=
      0) {
    if (errno != EINVAL) {
      return SystemError("sealing", "the pool", errno);
    }
    pool_fd_ = Descriptor();
  }
  metrics_->pool_bytes = frames_ * kUnitSize;
  return StartThread(
      "shale:promote", [this] { Promote(); }, &promoter_);
}

bool Cache::Read(const Blob& blob, const Range& range, char* out) {
  const ReadGate::Pass pass(&copiers_);
  Placement placement = kNotResident;
  {
    const std::lock_guard lock(mutex_);
    const auto found = files_.find(&blob);
    if (found != files_.end() &&
        range.offset + range.size <= found->second->size) {
      placement = found->second->units[range.offset / kUnitSize].placement;
    }
  }
  if (placement == kNotResident) {
    return false;
  }
  memcpy(out, pool_.data() + SlotOffset(placement) + range.offset % kUnitSize,
         range.size);
  return true;
}

void Cache::CountAccesses(const std::shared_ptr<Blob>& blob, uint32_t unit,
                          uint32_t accesses) {
  const std::lock_guard lock(mutex_);
  File& file = FileLocked(blob);
  if (unit < file.units.size()) {
    file.units[unit].accesses += static_cast<float>(accesses);
    accesses_ += accesses;
    metrics_->accesses_total += accesses;
  }
}

bool Cache::HasFreeFrames() {
  const std::lock_guard lock(mutex_);
  return allocator_.free_frames() > 0 &&
         options_.residency != Residency::kNothing;
}

void Cache::BeginWrite(const std::shared_ptr<Blob>& blob) {
  const std::lock_guard lock(mutex_);
  File& file = FileLocked(blob);
  ++file.writers;
  DropUnitsLocked(file);
}

void Cache::EndWrite(const std::shared_ptr<Blob>& blob, bool complete) {
  const std::lock_guard lock(mutex_);
  File& file = FileLocked(blob);
  if (--file.writers == 0) {
    file.size = blob->size;
    file.units.resize(UnitCount(file.size));
  }
  if (complete) {
    new_files_.push_back(files_[blob.get()]);
    wake_promoter_.notify_one();
  }
}

void Cache::Forget(const Blob* blob) {
  const std::lock_guard lock(mutex_);
  if (const auto found = files_.find(blob); found != files_.end()) {
    DropUnitsLocked(*found->second);
    files_.erase(found);
  }
}

void Cache::Subscribe(Subscriber* subscriber) {
  const std::lock_guard lock(mutex_);
  subscribers_.insert(subscriber);
}

void Cache::Unsubscribe(Subscriber* subscriber) {
  const std::lock_guard lock(mutex_);
  subscribers_.erase(subscriber);
  wake_promoter_.notify_one();
}

void Cache::Watch(Subscriber* subscriber, uint64_t handle,
                  const std::shared_ptr<Blob>& blob) {
  const std::lock_guard lock(mutex_);
  File& file = FileLocked(blob);
  file.watchers.emplace(subscriber, handle);
  for (uint32_t unit = 0; unit < file.units.size(); ++unit) {
    if (file.units[unit].placement != kNotResident) {
      subscriber->changes[{handle, unit}] = file.units[unit].placement;
    }
  }
}

void Cache::Unwatch(Subscriber* subscriber, uint64_t handle, const Blob* blob) {
  const std::lock_guard lock(mutex_);
  if (const auto found = files_.find(blob); found != files_.end()) {
    found->second->watchers.erase({subscriber, handle});
  }
  auto& changes = subscriber->changes;
  changes.erase(changes.lower_bound({handle, 0}),
                changes.upper_bound({handle, UINT32_MAX}));
}

void Cache::Poll(Subscriber* subscriber, uint64_t acknowledged,
                 PollReply* reply) {
  const std::lock_guard lock(mutex_);
  if (subscriber->acknowledged < subscriber->last_eviction) {
    wake_promoter_.notify_one();
  }
  subscriber->acknowledged = std::min(acknowledged, epoch_);
  auto& changes = subscriber->changes;
  while (!changes.empty() && reply->changes.size() < PollReply::kMaxChanges) {
    const auto [key, placement] = *changes.begin();
    reply->changes.push_back({key.first, key.second, placement});
    changes.erase(changes.begin());
  }
  reply->more = !changes.empty();
  reply->epoch = reply->more ? subscriber->acknowledged : epoch_;
}

Cache::File& Cache::FileLocked(const std::shared_ptr<Blob>& blob) {
  std::shared_ptr<File>& file = files_[blob.get()];
  if (file == nullptr) {
    file = std::make_shared<File>();
    file->blob = blob;
    file->size = blob->size;
    file->units.resize(UnitCount(file->size));
  }
  return *file;
}

void Cache::SetTag(Placement placement, uint64_t tag) {
  __atomic_store_n(
      reinterpret_cast<uint64_t*>(pool_.data() + TagOffset(placement, frames_)),
      tag, __ATOMIC_SEQ_CST);
}

void Cache::UnpublishLocked(File& file, uint32_t unit) {
  SetTag(std::exchange(file.units[unit].placement, kNotResident), 0);
  ++epoch_;
  for (const auto& [subscriber, handle] : file.watchers) {
    subscriber->changes[{handle, unit}] = kNotResident;
    subscriber->last_eviction = epoch_;
  }
}

void Cache::DropUnitsLocked(File& file) {
  for (uint32_t unit = 0; unit < file.units.size(); ++unit) {
    if (const Placement placement = file.units[unit].placement;
        placement != kNotResident) {
      UnpublishLocked(file, unit);
      allocator_.Free(GranuleOf(placement));
    }
  }
  file.units.clear();
  file.size = 0;
  ++file.version;
  metrics_->resident_bytes = allocator_.used_bytes();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
