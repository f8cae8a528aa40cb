#include "shale/table/packing_trial.h"

#include "shale/table/row_format.h"
#include "util/compression.h"

namespace ROCKSDB_NAMESPACE::shale {

void PackingTrial::Take(const Slice& internal_key, const Slice& value) {
  const auto start = [](const Slice& bytes) {
    return Slice(bytes.data(), std::min(bytes.size(), 4 * kBlockBytes));
  };
  block_.Add(start(internal_key), start(value));
  cell_bytes_ +=
      start(internal_key).size() + start(value).size() + kCellEntryOverhead;
}

std::optional<double> PackingTrial::Finish(CompressionType type,
                                           const CompressionOptions& options) {
  if (cell_bytes_ == 0) {
    return std::nullopt;
  }
  if (!finished_) {
    finished_ = block_.Finish();
  }
  const Slice block = *finished_;
  size_t size = block.size();
  if (type != kNoCompression) {
    const CompressionContext context(type, options);
    const CompressionInfo info(options, context,
                               CompressionDict::GetEmptyDict(), type, 0);
    std::string compressed;
    if (CompressData(block, info, /*compress_format_version=*/2, &compressed)) {
      size = std::min(size, compressed.size());
    }
  }
  return static_cast<double>(size) / static_cast<double>(cell_bytes_);
}

}  // namespace ROCKSDB_NAMESPACE::shale
