#include "shale/env/linked_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>

#include "shale/nvm_l0/posix.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class LinkSyncingFile : public FSWritableFileOwnerWrapper {
 public:
  LinkSyncingFile(std::string dir, std::unique_ptr<FSWritableFile> file)
      : FSWritableFileOwnerWrapper(std::move(file)), dir_(std::move(dir)) {}

  IOStatus Sync(const IOOptions& options, IODebugContext* dbg) override {
    IOStatus s = target()->Sync(options, dbg);
    if (s.ok() && !link_synced_) {
      s = SyncDirectory(dir_);
      link_synced_ = s.ok();
    }
    return s;
  }

  IOStatus Fsync(const IOOptions& options, IODebugContext* dbg) override {
    return Sync(options, dbg);
  }

 private:
  const std::string dir_;
  std::atomic<bool> link_synced_{false};
};

class WalFollower : public FSSequentialFile {
 public:
  WalFollower(std::string path, Descriptor fd)
      : path_(std::move(path)), fd_(std::move(fd)) {}

  IOStatus Read(size_t n, const IOOptions&, Slice* result, char* scratch,
                IODebugContext*) override {
    size_t size = 0;
    while (size < n) {
      const ssize_t got = TEMP_FAILURE_RETRY(pread(
          fd_.get(), scratch + size, n - size, static_cast<off_t>(offset_)));
      if (got < 0) {
        return ErrnoStatus("reading", path_);
      }
      // O_NOFOLLOW opens only a regular file that has taken the link's place.
      if (got == 0 &&
          (spilled_ || !OpenFile(path_, O_RDONLY | O_NOFOLLOW, &fd_).ok())) {
        break;
      }
      spilled_ |= got == 0;
      size += got;
      offset_ += got;
    }
    *result = Slice(scratch, size);
    return IOStatus::OK();
  }

  IOStatus Skip(uint64_t n) override {
    offset_ += n;
    return IOStatus::OK();
  }

 private:
  const std::string path_;
  Descriptor fd_;
  uint64_t offset_ = 0;
  bool spilled_ = false;
};

}  // namespace

std::unique_ptr<FSWritableFile> SyncingItsLink(
    const std::string& path, std::unique_ptr<FSWritableFile> file) {
  return std::make_unique<LinkSyncingFile>(DirName(path), std::move(file));
}

IOStatus NewWalFollower(const std::string& path,
                        std::unique_ptr<FSSequentialFile>* file) {
  Descriptor fd;
  IOStatus s = OpenFile(path, O_RDONLY, &fd);
  if (s.ok()) {
    *file = std::make_unique<WalFollower>(path, std::move(fd));
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
