// Tells which files of a directory somebody has opened, in any process.
//
// A recycled file is overwritten, so nobody may be reading it, and a reader may
// be stock RocksDB or cp, which take no lock. A lease would tell, but needs a
// descriptor for each cell. So one inotify instance serves the process, and a
// file that was ever opened from outside, or was there at a fork(), is deleted
// and not recycled.

#pragma once

#include <memory>
#include <set>
#include <string>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

class OpenWatch {
 public:
  // Null if the system has no watch to spare.
  static std::unique_ptr<OpenWatch> Start(const std::string& dir);

  OpenWatch(const OpenWatch&) = delete;
  OpenWatch& operator=(const OpenWatch&) = delete;
  ~OpenWatch();

  // Starts, or starts again, to vouch for `name`. Call it after your own open,
  // and before anyone else can learn the name.
  void Guard(const std::string& name);

  // Stops vouching for `name`. Returns whether it went unopened until now.
  bool Release(const std::string& name);

 private:
  class Hub;

  explicit OpenWatch(int id) : id_(id) {}

  const int id_;
  std::set<std::string> unopened_;  // Under the hub's mutex.
};

}  // namespace ROCKSDB_NAMESPACE::shale
