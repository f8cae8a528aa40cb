#include "shale/remote/server/disk.h"

#include <fcntl.h>
#include <liburing.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "shale/remote/protocol.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr size_t kMaxDescriptors = 2048;

static_assert(kMaxRangesPerRead <= 64, "a batch is tracked in one word");

// Reads are aligned to pages. A file system that states no alignment is taken
// to need no more, and one that states 0 has no direct IO for the file.
bool PagesSuitDirectIo(int fd) {
  struct statx status {};
  if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) != 0 ||
      (status.stx_mask & STATX_DIOALIGN) == 0) {
    return true;
  }
  const auto suits = [](uint32_t alignment) {
    return alignment != 0 && kPageSize % alignment == 0;
  };
  return suits(status.stx_dio_mem_align) && suits(status.stx_dio_offset_align);
}

}  // namespace

IOStatus ReadBlob(const Blob& blob, int fd, const DiskRead& read) {
  const size_t padded = RoundUp(read.size, kPageSize);
  for (size_t done = 0; done < read.size;) {
    const ssize_t n = pread(fd, read.out + done, padded - done,
                            static_cast<off_t>(read.offset + done));
    if (n < 0) {
      const int error = errno;
      if (error != EINTR) {
        return SystemError("reading", blob.path, error);
      }
      continue;
    }
    done += n;
    if (done < read.size && (n == 0 || done % kPageSize != 0)) {
      return IOStatus::Corruption(blob.path + " is shorter than it was");
    }
  }
  return IOStatus::OK();
}

IOStatus DescriptorCache::Get(const std::shared_ptr<Blob>& blob,
                              std::shared_ptr<Descriptor>* fd) {
  std::unique_lock lock(mutex_);
  if (const auto found = index_.find(blob.get()); found != index_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    *fd = found->second->second;
    return IOStatus::OK();
  }
  lock.unlock();
  int opened = open(blob->path.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECT);
  if (opened < 0 && errno == EINVAL) {  // The file system has no direct IO.
    opened = open(blob->path.c_str(), O_RDONLY | O_CLOEXEC);
  }
  if (opened < 0) {
    const int error = errno;
    return SystemError("opening", blob->path, error);
  }
  *fd = std::make_shared<Descriptor>(opened);
  if (!PagesSuitDirectIo(opened) && fcntl(opened, F_SETFL, 0) != 0) {
    const int error = errno;
    return SystemError("turning direct IO off for", blob->path, error);
  }
  lock.lock();
  if (!blob->removed && index_.count(blob.get()) == 0) {
    entries_.emplace_front(blob, *fd);
    index_[blob.get()] = entries_.begin();
    if (entries_.size() > kMaxDescriptors) {
      index_.erase(entries_.back().first.get());
      entries_.pop_back();
    }
  }
  return IOStatus::OK();
}

void DescriptorCache::Forget(const Blob* blob) {
  std::shared_ptr<Descriptor>
      closed;  // A last close frees blocks, so do it unlocked.
  const std::lock_guard lock(mutex_);
  if (const auto found = index_.find(blob); found != index_.end()) {
    closed = std::move(found->second->second);
    entries_.erase(found->second);
    index_.erase(found);
  }
}

BatchReader::BatchReader(bool use_ring) : use_ring_(use_ring) {}

BatchReader::~BatchReader() {
  if (ring_ != nullptr) {
    io_uring_queue_exit(ring_.get());
  }
}

IOStatus BatchReader::Read(const Blob& blob, int fd,
                           const std::vector<DiskRead>& reads,
                           uint64_t* by_ring) {
  const uint64_t done = reads.size() > 1 ? ReadByRing(fd, reads) : 0;
  *by_ring += __builtin_popcountll(done);
  for (size_t i = 0; i < reads.size(); ++i) {
    if ((done >> i & 1) == 0) {
      SHALE_REMOTE_TRY(ReadBlob(blob, fd, reads[i]));
    }
  }
  return IOStatus::OK();
}

uint64_t BatchReader::ReadByRing(int fd, const std::vector<DiskRead>& reads) {
  if (use_ring_ && ring_ == nullptr) {
    auto ring = std::make_unique<io_uring>();
    use_ring_ = io_uring_queue_init(kMaxRangesPerRead, ring.get(), 0) == 0;
    if (use_ring_) {
      ring_ = std::move(ring);
    }
  }
  if (!use_ring_) {
    return 0;
  }
  for (size_t i = 0; i < reads.size(); ++i) {
    io_uring_sqe* entry = io_uring_get_sqe(ring_.get());
    io_uring_prep_read(entry, fd, reads[i].out,
                       RoundUp(reads[i].size, kPageSize), reads[i].offset);
    entry->user_data = i;
  }
  int in_flight = io_uring_submit(ring_.get());
  // Entries that stay queued must never be submitted with a later batch.
  use_ring_ = in_flight == static_cast<int>(reads.size());
  uint64_t done = 0;
  while (in_flight > 0) {
    // The kernel owns the buffers until each read completes, so never give up.
    io_uring_cqe* completion = nullptr;
    if (io_uring_wait_cqe(ring_.get(), &completion) == 0) {
      const size_t i = completion->user_data;
      if (completion->res >= static_cast<int>(reads[i].size)) {
        done |= 1ULL << i;
      }
      io_uring_cqe_seen(ring_.get(), completion);
      --in_flight;
    }
  }
  return done;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
