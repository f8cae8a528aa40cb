// Writers of a container's files.

#pragma once

#include <memory>
#include <string>

#include "shale/nvm_l0/container.h"

namespace ROCKSDB_NAMESPACE::shale {

class NvmFile {
 public:
  // A cell, written through its mapping if it can have one. Its directory entry
  // is durable only after a sync of the container's directory.
  static IOStatus NewCell(const std::shared_ptr<Container>& container,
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
  virtual IOStatus Truncate(uint64_t size);

  // Nothing more will be appended.
  virtual IOStatus Close() { return Truncate(size_); }

  uint64_t size() const { return size_; }
  const std::string& path() const { return path_; }
  bool wal() const { return slot_->wal; }

  // On DAX, the length that the file has now: ext4 unmaps every page of a file
  // that is truncated, so a writer does best to fill it. Elsewhere 0.
  uint64_t LengthToFill() const;

  // Deletes the file once this writer has gone.
  void Discard() { container_->Remove(slot_->name); }

 protected:
  NvmFile(std::shared_ptr<Container> container,
          std::shared_ptr<Container::Slot> slot, Descriptor fd);

  // Makes the file at least `end` long, with blocks and mapped pages. A store
  // into a hole on a full device would be a SIGBUS. If it must be mapped anew,
  // that is with room for up to `capacity` bytes; failing that, it calls Unmap.
  IOStatus Reserve(uint64_t end, uint64_t capacity);

  // Goes over to Write for good, and keeps what was stored.
  virtual IOStatus Unmap() = 0;

  // Puts `data` after the bytes appended, by a system call.
  IOStatus Write(const Slice& data);

  const std::shared_ptr<Container> container_;
  const std::shared_ptr<Container::Slot> slot_;
  const Descriptor fd_;
  const std::string path_;
  uint64_t size_ = 0;  // Bytes appended.
};

}  // namespace ROCKSDB_NAMESPACE::shale
