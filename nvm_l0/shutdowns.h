// An NVDIMM counts the power cuts at which it may have lost stores that were
// fenced. A namespace on one keeps that count in its DEVICE file, and compares
// it as libpmem2_unsafe_shutdown(7) says to.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale {

struct ShutdownCount {
  std::string device_id;
  uint64_t count = 0;
};

class ShutdownRecord {
 public:
  explicit ShutdownRecord(const std::string& namespace_dir)
      : dir_(namespace_dir), path_(namespace_dir + "/DEVICE") {}

  const std::string& path() const { return path_; }

  // Whether the count has risen, and the writer of `generation`, which is the
  // last, had not closed.
  IOStatus Struck(uint64_t generation, bool* struck) const;

  // For the namespace's writer. They do nothing if the device keeps no count.
  IOStatus Begin();
  IOStatus End(uint64_t generation) const;

 private:
  IOStatus Write(uint64_t closed_generation) const;

  const std::string dir_;
  const std::string path_;
  std::optional<ShutdownCount> at_begin_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
