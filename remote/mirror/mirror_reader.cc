// A file is read from the server that last served it. It is opened on the other
// only when that fails, so only one server's pool holds it.

#include "shale/remote/mirror/files.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// Thread-safe. Readers use a copy without a lock, so one that is replaced is
// kept. That happens at most once for each reconnection.
class MirrorReader final : public FSRandomAccessFile {
 public:
  MirrorReader(std::shared_ptr<ServerPair> pair, std::string name)
      : pair_(std::move(pair)), name_(std::move(name)) {}

  IOStatus Open() const {
    return OnCopy([](FSRandomAccessFile&) { return IOStatus::OK(); });
  }

  IOStatus Read(uint64_t offset, size_t n, const IOOptions& options,
                Slice* result, char* scratch,
                IODebugContext* dbg) const override {
    *result = Slice();
    return OnCopy([&](FSRandomAccessFile& copy) {
      return copy.Read(offset, n, options, result, scratch, dbg);
    });
  }

  IOStatus MultiRead(FSReadRequest* requests, size_t count,
                     const IOOptions& options, IODebugContext* dbg) override {
    const IOStatus s = OnCopy([&](FSRandomAccessFile& copy) {
      IOStatus first = copy.MultiRead(requests, count, options, dbg);
      for (size_t i = 0; first.ok() && i < count; ++i) {
        first = requests[i].status;
      }
      return first;
    });
    for (size_t i = 0; !s.ok() && i < count; ++i) {
      requests[i].result = Slice();
      requests[i].status = s;
    }
    return IOStatus::OK();
  }

  IOStatus Prefetch(uint64_t offset, size_t n, const IOOptions& options,
                    IODebugContext* dbg) override {
    FSRandomAccessFile* copy = copies_[side_];
    return copy != nullptr ? copy->Prefetch(offset, n, options, dbg)
                           : IOStatus::NotSupported();
  }

 private:
  template <class Use>
  IOStatus OnCopy(const Use& use) const {
    const size_t last = side_.load(std::memory_order_relaxed);
    size_t side = last;
    IOStatus s =
        pair_->OnEither(ServerPair::Wait::kAlways, &side, [&](size_t turn) {
          FSRandomAccessFile* copy = copies_[turn];
          IOStatus used = copy != nullptr ? use(*copy) : IOStatus::NotFound();
          if (used.ok() || IsOutage(used) || used.IsTimedOut()) {
            return used;
          }
          // A server that was wiped and filled again has it under a new id.
          SHALE_REMOTE_TRY(Reopen(turn, copy, used));
          return use(*copies_[turn]);
        });
    if (side != last) {
      side_.store(side, std::memory_order_relaxed);
    }
    return s;
  }

  // Gives `failure` back if a new copy would be no better than `failed`.
  IOStatus Reopen(size_t side, const FSRandomAccessFile* failed,
                  const IOStatus& failure) const {
    const uint64_t reconnects = pair_->client(side)->GetStats().reconnects;
    std::unique_lock lock(mutex_);
    if (copies_[side] != failed) {
      return IOStatus::OK();
    }
    if (failed != nullptr && reconnects_[side] == reconnects) {
      return failure;
    }
    lock.unlock();
    std::shared_ptr<Namespace> space;
    std::unique_ptr<FSRandomAccessFile> copy;
    SHALE_REMOTE_TRY(pair_->OpenSpace(side, &space));
    SHALE_REMOTE_TRY(space->NewRandomAccessFile(name_, &copy));
    lock.lock();
    if (copies_[side] == failed) {
      reconnects_[side] = reconnects;
      copies_[side] = opened_.emplace_back(std::move(copy)).get();
    }
    return IOStatus::OK();
  }

  const std::shared_ptr<ServerPair> pair_;
  const std::string name_;
  mutable std::atomic<size_t> side_{0};
  mutable BySide<std::atomic<FSRandomAccessFile*>> copies_{};

  mutable std::mutex mutex_;
  mutable BySide<uint64_t> reconnects_{};  // When each copy was opened.
  mutable std::vector<std::unique_ptr<FSRandomAccessFile>> opened_;
};

class MirrorScanner final : public FSSequentialFile {
 public:
  MirrorScanner(std::shared_ptr<ServerPair> pair, std::string name)
      : pair_(std::move(pair)), name_(std::move(name)) {}

  IOStatus Read(size_t n, const IOOptions& options, Slice* result,
                char* scratch, IODebugContext* dbg) override {
    *result = Slice();
    IOStatus s =
        OnCopy([&] { return copy_->Read(n, options, result, scratch, dbg); });
    position_ += s.ok() ? result->size() : 0;
    return s;
  }

  IOStatus Skip(uint64_t n) override {
    IOStatus s = OnCopy([&] { return copy_->Skip(n); });
    position_ += s.ok() ? std::min(n, UINT64_MAX - position_) : 0;
    return s;
  }

 private:
  template <class Use>
  IOStatus OnCopy(const Use& use) {
    return pair_->OnEither(ServerPair::Wait::kAlways, &side_, [&](size_t turn) {
      if (copy_ == nullptr || turn != side_) {
        std::shared_ptr<Namespace> space;
        copy_.reset();
        SHALE_REMOTE_TRY(pair_->OpenSpace(turn, &space));
        SHALE_REMOTE_TRY(space->NewSequentialFile(name_, &copy_));
        SHALE_REMOTE_TRY(copy_->Skip(position_));
      }
      IOStatus s = use();
      if (!s.ok()) {
        copy_.reset();
      }
      return s;
    });
  }

  const std::shared_ptr<ServerPair> pair_;
  const std::string name_;
  size_t side_ = 0;
  std::unique_ptr<FSSequentialFile> copy_;
  uint64_t position_ = 0;
};

}  // namespace

IOStatus NewMirrorReader(std::shared_ptr<ServerPair> pair,
                         const std::string& name,
                         std::unique_ptr<FSRandomAccessFile>* file) {
  auto reader = std::make_unique<MirrorReader>(std::move(pair), name);
  SHALE_REMOTE_TRY(reader->Open());
  *file = std::move(reader);
  return IOStatus::OK();
}

IOStatus NewMirrorScanner(std::shared_ptr<ServerPair> pair,
                          const std::string& name,
                          std::unique_ptr<FSSequentialFile>* file) {
  auto scanner = std::make_unique<MirrorScanner>(std::move(pair), name);
  SHALE_REMOTE_TRY(scanner->Skip(0));  // Opens it.
  *file = std::move(scanner);
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
