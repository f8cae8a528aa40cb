// How small a cell would be in a deeper level, judged by packing its first
// entries as stock's builder packs a block.

#pragma once

#include <optional>

#include "rocksdb/advanced_options.h"
#include "table/block_based/block_builder.h"

namespace ROCKSDB_NAMESPACE::shale {

class PackingTrial {
 public:
  void Add(const Slice& internal_key, const Slice& value) {
    if (cell_bytes_ < kBlockBytes) {
      Take(internal_key, value);
    }
  }

  // Packed bytes for each byte of the cell. Nothing if it has no entry. It
  // may be called again, for another compression.
  std::optional<double> Finish(CompressionType type,
                               const CompressionOptions& options);

 private:
  static constexpr size_t kBlockBytes = 6 << 10;

  void Take(const Slice& internal_key, const Slice& value);

  BlockBuilder block_{16};
  std::optional<Slice> finished_;
  size_t cell_bytes_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
