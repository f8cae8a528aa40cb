// The page that a mapped WAL keeps beside it, as far as the container deals
// with it. wal/end.h says what it holds.

#pragma once

#include <memory>
#include <string>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale {

inline std::string WalEndPath(const std::string& wal_path) {
  return wal_path.substr(0, wal_path.rfind('.')) + ".end";
}

class SidePage {
 public:
  // Makes a durable one, or none if it cannot be mapped.
  using Factory = IOStatus (*)(const std::string& wal_path,
                               std::unique_ptr<SidePage>* page);

  virtual ~SidePage() = default;

  virtual uint64_t length() const = 0;  // Of the log.

  // Empties the log, and fences this thread's stores.
  virtual IOStatus Reset() = 0;

  // From now on the log is as long as its file.
  virtual IOStatus Resign() = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
