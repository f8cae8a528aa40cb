#include "shale/env/row_sync.h"

#include <fcntl.h>

#include <utility>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr size_t kMaxUnsynced = 32;

class AdoptedFile : public FSWritableFileOwnerWrapper {
 public:
  AdoptedFile(std::unique_ptr<FSWritableFile> file,
              std::shared_ptr<Descriptor> fd)
      : FSWritableFileOwnerWrapper(std::move(file)), fd_(std::move(fd)) {}

  // Only a head start, so a failure is left for the real sync to find.
  IOStatus Sync(const IOOptions&, IODebugContext*) override {
    sync_file_range(fd_->get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    return IOStatus::OK();
  }

  IOStatus Fsync(const IOOptions& options, IODebugContext* dbg) override {
    return Sync(options, dbg);
  }

 private:
  const std::shared_ptr<Descriptor> fd_;
};

}  // namespace

void RowSync::Adopt(const std::string& path,
                    std::unique_ptr<FSWritableFile>* file) {
  auto fd = std::make_shared<Descriptor>();
  // A file that finds no second descriptor syncs itself.
  if (OpenFile(path, O_WRONLY, fd.get()).ok()) {
    *file = std::make_unique<AdoptedFile>(std::move(*file), fd);
    unsynced_.push_back({path, std::move(fd)});
  }
}

bool RowSync::full() const { return unsynced_.size() >= kMaxUnsynced; }

IOStatus RowSync::Finish() {
  for (const Cell& cell : unsynced_) {
    IOStatus s = SyncFile(*cell.fd, cell.path);
    if (!s.ok()) {
      return s;
    }
  }
  *synced_cells_ += std::exchange(unsynced_, {}).size();
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale
