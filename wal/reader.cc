#include "shale/env/linked_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <typeinfo>

#include "shale/nvm_l0/wal_end.h"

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

// After NoSpace, Resume would flush the column families one by one, with a
// batch in the WAL that no memtable has. A crash in between would replay a part
// of it. Any other error takes a new open, which replays it whole or not at
// all.
class WalWriter : public LinkSyncingFile {
 public:
  using LinkSyncingFile::LinkSyncingFile;

  IOStatus Sync(const IOOptions& options, IODebugContext* dbg) override {
    IOStatus s = LinkSyncingFile::Sync(options, dbg);
    return s.IsNoSpace() ? IOStatus::IOError(s.getState()) : s;
  }
};

class WalFollower : public FSSequentialFile {
 public:
  explicit WalFollower(std::string path) : path_(std::move(path)) {}

  IOStatus Open(const std::string& target) {
    IOStatus s = end_.Open(target);
    if (s.ok()) {
      s = OpenFile(path_, O_RDONLY, &fd_);
    }
    return s.ok() ? end_.Limit(&limit_) : s;
  }

  IOStatus Read(size_t n, const IOOptions&, Slice* result, char* scratch,
                IODebugContext*) override {
    size_t size = 0;
    IOStatus s = ReadSome(n, scratch, &size);
    if (s.ok() && size < n && !spilled_) {
      // A regular file may have taken the link's place.
      struct stat entry {};
      if (lstat(path_.c_str(), &entry) == 0 && S_ISREG(entry.st_mode)) {
        s = OpenFile(path_, O_RDONLY, &fd_);
        spilled_ = s.ok();
      }
      if (spilled_) {
        end_ = WalEndReader();
        s = ReadSome(n, scratch, &size);
      } else if (s.IsPathNotFound()) {
        s = IOStatus::OK();
      }
    }
    *result = Slice(scratch, size);
    return s;
  }

  IOStatus Skip(uint64_t n) override {
    offset_ += n;
    return IOStatus::OK();
  }

 private:
  // Fills `scratch` from `*size` towards `n`.
  IOStatus ReadSome(size_t n, char* scratch, size_t* size) {
    const uint64_t wanted = offset_ + (n - *size);
    IOStatus s = wanted > limit_ ? end_.Limit(&limit_) : IOStatus::OK();
    size_t got = 0;
    if (s.ok() && offset_ < limit_) {
      s = ReadAt(fd_, path_, offset_, std::min(wanted, limit_) - offset_,
                 scratch + *size, &got);
    }
    *size += got;
    offset_ += got;
    return s;
  }

  const std::string path_;
  WalEndReader end_;
  Descriptor fd_;
  uint64_t limit_ = 0;
  uint64_t offset_ = 0;
  bool spilled_ = false;
};

}  // namespace

std::unique_ptr<FSWritableFile> SyncingItsLink(
    const std::string& path, std::unique_ptr<FSWritableFile> file) {
  return std::make_unique<LinkSyncingFile>(DirName(path), std::move(file));
}

std::unique_ptr<FSWritableFile> NewWalWriter(
    const std::string& path, std::unique_ptr<FSWritableFile> file) {
  return std::make_unique<WalWriter>(DirName(path), std::move(file));
}

bool IsWalWriter(const FSWritableFile* file) {
  // Addresses are enough for a type that no other library can have.
  return file != nullptr && &typeid(*file) == &typeid(WalWriter);
}

IOStatus NewWalFollower(const TierLink& link,
                        std::unique_ptr<FSSequentialFile>* file) {
  auto follower = std::make_unique<WalFollower>(link.path);
  IOStatus s = follower->Open(link.target);
  if (s.ok()) {
    *file = std::move(follower);
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
