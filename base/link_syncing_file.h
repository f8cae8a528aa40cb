// Makes a link in `dir` durable with the first sync of the file behind it. On
// btrfs RocksDB skips its own directory sync, and counts on the file's.

#pragma once

#include <atomic>

#include "rocksdb/file_system.h"
#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale {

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

}  // namespace ROCKSDB_NAMESPACE::shale
