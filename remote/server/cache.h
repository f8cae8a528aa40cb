// The pool's contents: which unit is where, who knows it, and how hot it is.
//
// One thread, the promoter, takes slots and writes to them. Between evicting a
// unit and loading another into its slot it
//
// 1. zeroes the tag, which warns tagged readers;
// 2. waits for the server's own threads to finish copying from the slot;
// 3. fills the slot with magic, which warns the other readers; and
// 4. waits until those have acknowledged, or have lost their connections.
//
// Other threads may free slots, so it does 2 and 4 before every batch of loads.
// mutex_ guards the members below it and every Subscriber, and is never held
// across IO or a copy.

#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "shale/remote/protocol.h"
#include "shale/remote/read_gate.h"
#include "shale/remote/server/disk.h"
#include "shale/remote/server/frame_allocator.h"
#include "shale/remote/server/metrics.h"
#include "shale/remote/server/server.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// A session that keeps unit tables.
struct Subscriber {
  bool must_acknowledge = false;
  // Starts to end the session. Called under the cache's mutex.
  std::function<void()> disconnect;

  std::map<std::pair<uint64_t, uint32_t>, Placement> changes;  // Not yet sent.
  uint64_t last_eviction = 0;  // The last epoch that concerned it.
  uint64_t acknowledged = 0;
  bool disconnected = false;
};

class Cache {
 public:
  Cache(const ServerOptions& options, DescriptorCache* descriptors,
        ServerMetrics* metrics);
  ~Cache();

  // Allocates the pool and starts the promoter.
  IOStatus Start();

  // -1 before Linux 5.1, which cannot keep a client from writing to the pool.
  int pool_fd() const { return pool_fd_.get(); }
  const Mapping& pool() const { return pool_; }
  uint64_t frames() const { return frames_; }
  uint64_t magic() const { return magic_; }

  // Copies a range if its unit is resident.
  bool Read(const Blob& blob, const Range& range, char* out);
  // The caller holds the blob, as it does for BeginWrite, EndWrite and Watch.
  void CountAccesses(const std::shared_ptr<Blob>& blob, uint32_t unit,
                     uint32_t accesses);
  bool HasFreeFrames();

  // A blob is not cached while it is being written. If `complete`, its units
  // then take whatever slots are free.
  void BeginWrite(const std::shared_ptr<Blob>& blob);
  void EndWrite(const std::shared_ptr<Blob>& blob, bool complete);
  // For a blob that nobody holds any more.
  void Forget(const Blob* blob);

  // A subscriber must be unable to read a file before it stops watching it, and
  // must watch nothing when it unsubscribes.
  void Subscribe(Subscriber* subscriber);
  void Unsubscribe(Subscriber* subscriber);
  void Watch(Subscriber* subscriber, uint64_t handle,
             const std::shared_ptr<Blob>& blob);
  void Unwatch(Subscriber* subscriber, uint64_t handle, const Blob* blob);
  void Poll(Subscriber* subscriber, uint64_t acknowledged, PollReply* reply);

 private:
  struct Unit {
    Placement placement = kNotResident;
    float heat = 0;
    float accesses = 0;  // In this period.
  };
  struct File {
    std::shared_ptr<Blob> blob;
    uint64_t size = 0;  // As of the last write's end.
    std::vector<Unit> units;
    std::set<std::pair<Subscriber*, uint64_t>> watchers;  // With their handles.
    uint32_t writers = 0;
    uint64_t version = 0;  // Raised to cancel loads in progress.
  };
  struct Load {
    std::shared_ptr<File> file;
    uint64_t version;
    uint32_t unit;
    uint32_t length;
    uint32_t granule;
  };
  struct Slot {
    uint64_t offset;
    uint64_t size;
  };

  File& FileLocked(const std::shared_ptr<Blob>& blob);
  void SetTag(Placement placement, uint64_t tag);
  // Withdraws a unit from every reader, but leaves its slot allocated.
  void UnpublishLocked(File& file, uint32_t unit);
  void DropUnitsLocked(File& file);

  // The promoter, in promoter.cc. `lock` holds mutex_ on entry and on return.
  using Lock = std::unique_lock<std::mutex>;
  void Promote();
  void AgeLocked();
  void LoadNewFile(Lock& lock);
  bool SwapHotUnits(Lock& lock);
  void Execute(Lock& lock, const std::vector<Slot>& evicted,
               const std::vector<Load>& loads, int fd);
  void AwaitAcknowledgments(Lock& lock);
  IOStatus Fill(const Load& load, int fd);
  void PublishLocked(const Load& load);

  const ServerOptions& options_;
  DescriptorCache* const descriptors_;
  ServerMetrics* const metrics_;
  const uint64_t frames_;
  uint64_t magic_ = 0;
  Descriptor pool_fd_;
  Mapping pool_;
  ReadGate copiers_;
  std::thread promoter_;

  std::mutex mutex_;
  std::condition_variable wake_promoter_;
  bool stopping_ = false;
  FrameAllocator allocator_;
  std::unordered_map<const Blob*, std::shared_ptr<File>> files_;
  std::deque<std::shared_ptr<File>> new_files_;
  std::set<Subscriber*> subscribers_;
  uint64_t epoch_ = 0;  // Counts evictions.
  uint64_t loads_ = 0;
  uint64_t accesses_ = 0;  // In this period.
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
