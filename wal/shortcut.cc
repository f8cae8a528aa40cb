// Compiled without access control, to keep the two writers' books for them.

#include "shale/db/wal_shortcut.h"

#include <algorithm>
#include <cstring>

#include "monitoring/iostats_context_imp.h"
#include "monitoring/perf_level_imp.h"
#include "shale/env/linked_files.h"
#include "shale/nvm_l0/short_crc.h"
#include "test_util/sync_point.h"
#include "util/coding.h"
#include "util/crc32c.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Null unless the layers in between have nothing to do.
FSWritableFile* BareWal(const WritableFileWriter& writer) {
  FSWritableFile* const file = writer.writable_file_.get();
  return IsWalWriter(file) && writer.buf_.CurrentSize() == 0 &&
                 !writer.seen_error() && !writer.ShouldNotifyListeners() &&
                 !writer.perform_data_verification_ &&
                 writer.checksum_generator_ == nullptr &&
                 perf_level <= PerfLevel::kEnableCount
             ? file
             : nullptr;
}

// The most that a record can take, with its headers and a block's padding.
size_t FramedSize(size_t size) {
  return size + (size / (log::kBlockSize / 2) + 3) * log::kHeaderSize;
}

// The log is blocks of 32 KiB. A record is cut where they end, and each part is
//
//   | masked CRC of the rest: 4 | length: 2 | type: 1 | bytes |
//
// with the length left out of the CRC. Zeros fill an end too short for that.
char* Frame(log::Writer* log, Slice record, char* out) {
  size_t& offset = log->block_offset_;
  for (bool first = true, last = false; !last; first = false) {
    if (log::kBlockSize - offset < log::kHeaderSize) {
      out = std::fill_n(out, log::kBlockSize - offset, '\0');
      offset = 0;
    }
    const size_t size =
        std::min(record.size(), log::kBlockSize - offset - log::kHeaderSize);
    last = size == record.size();
    const log::RecordType opening = last ? log::kFullType : log::kFirstType;
    const log::RecordType later = last ? log::kLastType : log::kMiddleType;
    const log::RecordType type = first ? opening : later;
    EncodeFixed32(out, crc32c::Mask(ExtendShortCrc(log->type_crc_[type],
                                                   record.data(), size)));
    EncodeFixed16(out + 4, static_cast<uint16_t>(size));
    out[6] = static_cast<char>(type);
    std::memcpy(out + log::kHeaderSize, record.data(), size);
    record.remove_prefix(size);
    out += log::kHeaderSize + size;
    offset += log::kHeaderSize + size;
  }
  return out;
}

// Making one costs as much as the sync of a mapped WAL.
const IOOptions& NoOptions() {
  static const auto* const options = new IOOptions;
  return *options;
}

// Only the writing thread stores to it.
void Advance(std::atomic<uint64_t>* size, uint64_t bytes) {
  size->store(size->load(std::memory_order_relaxed) + bytes,
              std::memory_order_release);
}

}  // namespace

std::optional<IOStatus> AddWalRecord(log::Writer* log,
                                     const WriteOptions& options,
                                     const Slice& record) {
  WritableFileWriter& writer = *log->file();
  FSWritableFile* const file = BareWal(writer);
  if (file == nullptr || log->manual_flush_ || log->recycle_log_files_ ||
      log->compress_ != nullptr ||
      options.rate_limiter_priority != Env::IO_TOTAL ||
      FramedSize(record.size()) > writer.buf_.Capacity()) {
    return std::nullopt;
  }
  TEST_SYNC_POINT("shale::AddWalRecord");
  char* const buffer = writer.buf_.BufferStart();
  const Slice framed(buffer, Frame(log, record, buffer) - buffer);
  writer.pending_sync_ = true;
  IOStatus s = file->Append(framed, NoOptions(), nullptr);
  if (s.ok()) {
    Advance(&writer.filesize_, framed.size());
    Advance(&writer.flushed_size_, framed.size());
    IOSTATS_ADD(bytes_written, framed.size());
  } else {
    writer.set_seen_error(s);
  }
  return s;
}

std::optional<IOStatus> SyncWal(WritableFileWriter* writer,
                                const IOOptions& options) {
  FSWritableFile* const file = BareWal(*writer);
  if (file == nullptr || !writer->pending_sync_) {
    return std::nullopt;
  }
  IOStatus s = file->Sync(options, nullptr);
  if (s.ok()) {
    writer->pending_sync_ = false;
  } else {
    writer->set_seen_error(s);
  }
  return s;
}

bool SyncWholeWal(log::Writer* log, IOStatus* s) {
  // A manual flush may be using the file's buffer from another thread.
  std::optional<IOStatus> synced =
      log->manual_flush_ ? std::nullopt : SyncWal(log->file(), NoOptions());
  if (synced) {
    *s = std::move(*synced);
  }
  return synced.has_value();
}

}  // namespace ROCKSDB_NAMESPACE::shale
