// The bytes of one file on the server's disk, whatever names it has.

#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "shale/remote/system.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

struct Blob {
  Blob(uint64_t file_id, std::string file_path)
      : id(file_id), path(std::move(file_path)) {}

  const uint64_t id;
  const std::string path;

  // Bytes up to `size` have been written, and never change.
  std::atomic<uint64_t> size{0};
  std::atomic<uint64_t> modified{0};

  // A blob is removed once it has no name, nobody holds it and `keep_until`
  // has passed. Names change and holds are taken under its namespace's mutex.
  // A holder that leaves sets `keep_until` first.
  uint32_t names = 0;
  std::atomic<uint32_t> holds{0};
  std::atomic<Deadline> keep_until{};
  std::atomic<bool> removed{false};
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
