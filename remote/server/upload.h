// One session's writing of one blob.
//
// Writes go through the page cache, which takes any size and offset and lets
// the SSD work while the next one arrives. The pages are dropped once they are
// synced and the pool has had its chance at them. Thread-safe.

#pragma once

#include <memory>
#include <mutex>

#include "shale/remote/server/context.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

class Upload {
 public:
  // The blob must be held for as long as the upload exists.
  Upload(Context* context, std::shared_ptr<Space> space,
         std::shared_ptr<Blob> blob, CallerPtr caller);
  ~Upload();

  IOStatus Start(const CreateRequest& request);
  // The first failure sticks, and Sync reports it.
  void Write(const WriteRequest& request, const Slice& data);
  IOStatus Sync(const SyncRequest& request);

 private:
  IOStatus WriteLocked(const WriteRequest& request, const Slice& data);

  Context* const context_;
  const std::shared_ptr<Space> space_;
  const std::shared_ptr<Blob> blob_;
  const CallerPtr caller_;

  std::mutex mutex_;
  uint64_t token_ = 0;
  Descriptor fd_;
  uint64_t written_ = 0;
  uint64_t synced_ = 0;
  bool complete_ = false;
  IOStatus failure_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
