// Reads: from the pool where the unit table allows, and by RPC for the rest.

#include <algorithm>

#include "shale/remote/client/fetch.h"
#include "shale/remote/client/files.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr size_t kScanBufferSize = 1 << 20;

bool IsBulk(const IOOptions& options) {
  switch (options.io_activity) {
    case Env::IOActivity::kFlush:
    case Env::IOActivity::kCompaction:
    case Env::IOActivity::kVerifyDBChecksum:
    case Env::IOActivity::kVerifyFileChecksums:
      return true;
    default:
      return false;
  }
}

void Add(std::atomic<uint64_t>& counter, uint64_t amount) {
  if (amount > 0) {
    counter.fetch_add(amount, std::memory_order_relaxed);
  }
}

class FileReader final : public FSRandomAccessFile {
 public:
  FileReader(std::shared_ptr<Core> core, FileRef ref, uint64_t size)
      : core_(std::move(core)),
        file_(std::make_shared<OpenFile>(std::move(ref), size)) {
    core_->Watch(file_);
  }
  ~FileReader() override { core_->CloseHandle(file_->ref.handle); }

  IOStatus Read(uint64_t offset, size_t n, const IOOptions& options,
                Slice* result, char* scratch,
                IODebugContext* /*dbg*/) const override {
    return ReadAs(IsBulk(options), offset, n, options, result, scratch);
  }

  IOStatus ReadAs(bool bulk, uint64_t offset, size_t n,
                  const IOOptions& options, Slice* result,
                  char* scratch) const {
    n = Clamp(offset, n);
    *result = Slice(scratch, n);
    if (n == 0) {
      return IOStatus::OK();
    }
    const size_t shard = ThreadShard();
    std::vector<Piece> missing;
    Begin(bulk, offset, n, scratch, /*request=*/0, shard, &missing);
    if (missing.empty()) {
      Add(core_->counters(shard).one_sided_reads, 1);
      return IOStatus::OK();
    }
    IOStatus s = Finish(bulk, options, /*requests=*/1, &missing);
    if (!s.ok()) {
      *result = Slice();
    }
    return s;
  }

  IOStatus MultiRead(FSReadRequest* requests, size_t count,
                     const IOOptions& options,
                     IODebugContext* /*dbg*/) override {
    const bool bulk = IsBulk(options);
    std::vector<Piece> missing;
    size_t nonempty = 0;
    for (size_t i = 0; i < count; ++i) {
      FSReadRequest& request = requests[i];
      const size_t n = Clamp(request.offset, request.len);
      request.result = Slice(request.scratch, n);
      request.status = IOStatus::OK();
      nonempty += n > 0;
      Begin(bulk, request.offset, n, request.scratch, i, ThreadShard(),
            &missing);
    }
    const IOStatus s = Finish(bulk, options, nonempty, &missing);
    if (!s.ok()) {
      for (const Piece& piece : missing) {
        requests[piece.request].result = Slice();
        requests[piece.request].status = s;
      }
    }
    return IOStatus::OK();
  }

  // What is resident in a mapped pool needs no readahead. For anything else
  // NotSupported makes RocksDB read ahead into its own buffer, with large reads
  // that are pipelined here.
  IOStatus Prefetch(uint64_t offset, size_t n, const IOOptions& /*options*/,
                    IODebugContext* /*dbg*/) override {
    const ReadGate::Pass pass(core_->gate());
    const Link* link = core_->pool_link();
    bool mapped = link != nullptr && link->mapped_pool() != nullptr;
    const uint64_t end = offset + Clamp(offset, n);
    for (uint64_t at = offset; mapped && at < end;
         at = RoundDown(at, kUnitSize) + kUnitSize) {
      mapped = file_->placements[at / kUnitSize].load() != kNotResident;
    }
    return mapped ? IOStatus::OK() : IOStatus::NotSupported();
  }

 private:
  size_t Clamp(uint64_t offset, size_t n) const {
    return offset < file_->size ? std::min<uint64_t>(n, file_->size - offset)
                                : 0;
  }

  // Does what needs no waiting, and adds the rest to `missing`.
  void Begin(bool bulk, uint64_t offset, size_t n, char* out, size_t request,
             size_t shard, std::vector<Piece>* missing) const {
    const ReadGate::Pass pass(core_->gate(), shard);
    const Link* link = core_->pool_link();
    const bool mapped = link != nullptr && link->mapped_pool() != nullptr;
    while (n > 0) {
      const auto size = static_cast<uint32_t>(
          std::min<uint64_t>(n, kUnitSize - offset % kUnitSize));
      Piece piece{offset, size, out, request};
      if (!bulk) {
        file_->CountAccess(piece.unit());
      }
      if (!mapped || !FetchTagged(*link, *file_, &piece)) {
        missing->push_back(piece);
      }
      offset += size;
      out += size;
      n -= size;
    }
  }

  // Fetches the rest of `requests` reads, and counts them.
  IOStatus Finish(bool bulk, const IOOptions& options, size_t requests,
                  std::vector<Piece>* missing) const {
    const bool hurried =
        options.timeout.count() > 0 && options.timeout < core_->timeout();
    const Deadline deadline =
        hurried ? After(options.timeout) : core_->NewDeadline();
    FetchUnlessMagic(*core_, *file_, bulk, deadline, missing);
    if (missing->size() > 1) {
      std::sort(missing->begin(), missing->end(),
                [](const Piece& a, const Piece& b) {
                  return std::tie(a.request, a.offset) <
                         std::tie(b.request, b.offset);
                });
    }
    Count(requests, *missing);
    if (missing->empty()) {
      return IOStatus::OK();
    }
    IOStatus s = FetchByRpc(*core_, *file_, bulk, deadline, *missing);
    return hurried && IsOutage(s) ? IOStatus::TimedOut(MessageOf(s)) : s;
  }

  // `missing` is sorted by request.
  void Count(size_t requests, const std::vector<Piece>& missing) const {
    uint64_t rpc_reads = 0;
    uint64_t magic_misses = 0;
    uint64_t bytes = 0;
    size_t last_rpc = SIZE_MAX;
    size_t last_miss = SIZE_MAX;
    for (const Piece& piece : missing) {
      bytes += piece.size;
      rpc_reads += std::exchange(last_rpc, piece.request) != piece.request;
      if (piece.magic_miss) {
        magic_misses +=
            std::exchange(last_miss, piece.request) != piece.request;
      }
    }
    Counters& counters = core_->counters();
    Add(counters.one_sided_reads, requests - rpc_reads);
    Add(counters.rpc_reads, rpc_reads);
    Add(counters.magic_misses, magic_misses);
    Add(counters.rpc_read_bytes, bytes);
  }

  const std::shared_ptr<Core> core_;
  const std::shared_ptr<OpenFile> file_;
};

// A sequential read is a copy or a check, so it is always a bulk transfer.
class FileScanner final : public FSSequentialFile {
 public:
  FileScanner(std::shared_ptr<Core> core, FileRef ref, uint64_t size)
      : reader_(std::move(core), std::move(ref), size), size_(size) {}

  IOStatus Read(size_t n, const IOOptions& options, Slice* result,
                char* scratch, IODebugContext* /*dbg*/) override {
    *result = Slice();
    n = std::min<uint64_t>(n, size_ - position_);
    if (n > ahead_.size()) {
      // A failure leaves the position as it was.
      ahead_ = Slice();
      if (n >= kScanBufferSize / 2) {
        SHALE_REMOTE_TRY(
            reader_.ReadAs(true, position_, n, options, result, scratch));
        position_ += n;
        return IOStatus::OK();
      }
      buffer_.resize(std::min<uint64_t>(kScanBufferSize, size_ - position_));
      SHALE_REMOTE_TRY(reader_.ReadAs(true, position_, buffer_.size(), options,
                                      &ahead_, buffer_.data()));
    }
    std::copy_n(ahead_.data(), n, scratch);
    *result = Slice(scratch, n);
    return Skip(n);
  }

  IOStatus Skip(uint64_t n) override {
    position_ += std::min(n, size_ - position_);
    ahead_.remove_prefix(std::min<uint64_t>(n, ahead_.size()));
    return IOStatus::OK();
  }

 private:
  FileReader reader_;
  const uint64_t size_;
  uint64_t position_ = 0;
  std::vector<char> buffer_;
  Slice ahead_;  // The part of buffer_ from position_ on.
};

}  // namespace

std::unique_ptr<FSRandomAccessFile> NewFileReader(std::shared_ptr<Core> core,
                                                  FileRef ref, uint64_t size) {
  return std::make_unique<FileReader>(std::move(core), std::move(ref), size);
}

std::unique_ptr<FSSequentialFile> NewFileScanner(std::shared_ptr<Core> core,
                                                 FileRef ref, uint64_t size) {
  return std::make_unique<FileScanner>(std::move(core), std::move(ref), size);
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
