// Takes a WAL record straight to its file in nvm_dir.
//
// RocksDB's layers above a file are nothing beside a system call, but they cost
// more than the stores and the fence of a mapped WAL. These do the same work in
// fewer steps, and keep the writer's books for it. RocksDB frames the record.

#pragma once

#include <optional>

#include "file/writable_file_writer.h"

namespace ROCKSDB_NAMESPACE::shale {

// A friend of WritableFileWriter.
struct WalShortcut {
  // Whether `writer` has such a WAL with room in its buffer for `bytes`, and
  // nobody needs the layers: a wrapper, a listener, a timer, a checksum.
  static bool Takes(const WritableFileWriter& writer, size_t bytes);

  // As crc32c::Extend, and quicker for a short record.
  static uint32_t Checksum(uint32_t crc, const Slice& bytes);

  // REQUIRES: Takes.
  static void Append(WritableFileWriter* writer, const Slice& header,
                     const Slice& payload);

  // Each returns nothing, and has done nothing, if stock's code must do it.
  // Without `options`, Sync spares the caller making them.
  static std::optional<IOStatus> Flush(WritableFileWriter* writer,
                                       const IOOptions& options);
  static std::optional<IOStatus> Sync(WritableFileWriter* writer,
                                      const IOOptions* options = nullptr);
};

}  // namespace ROCKSDB_NAMESPACE::shale
