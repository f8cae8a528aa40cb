#include "monitoring/iostats_context_imp.h"
#include "monitoring/perf_level_imp.h"
#include "shale/hooks/wal.h"
#include "shale/wal/short_crc.h"
#include "shale/wal/writer.h"
#include "test_util/sync_point.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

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

bool WalShortcut::Takes(const WritableFileWriter& writer, size_t bytes) {
  return IsWalWriter(writer.writable_file_.get()) &&
         writer.buf_.CurrentSize() + bytes <= writer.buf_.Capacity() &&
         !writer.seen_error() && !writer.ShouldNotifyListeners() &&
         !writer.perform_data_verification_ &&
         writer.checksum_generator_ == nullptr &&
         perf_level <= PerfLevel::kEnableCount;
}

uint32_t WalShortcut::Checksum(uint32_t crc, const Slice& bytes) {
  return ExtendShortCrc(crc, bytes.data(), bytes.size());
}

void WalShortcut::Append(WritableFileWriter* writer, const Slice& header,
                         const Slice& payload) {
  TEST_SYNC_POINT("shale::AddWalRecord");
  writer->buf_.Append(header.data(), header.size());
  writer->buf_.Append(payload.data(), payload.size());
  writer->pending_sync_ = true;
  Advance(&writer->filesize_, header.size() + payload.size());
}

std::optional<IOStatus> WalShortcut::Flush(WritableFileWriter* writer,
                                           const IOOptions& options) {
  if (!Takes(*writer, 0) || writer->buf_.CurrentSize() == 0 ||
      options.rate_limiter_priority != Env::IO_TOTAL) {
    return std::nullopt;
  }
  const Slice bytes(writer->buf_.BufferStart(), writer->buf_.CurrentSize());
  // As in stock, bytes that failed are not sent again.
  writer->buf_.Size(0);
  IOStatus s = writer->writable_file_.get()->Append(bytes, options, nullptr);
  if (s.ok()) {
    Advance(&writer->flushed_size_, bytes.size());
    IOSTATS_ADD(bytes_written, bytes.size());
  } else {
    writer->set_seen_error(s);
  }
  return s;
}

std::optional<IOStatus> WalShortcut::Sync(WritableFileWriter* writer,
                                          const IOOptions* options) {
  if (!Takes(*writer, 0) || writer->buf_.CurrentSize() > 0 ||
      !writer->pending_sync_) {
    return std::nullopt;
  }
  IOStatus s = writer->writable_file_.get()->Sync(
      options != nullptr ? *options : NoOptions(), nullptr);
  if (s.ok()) {
    writer->pending_sync_ = false;
  } else {
    writer->set_seen_error(s);
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
