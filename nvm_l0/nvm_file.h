// Writers of a container's files.

#pragma once

#include <memory>
#include <string>

#include "shale/nvm_l0/container.h"

namespace ROCKSDB_NAMESPACE::shale {

class NvmFile {
 public:
  // A cell, written through its mapping. Its directory entry is durable only
  // after a sync of the container's directory.
  static IOStatus NewCell(const std::shared_ptr<Container>& container,
                          uint64_t expected_size,
                          std::unique_ptr<NvmFile>* file);

  // A WAL, written by system calls. Its directory entry is durable at once.
  static IOStatus NewWal(const std::shared_ptr<Container>& container,
                         uint64_t expected_size,
                         std::unique_ptr<NvmFile>* file);

  NvmFile(const NvmFile&) = delete;
  NvmFile& operator=(const NvmFile&) = delete;
  virtual ~NvmFile() = default;

  // After NoSpace nothing was appended, and the file is as good as before.
  virtual IOStatus Append(const Slice& data) = 0;

  // For a WAL, another thread may call this during an Append.
  virtual IOStatus Sync() = 0;

  // Cuts the file to the first `size` bytes, and gives back the rest.
  IOStatus Truncate(uint64_t size);

  uint64_t size() const { return size_; }
  const std::string& path() const { return path_; }
  bool wal() const { return slot_->wal; }

  // Deletes the file once this writer has gone.
  void Discard() { container_->Remove(slot_->name); }

 protected:
  NvmFile(std::shared_ptr<Container> container,
          std::shared_ptr<Container::Slot> slot, Descriptor fd);

  const std::shared_ptr<Container> container_;
  const std::shared_ptr<Container::Slot> slot_;
  const Descriptor fd_;
  const std::string path_;
  uint64_t size_ = 0;  // Bytes appended.
};

}  // namespace ROCKSDB_NAMESPACE::shale
