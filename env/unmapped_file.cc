#include "shale/env/unmapped_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <tuple>

#include "cache/typed_cache.h"
#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr rlim_t kShareOfDescriptors = 8;

// A read holds on to its descriptor, whatever the cache does meanwhile.
using SharedDescriptor = std::shared_ptr<const Descriptor>;
using DescriptorCache =
    BasicTypedSharedCacheInterface<SharedDescriptor, CacheEntryRole::kMisc>;

// Never destroyed: a DB may be closed while the process exits.
DescriptorCache& Descriptors() {
  static auto* const cache = [] {
    LRUCacheOptions options;
    options.num_shard_bits = 0;
    options.metadata_charge_policy = kDontChargeCacheMetadata;
    return new DescriptorCache(options.MakeSharedCache());
  }();
  return *cache;
}

// A new file often gets the inode number of a deleted one, but not its birth.
using FileIdentity = std::tuple<uint64_t, uint64_t, int64_t, uint32_t>;

IOStatus OpenAndIdentify(const std::string& path, SharedDescriptor* shared,
                         FileIdentity* identity) {
  Descriptor fd;
  IOStatus s = OpenFile(path, O_RDONLY, &fd);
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
  UnmappedFile(std::string path, FileIdentity identity,
               const SharedDescriptor& fd)
      : path_(std::move(path)),
        identity_(std::move(identity)),
        id_(Descriptors().get()->NewId()) {
    Remember(fd);
  }

  ~UnmappedFile() override { Descriptors().get()->Erase(key()); }

  IOStatus Read(uint64_t offset, size_t n, const IOOptions&, Slice* result,
                char* scratch, IODebugContext*) const override {
    SharedDescriptor fd;
    size_t got = 0;
    IOStatus s = Find(&fd);
    if (s.ok()) {
      s = ReadAt(*fd, path_, offset, n, scratch, &got);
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

 private:
  Slice key() const {
    return {reinterpret_cast<const char*>(&id_), sizeof(id_)};
  }

  // A cache without a strict limit takes every entry.
  void Remember(const SharedDescriptor& fd) const {
    Descriptors()
        .Insert(key(), new SharedDescriptor(fd), /*charge=*/1)
        .PermitUncheckedError();
  }

  IOStatus Find(SharedDescriptor* fd) const {
    if (auto* const cached = Descriptors().Lookup(key())) {
      *fd = *Descriptors().Value(cached);
      Descriptors().Release(cached);
      return IOStatus::OK();
    }
    FileIdentity identity;
    IOStatus s = OpenAndIdentify(path_, fd, &identity);
    if (s.ok() && identity != identity_) {
      s = IOStatus::IOError(path_, "was replaced since this DB opened it");
    }
    if (s.ok()) {
      Remember(*fd);
    }
    return s;
  }

  const std::string path_;
  const FileIdentity identity_;
  const uint64_t id_;
};

}  // namespace

IOStatus NewUnmappedFile(const std::string& path,
                         std::unique_ptr<FSRandomAccessFile>* file) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  Descriptors().get()->SetCapacity(descriptors.rlim_cur / kShareOfDescriptors);

  // A name in a namespace is never used twice. The open also keeps the cell
  // from being recycled, so its bytes stay as they are.
  std::string resolved = Canonical(path);
  SharedDescriptor fd;
  FileIdentity identity;
  IOStatus s = OpenAndIdentify(resolved, &fd, &identity);
  if (s.ok()) {
    *file = std::make_unique<UnmappedFile>(std::move(resolved), identity, fd);
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
