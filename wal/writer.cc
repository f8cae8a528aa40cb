#include "shale/wal/writer.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <typeinfo>

#include "db/log_format.h"
#include "shale/base/link_syncing_file.h"
#include "shale/wal/end.h"
#include "util/coding.h"
#include "util/crc32c.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A new WAL doubles within these bounds. Writers wait while it grows.
constexpr uint64_t kMinGrowth = 32 << 10;
constexpr uint64_t kMaxGrowth = kHugePage;

// Up to this, a second copy costs less than storing an append in three parts.
constexpr size_t kMaxStaged = 1024;

// If not, a file system above changes the bytes, as encryption does. It would
// turn the zeros past the end into garbage for stock's reader.
bool StartsWithRecord(const Slice& data) {
  constexpr size_t kTypeOffset = log::kHeaderSize - 1;
  const auto has_header_of = [&](size_t header) {
    if (data.size() < header) {
      return false;
    }
    const size_t size = header + DecodeFixed16(data.data() + 4);
    return size <= data.size() &&
           crc32c::Unmask(DecodeFixed32(data.data())) ==
               crc32c::Value(data.data() + kTypeOffset, size - kTypeOffset);
  };
  return has_header_of(log::kHeaderSize) ||
         has_header_of(log::kRecyclableHeaderSize);
}

class WalFile : public NvmFile {
 public:
  WalFile(std::shared_ptr<Container> container,
          std::shared_ptr<Container::Slot> slot, Descriptor fd,
          uint64_t expected_size)
      : NvmFile(std::move(container), std::move(slot), std::move(fd)),
        expected_size_(expected_size),
        mapped_(slot_->end != nullptr) {}

  IOStatus Append(const Slice& data) override {
    if (!failure_.ok() || data.empty()) {
      return failure_;
    }
    IOStatus s;
    const uint64_t end = size_ + data.size();
    if (mapped_ && size_ == 0 && !StartsWithRecord(data)) {
      container_->MapWals(false);
      s = Unmap();
    } else if (mapped_ && RoundUpToPage(end) > slot_->size) {
      s = Grow(end);
    }
    if (s.ok()) {
      s = mapped_ ? Store(data) : Write(data);
    }
    if (s.ok()) {
      size_ += data.size();
    }
    return s;
  }

  IOStatus Sync() override {
    return mapped_ || fdatasync(fd_.get()) == 0 ? IOStatus::OK()
                                                : ErrnoStatus("syncing", path_);
  }

  IOStatus Truncate(uint64_t size) override {
    IOStatus s = Unmap();
    return s.ok() ? NvmFile::Truncate(size) : s;
  }

  // A mapped WAL keeps its pages for the next, unless most went unused.
  IOStatus Close() override {
    return mapped_ && slot_->size <= 2 * size_ + kMinGrowth
               ? IOStatus::OK()
               : NvmFile::Truncate(size_);
  }

 private:
  // Stores whole cache lines only: part of one would have to be read first.
  IOStatus Store(const Slice& data) {
    const uint64_t end = size_ + data.size();
    IOStatus s;
    Slice rest = data;
    for (uint64_t at = size_; s.ok() && at < end;) {
      const size_t used = at % kCacheLine;
      size_t step = rest.size();
      if (used + step <= kMaxStaged) {
        s = StoreStaged(at, rest);
      } else if (used > 0) {
        step = kCacheLine - used;
        s = StoreStaged(at, Slice(rest.data(), step));
      } else {
        step -= step % kCacheLine;
        s = slot_->mapping->Store(at, Slice(rest.data(), step));
      }
      rest.remove_prefix(step);
      at += step;
    }
    container_->NoteWalWrite();
    return s.ok() ? static_cast<WalEndWriter&>(*slot_->end).Commit(data) : s;
  }

  // Stores `bytes` with the log before them in their first line, and zeros
  // after them in their last.
  IOStatus StoreStaged(uint64_t at, const Slice& bytes) {
    const size_t used = at % kCacheLine;
    const size_t end = used + bytes.size();
    const size_t whole = end - end % kCacheLine;
    std::memcpy(staged_.data() + used, bytes.data(), bytes.size());
    std::memset(staged_.data() + end, 0, kCacheLine);
    IOStatus s = slot_->mapping->Store(
        at - used,
        Slice(staged_.data(), whole == end ? end : whole + kCacheLine));
    if (whole > 0) {
      std::memcpy(staged_.data(), staged_.data() + whole, kCacheLine);
    }
    return s;
  }

  IOStatus Grow(uint64_t end) {
    const uint64_t step = std::clamp(end, kMinGrowth, kMaxGrowth);
    const uint64_t capacity = 2 * std::max(end + step, expected_size_);
    IOStatus s = Reserve(container_->huge_steps() && end + step > kHugePage
                             ? RoundDown(end + step, kHugePage)
                             : RoundUpToPage(end + step),
                         capacity);
    if (s.IsNoSpace() && mapped_) {
      s = Reserve(RoundUpToPage(end), capacity);
    }
    if (s.ok() && mapped_) {
      // A sync that has failed may succeed next time without doing anything.
      s = failure_ = slot_->mapping->SyncLength(slot_->size);
      slot_->failed_to_sync = !s.ok();
    }
    return s;
  }

  IOStatus Unmap() override {
    IOStatus s = container_->Seal(slot_.get());
    mapped_ = slot_->end != nullptr;
    return s;
  }

  const uint64_t expected_size_;
  std::atomic<bool> mapped_;  // Sync reads it from other threads.
  IOStatus failure_;
  // Between appends it starts with the log's last, unfinished line.
  alignas(kCacheLine) std::array<char, kMaxStaged + kCacheLine> staged_{};
};

// After NoSpace, Resume would flush the column families one by one, with a
// batch in the WAL that no memtable has. A crash in between would replay a part
// of it. Any other error takes a new open, which replays it whole or not at
// all.
class WalWriter : public LinkSyncingFile {
 public:
  using LinkSyncingFile::LinkSyncingFile;

  IOStatus Sync(const IOOptions& options, IODebugContext* dbg) override {
    IOStatus s = LinkSyncingFile::Sync(options, dbg);
    return s.IsNoSpace() ? IOStatus::IOError(s.getState()) : s;
  }
};

}  // namespace

IOStatus NewWalFile(const std::shared_ptr<Container>& container,
                    uint64_t expected_size, std::unique_ptr<NvmFile>* file) {
  std::shared_ptr<Container::Slot> slot;
  Descriptor fd;
  IOStatus s =
      container->NewWal(expected_size, WalEndWriter::Create, &slot, &fd);
  if (s.ok()) {
    *file = std::make_unique<WalFile>(container, std::move(slot), std::move(fd),
                                      expected_size);
  }
  return s;
}

std::unique_ptr<FSWritableFile> NewWalWriter(
    const std::string& path, std::unique_ptr<FSWritableFile> file) {
  return std::make_unique<WalWriter>(DirName(path), std::move(file));
}

bool IsWalWriter(const FSWritableFile* file) {
  // Addresses are enough for a type that no other library can have.
  return file != nullptr && &typeid(*file) == &typeid(WalWriter);
}

}  // namespace ROCKSDB_NAMESPACE::shale
