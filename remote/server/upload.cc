#include "shale/remote/server/upload.h"

#include <fcntl.h>
#include <unistd.h>

#include <ctime>

#include "util/crc32c.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// Writeback is started for this much at a time.
constexpr uint64_t kWritebackSize = 1 << 20;

}  // namespace

Upload::Upload(Context* context, std::shared_ptr<Space> space,
               std::shared_ptr<Blob> blob, CallerPtr caller)
    : context_(context),
      space_(std::move(space)),
      blob_(std::move(blob)),
      caller_(std::move(caller)) {
  context_->cache.BeginWrite(blob_);
}

Upload::~Upload() { context_->cache.EndWrite(blob_, complete_); }

IOStatus Upload::Start(const CreateRequest& request) {
  const std::lock_guard lock(mutex_);
  if (blob_->size < request.offset) {
    return IOStatus::Corruption(
        blob_->path + " has lost bytes that were synced: it has " +
        std::to_string(blob_->size) + " of " + std::to_string(request.offset));
  }
  token_ = request.lease.token;
  written_ = synced_ = request.offset;
  SHALE_REMOTE_TRY(OpenFile(blob_->path, O_WRONLY, &fd_, SystemError));
  return request.name.empty() ? IOStatus::OK() : space_->SyncNames();
}

void Upload::Write(const WriteRequest& request, const Slice& data) {
  const std::lock_guard lock(mutex_);
  if (failure_.ok()) {
    failure_ = WriteLocked(request, data);
  }
}

IOStatus Upload::WriteLocked(const WriteRequest& request, const Slice& data) {
  if (request.offset != written_) {
    return IOStatus::InvalidArgument("a write is out of order");
  }
  if (request.crc32c != crc32c::Value(data.data(), data.size())) {
    return Outage("a write was damaged on its way to the server");
  }
  SHALE_REMOTE_TRY(space_->Renew(token_, caller_));
  ServerMetrics& metrics = context_->metrics;
  const uint64_t end = written_ + data.size();
  uint64_t size = blob_->size;
  if (end > size &&
      metrics.stored_bytes + (end - size) > context_->options.disk_limit) {
    return IOStatus::NoSpace("the server has reached its disk limit of " +
                             std::to_string(context_->options.disk_limit) +
                             " bytes");
  }
  IOStatus s = WriteAt(fd_, blob_->path, written_, data, SystemError);
  if (!s.ok()) {
    ++metrics.disk_errors_total;
    return s;
  }
  // An upload from the writer's last session may still be writing these bytes.
  while (size < end && !blob_->size.compare_exchange_weak(size, end)) {
  }
  metrics.stored_bytes += end - std::min(size, end);
  metrics.written_bytes_total += data.size();
  blob_->modified = time(nullptr);
  const uint64_t from = RoundDown(written_, kWritebackSize);
  const uint64_t to = RoundDown(end, kWritebackSize);
  if (from < to) {
    sync_file_range(fd_.get(), static_cast<off_t>(from),
                    static_cast<off_t>(to - from), SYNC_FILE_RANGE_WRITE);
  }
  written_ = end;
  return IOStatus::OK();
}

IOStatus Upload::Sync(const SyncRequest& request) {
  const std::lock_guard lock(mutex_);
  SHALE_REMOTE_TRY(failure_);
  if (request.size != written_) {
    return IOStatus::InvalidArgument("a sync names bytes that did not arrive");
  }
  if (synced_ < written_) {
    // After a failure the kernel may drop the pages, so a second try would
    // succeed without them. Only writing them again helps.
    failure_ = CheckCall(fdatasync(fd_.get()), "syncing", blob_->path);
    if (!failure_.ok()) {
      ++context_->metrics.disk_errors_total;
      return failure_;
    }
    ++context_->metrics.syncs_total;
    synced_ = written_;
    if (!context_->cache.HasFreeFrames()) {
      posix_fadvise(fd_.get(), 0, 0, POSIX_FADV_DONTNEED);
    }
  }
  complete_ = request.close;
  return space_->Renew(token_, caller_);
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
