#include "shale/env/unmapped_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <tuple>

#include "cache/typed_cache.h"
#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Parts of RLIMIT_NOFILE, and of max_open_files.
constexpr rlim_t kProcessParts = 8;
constexpr rlim_t kFollowerParts = 2;
constexpr rlim_t kOpenFilesParts = 4;

constexpr size_t kManyDescriptors = 4096;

// A read holds on to its descriptor, whatever the cache does meanwhile.
using SharedDescriptor = std::shared_ptr<const Descriptor>;
using DescriptorCache =
    BasicTypedSharedCacheInterface<SharedDescriptor, CacheEntryRole::kMisc>;

// Shards spare readers a common lock, but a small one would evict early.
std::shared_ptr<Cache> NewDescriptorCache(size_t capacity) {
  LRUCacheOptions options;
  options.capacity = capacity;
  options.num_shard_bits = capacity >= kManyDescriptors ? 4 : 0;
  options.metadata_charge_policy = kDontChargeCacheMetadata;
  return options.MakeSharedCache();
}

// A new file often gets the inode number of a deleted one, but not its birth.
using FileIdentity = std::tuple<uint64_t, uint64_t, int64_t, uint32_t>;
constexpr size_t kSize = 1;

IOStatus OpenAndIdentify(const std::string& path, bool direct,
                         SharedDescriptor* shared, FileIdentity* identity) {
  Descriptor fd;
  IOStatus s = OpenFile(path, O_RDONLY | (direct ? O_DIRECT : 0), &fd);
  struct statx info {};
  if (s.ok() && statx(fd.get(), "", AT_EMPTY_PATH,
                      STATX_INO | STATX_SIZE | STATX_BTIME, &info) != 0) {
    s = ErrnoStatus("examining", path);
  }
  *identity = {info.stx_ino, info.stx_size, info.stx_btime.tv_sec,
               info.stx_btime.tv_nsec};
  *shared = std::make_shared<Descriptor>(std::move(fd));
  return s;
}

class UnmappedFile : public FSRandomAccessFile {
 public:
  UnmappedFile(std::string path, bool direct, FileIdentity identity,
               std::shared_ptr<Cache> descriptors, const SharedDescriptor& fd)
      : path_(std::move(path)),
        direct_(direct),
        identity_(std::move(identity)),
        descriptors_(std::move(descriptors)),
        id_(descriptors_.get()->NewId()) {
    Remember(fd);
  }

  ~UnmappedFile() override { descriptors_.get()->Erase(key()); }

  IOStatus Read(uint64_t offset, size_t n, const IOOptions&, Slice* result,
                char* scratch, IODebugContext*) const override {
    SharedDescriptor fd;
    size_t got = 0;
    IOStatus s = Find(&fd);
    if (s.ok()) {
      s = ReadAt(*fd, path_, offset, n, scratch, &got);
    }
    // Direct IO may refuse the unaligned read that would find the end.
    if (got > 0 && offset + got == std::get<kSize>(identity_)) {
      s = IOStatus::OK();
    }
    *result = Slice(scratch, s.ok() ? got : 0);
    return s;
  }

  // Without this, a compaction would hold a buffer of readahead for each cell.
  IOStatus Prefetch(uint64_t offset, size_t n, const IOOptions&,
                    IODebugContext*) override {
    SharedDescriptor fd;
    IOStatus s = Find(&fd);
    if (s.ok()) {
      posix_fadvise(fd->get(), static_cast<off_t>(offset),
                    static_cast<off_t>(n), POSIX_FADV_WILLNEED);
    }
    return s;
  }

  bool use_direct_io() const override { return direct_; }

  // Stock says so once, before it shares the file.
  void Hint(AccessPattern pattern) override {
    random_ = pattern == kRandom;
    if (SharedDescriptor fd; Find(&fd).ok()) {
      Advise(*fd);
    }
  }

 private:
  void Advise(const Descriptor& fd) const {
    if (random_) {
      posix_fadvise(fd.get(), 0, 0, POSIX_FADV_RANDOM);
    }
  }

  Slice key() const {
    return {reinterpret_cast<const char*>(&id_), sizeof(id_)};
  }

  // A cache without a strict limit takes every entry.
  void Remember(const SharedDescriptor& fd) const {
    descriptors_.Insert(key(), new SharedDescriptor(fd), /*charge=*/1)
        .PermitUncheckedError();
  }

  IOStatus Find(SharedDescriptor* fd) const {
    if (auto* const cached = descriptors_.Lookup(key())) {
      *fd = *descriptors_.Value(cached);
      descriptors_.Release(cached);
      return IOStatus::OK();
    }
    FileIdentity identity;
    IOStatus s = OpenAndIdentify(path_, direct_, fd, &identity);
    if (s.ok() && identity != identity_) {
      s = IOStatus::IOError(path_, "was replaced since this DB opened it");
    }
    if (s.ok()) {
      Advise(**fd);
      Remember(*fd);
    }
    return s;
  }

  const std::string path_;
  const bool direct_;
  const FileIdentity identity_;
  mutable DescriptorCache descriptors_;
  const uint64_t id_;
  bool random_ = false;
};

}  // namespace

std::shared_ptr<Cache> DescriptorCacheFor(size_t open_files, bool read_only) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  const rlim_t share =
      descriptors.rlim_cur / (read_only ? kFollowerParts : kProcessParts);
  const rlim_t own = open_files / kOpenFilesParts;
  if (read_only || own < share) {
    return NewDescriptorCache(std::min(own, share));
  }
  // Never destroyed: a DB may be opened while the process exits.
  static const auto* const common =
      new std::shared_ptr(NewDescriptorCache(share));
  (*common)->SetCapacity(share);
  return *common;
}

IOStatus NewUnmappedFile(const std::string& path, bool direct,
                         std::shared_ptr<Cache> descriptors,
                         std::unique_ptr<FSRandomAccessFile>* file) {
  // A name in a namespace is never used twice. The open also keeps the cell
  // from being recycled, so its bytes stay as they are.
  std::string resolved = Canonical(path);
  SharedDescriptor fd;
  FileIdentity identity;
  IOStatus s = OpenAndIdentify(resolved, direct, &fd, &identity);
  if (s.ok()) {
    *file = std::make_unique<UnmappedFile>(
        std::move(resolved), direct, identity, std::move(descriptors), fd);
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
