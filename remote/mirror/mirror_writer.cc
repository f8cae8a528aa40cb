// Writes a file to both servers. One that fails is left out for the rest of the
// file, unless it is the last, whose outage is ridden out as without a mirror.

#include "shale/remote/mirror/files.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class MirrorWriter final : public FSWritableFile {
 public:
  MirrorWriter(std::shared_ptr<Keeper> keeper, std::string name,
               Keeper::Leases leases)
      : keeper_(std::move(keeper)),
        name_(std::move(name)),
        leases_(std::move(leases)) {}

  // A file that was not closed may be only a beginning, so it gets no name.
  ~MirrorWriter() override {
    if (!closed_) {
      End(IOStatus::Aborted());
    }
  }

  IOStatus Create() {
    return OnEach([&](size_t side) {
      return leases_[side]->NewWritableFile(PartName(name_), &copies_[side]);
    });
  }

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions& options,
                  IODebugContext* dbg) override {
    size_ += data.size();
    return OnEach(
        [&](size_t side) { return copies_[side]->Append(data, options, dbg); });
  }

  IOStatus Flush(const IOOptions& options, IODebugContext* dbg) override {
    return OnEach(
        [&](size_t side) { return copies_[side]->Flush(options, dbg); });
  }

  IOStatus Sync(const IOOptions& options, IODebugContext* dbg) override {
    return OnEach(
        [&](size_t side) { return copies_[side]->Sync(options, dbg); });
  }

  IOStatus Close(const IOOptions& options, IODebugContext* dbg) override {
    if (!closed_) {
      End(OnEach([&](size_t side) {
        SHALE_REMOTE_TRY(copies_[side]->Close(options, dbg));
        return leases_[side]->RenameFile(PartName(name_), name_);
      }));
    }
    return *closed_;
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
  template <class Step>
  IOStatus OnEach(const Step& step) {
    if (closed_) {
      return IOStatus::InvalidArgument("the remote file is closed");
    }
    SHALE_REMOTE_TRY(keeper_->fence());
    ServerPair& pair = keeper_->pair();
    for (const size_t side : kBothSides) {
      const bool last = leases_[OtherSide(side)] == nullptr;
      std::optional<Haste> haste;
      if (!last) {
        haste.emplace(pair.patience());
      }
      const IOStatus s = leases_[side] != nullptr ? step(side) : IOStatus::OK();
      if (s.ok()) {
        continue;
      }
      pair.Note(side, s);
      if (last) {
        // Only the keeper can tell a wiped server from a successor.
        return pair.Describe(s.IsIOFenced() ? Outage(MessageOf(s)) : s);
      }
      pair.CountFailover();
      copies_[side].reset();
      leases_[side].reset();
    }
    return IOStatus::OK();
  }

  void End(const IOStatus& s) {
    closed_ = s;
    const Haste haste(keeper_->pair().patience());
    copies_ = {};
    keeper_->EndWrite(name_, s.ok() ? leases_ : Keeper::Leases(), size_);
    leases_ = {};
  }

  const std::shared_ptr<Keeper> keeper_;
  const std::string name_;
  Keeper::Leases leases_;
  BySide<std::unique_ptr<FSWritableFile>> copies_;
  uint64_t size_ = 0;
  std::optional<IOStatus> closed_;
};

}  // namespace

IOStatus NewMirrorWriter(std::shared_ptr<Keeper> keeper,
                         const std::string& name,
                         std::unique_ptr<FSWritableFile>* file) {
  Keeper::Leases leases;
  SHALE_REMOTE_TRY(keeper->BeginWrite(name, &leases));
  auto writer = std::make_unique<MirrorWriter>(std::move(keeper), name,
                                               std::move(leases));
  SHALE_REMOTE_TRY(writer->Create());
  *file = std::move(writer);
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
