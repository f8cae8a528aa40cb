// Writes stream to the server without waiting for replies. The writer keeps
// every byte until a sync has covered it, and after any failure it resumes the
// upload at the last sync and sends the rest again.

#include <algorithm>

#include "shale/remote/auth.h"
#include "shale/remote/client/files.h"
#include "util/crc32c.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// The writer syncs rather than keep more than this many messages: 16 MiB.
constexpr size_t kMaxUnsyncedChunks = 64;

class FileWriter final : public FSWritableFile {
 public:
  FileWriter(std::shared_ptr<Core> core, Lease lease, uint64_t file_id)
      : core_(std::move(core)),
        lease_(std::move(lease)),
        file_id_(file_id),
        handle_(core_->NewHandle()),
        lane_(core_->ClaimUploadLane()) {}

  ~FileWriter() override {
    if (!failed_) {
      Close(IOOptions(), nullptr).PermitUncheckedError();
    }
    Release();
  }

  IOStatus Create(const std::string& name) {
    new_name_ = name;
    return Upload(Finish::kNothing);
  }

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions& /*options*/,
                  IODebugContext* /*dbg*/) override {
    SHALE_REMOTE_TRY(CheckUsable());
    for (Slice rest = data; !rest.empty();) {
      const size_t index = (size_ - synced_) / kMaxDataSize;
      if (index == chunks_.size()) {
        chunks_.emplace_back(new char[kMaxDataSize]);
      }
      const size_t used = (size_ - synced_) % kMaxDataSize;
      const size_t step = std::min(rest.size(), kMaxDataSize - used);
      memcpy(chunks_[index].get() + used, rest.data(), step);
      rest.remove_prefix(step);
      size_ += step;
      if (used + step == kMaxDataSize) {
        // The caller cannot know how much of its data a failure has taken.
        torn_ = Upload(index + 1 == kMaxUnsyncedChunks ? Finish::kSync
                                                       : Finish::kNothing);
        SHALE_REMOTE_TRY(torn_);
      }
    }
    return IOStatus::OK();
  }

  // A part of a chunk waits for the rest of it, or for a sync.
  IOStatus Flush(const IOOptions& /*options*/,
                 IODebugContext* /*dbg*/) override {
    return CheckUsable();
  }

  IOStatus Sync(const IOOptions& /*options*/,
                IODebugContext* /*dbg*/) override {
    SHALE_REMOTE_TRY(CheckUsable());
    return Upload(Finish::kSync);
  }

  // Syncs too: afterwards nobody could repair or report a loss.
  IOStatus Close(const IOOptions& /*options*/,
                 IODebugContext* /*dbg*/) override {
    if (closed_) {
      return torn_;
    }
    if (torn_.ok() && synced_ < size_) {
      torn_ = Upload(Finish::kClose);
    } else if (const auto link = core_->CurrentLink();
               link != nullptr && link->serial() == link_serial_) {
      // Nothing is at stake but the file's place in the pool, so try only once.
      Empty reply;
      link->Call(SyncRequest{handle_, size_, /*close=*/true},
                 core_->NewDeadline(), &reply)
          .PermitUncheckedError();
    }
    Release();
    return torn_;
  }

  IOStatus Truncate(uint64_t size, const IOOptions& /*options*/,
                    IODebugContext* /*dbg*/) override {
    return size == size_ ? IOStatus::OK()
                         : IOStatus::NotSupported("remote files only grow");
  }

  uint64_t GetFileSize(const IOOptions& /*options*/,
                       IODebugContext* /*dbg*/) override {
    return size_;
  }

 private:
  enum class Finish { kNothing, kSync, kClose };

  IOStatus CheckUsable() const {
    return closed_ ? IOStatus::InvalidArgument("the remote file is closed")
                   : torn_;
  }

  void Release() {
    if (!std::exchange(closed_, true)) {
      chunks_.clear();
      core_->CloseHandle(handle_);
      core_->ReturnUploadLane(lane_);
    }
  }

  IOStatus Upload(Finish finish) {
    const auto start = Clock::now();
    const Deadline deadline = core_->NewDeadline();
    IOStatus s = core_->Retry(deadline, [&](Link& link) {
      IOStatus attempt =
          link.OnUploadLane(lane_, deadline, [&](Connection& connection) {
            return UploadOn(connection, link.serial(), finish, deadline);
          });
      link_serial_ = attempt.ok() ? link.serial() : 0;
      return attempt;
    });
    if (finish != Finish::kNothing) {
      core_->counters().sync_latency.AddSince(start);
    }
    failed_ = !s.ok();
    return s;
  }

  IOStatus UploadOn(Connection& connection, uint64_t link_serial, Finish finish,
                    Deadline deadline) {
    Empty reply;
    if (link_serial != link_serial_) {
      SHALE_REMOTE_TRY(connection.Call(
          CreateRequest{lease_, handle_, file_id_, new_name_, synced_},
          deadline, &reply));
      new_name_.clear();
      core_->counters().resent_bytes += sent_ - synced_;
      sent_ = synced_;
    }
    while (sent_ < size_) {
      const Slice data(chunks_[(sent_ - synced_) / kMaxDataSize].get(),
                       std::min<uint64_t>(kMaxDataSize, size_ - sent_));
      const uint32_t crc = crc32c::Value(data.data(), data.size());
      SHALE_REMOTE_TRY(connection.SendRequest(WriteRequest{handle_, sent_, crc},
                                              deadline, data));
      sent_ += data.size();
    }
    if (finish != Finish::kNothing) {
      SHALE_REMOTE_TRY(
          connection.Call(SyncRequest{handle_, size_, finish == Finish::kClose},
                          deadline, &reply));
      synced_ = size_;
    }
    return IOStatus::OK();
  }

  const std::shared_ptr<Core> core_;
  const Lease lease_;
  const uint64_t file_id_;
  const uint64_t handle_;
  const size_t lane_;
  std::string new_name_;  // Until the file is created.

  // The link on which the upload is in good order, or 0. While there is one,
  // sent_ is a whole number of chunks past synced_.
  uint64_t link_serial_ = 0;
  uint64_t synced_ = 0;
  uint64_t sent_ = 0;
  uint64_t size_ = 0;
  std::vector<std::unique_ptr<char[]>> chunks_;  // The bytes from synced_ on.

  IOStatus torn_;        // Why an Append or Close failed; that is final.
  bool failed_ = false;  // Whether the last upload did. A Sync may be repeated.
  bool closed_ = false;
};

}  // namespace

IOStatus NewFileWriter(std::shared_ptr<Core> core, const Lease& lease,
                       const std::string& name,
                       std::unique_ptr<FSWritableFile>* file) {
  uint64_t file_id = 0;
  SHALE_REMOTE_TRY(NewRandomId(&file_id));
  auto writer = std::make_unique<FileWriter>(std::move(core), lease, file_id);
  SHALE_REMOTE_TRY(writer->Create(name));
  *file = std::move(writer);
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
