#include "shale/env/spilling_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <mutex>
#include <shared_mutex>

#include "shale/env/tier_link.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// One thread writes. Others may sync a WAL meanwhile: they share `mutex_`, and
// the writer takes it only to switch or close files.
class SpillingFile : public FSWritableFile {
 public:
  SpillingFile(std::string path, std::unique_ptr<NvmFile> nvm,
               std::shared_ptr<std::atomic<uint64_t>> spills)
      : path_(std::move(path)),
        wal_(nvm->wal()),
        spills_(std::move(spills)),
        nvm_(std::move(nvm)) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions&,
                  IODebugContext*) override {
    IOStatus s;
    if (nvm_ != nullptr) {
      s = nvm_->Append(data);
      if (s.IsNoSpace()) {
        s = Spill();
      }
    }
    if (s.ok() && left_ != nullptr) {
      s = FinishSpill();
    }
    if (s.ok() && nvm_ == nullptr) {
      s = WriteAt(local_, path_, size_, data);
      if (!s.ok()) {
        // Half a record would stop a recovery that comes in the midst of
        // Resume.
        Resize(local_, path_, size_).PermitUncheckedError();
      }
    }
    if (s.ok()) {
      size_.store(size_ + data.size(), std::memory_order_release);
    }
    return s;
  }

  IOStatus Truncate(uint64_t size, const IOOptions&, IODebugContext*) override {
    IOStatus s =
        nvm_ != nullptr ? nvm_->Truncate(size) : Resize(local_, path_, size);
    if (s.ok()) {
      size_ = nvm_ != nullptr ? nvm_->size() : size;
    }
    return s;
  }

  IOStatus Flush(const IOOptions&, IODebugContext*) override {
    return IOStatus::OK();
  }

  IOStatus Sync(const IOOptions&, IODebugContext*) override {
    const std::shared_lock lock(mutex_);
    if (left_ != nullptr) {
      return SyncName();
    }
    return nvm_ != nullptr ? nvm_->Sync() : SyncFile(local_, path_);
  }

  bool IsSyncThreadSafe() const override { return wal_; }

  IOStatus Close(const IOOptions&, IODebugContext*) override {
    const std::unique_lock lock(mutex_);
    IOStatus s = nvm_ != nullptr ? nvm_->Close() : IOStatus::OK();
    nvm_.reset();
    left_.reset();
    local_ = Descriptor();
    return s;
  }

  uint64_t GetFileSize(const IOOptions&, IODebugContext*) override {
    return size_;
  }

 private:
  IOStatus Spill() {
    const std::unique_lock lock(mutex_);
    IOStatus s = nvm_->Truncate(size_);
    if (s.ok()) {
      s = CopyOutOfTier(path_, path_);
    }
    // The link is gone, so nothing more may be written behind it.
    if (s.ok()) {
      left_ = std::move(nvm_);
      ++*spills_;
    }
    return s;
  }

  IOStatus SyncName() const { return SyncDirectory(DirName(path_)); }

  // After a failure, the next append tries again.
  IOStatus FinishSpill() {
    const std::unique_lock lock(mutex_);
    IOStatus s = SyncName();
    if (s.ok()) {
      s = OpenFile(path_, O_WRONLY, &local_);
    }
    if (s.ok()) {
      std::exchange(left_, nullptr)->Discard();
    }
    return s;
  }

  const std::string path_;
  const bool wal_;
  const std::shared_ptr<std::atomic<uint64_t>> spills_;
  std::shared_mutex mutex_;
  std::unique_ptr<NvmFile> nvm_;
  std::unique_ptr<NvmFile> left_;  // Stays until its copy's name is durable.
  Descriptor local_;
  std::atomic<uint64_t> size_{0};
};

}  // namespace

IOStatus NewSpillingFile(const std::string& path, std::unique_ptr<NvmFile> file,
                         std::shared_ptr<std::atomic<uint64_t>> spills,
                         std::unique_ptr<FSWritableFile>* result) {
  if (symlink(file->path().c_str(), path.c_str()) != 0) {
    IOStatus s = ErrnoStatus("linking", path);
    file->Discard();
    return s;
  }
  *result =
      std::make_unique<SpillingFile>(path, std::move(file), std::move(spills));
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale
