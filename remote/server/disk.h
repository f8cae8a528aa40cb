// Reads from the SSD that leave the page cache alone.

#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "shale/remote/server/blob.h"

struct io_uring;

namespace ROCKSDB_NAMESPACE::shale::remote {

// `offset` and `out` are page-aligned, and `out` has room for whole pages.
struct DiskRead {
  uint64_t offset = 0;
  uint32_t size = 0;
  char* out = nullptr;
};

// Reads with pread(2). A file that ends early is Corruption.
IOStatus ReadBlob(const Blob& blob, int fd, const DiskRead& read);

// Keeps the most recently read blobs open for direct IO, so that clients can
// hold more files than the server has descriptors. Where direct IO needs more
// than page alignment, they are open for buffered IO. Thread-safe.
class DescriptorCache {
 public:
  IOStatus Get(const std::shared_ptr<Blob>& blob,
               std::shared_ptr<Descriptor>* fd);
  // For a blob that is marked as removed.
  void Forget(const Blob* blob);

 private:
  using Entry = std::pair<std::shared_ptr<Blob>, std::shared_ptr<Descriptor>>;

  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used is first.
  std::unordered_map<const Blob*, std::list<Entry>::iterator> index_;
};

// Keeps a batch of reads in flight together with io_uring, or does them in turn
// where the kernel refuses a ring. For one thread.
class BatchReader {
 public:
  explicit BatchReader(bool use_ring);
  ~BatchReader();

  // At most kMaxRangesPerRead reads. Adds those that the ring did to `by_ring`.
  IOStatus Read(const Blob& blob, int fd, const std::vector<DiskRead>& reads,
                uint64_t* by_ring);

 private:
  // Returns a bit for each read that it completed.
  uint64_t ReadByRing(int fd, const std::vector<DiskRead>& reads);

  bool use_ring_;
  std::unique_ptr<io_uring> ring_;  // Set up by the first batch.
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
