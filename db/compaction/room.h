// What the machine has left for the cells on a disk. Any thread may call
// anything; only the Look functions make system calls.

#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "rocksdb/file_system.h"

namespace ROCKSDB_NAMESPACE::shale {

// What the guides of all DBs may take together.
uint64_t GuideRoom(uint64_t cgroup_limit, uint64_t anonymous_memory);

class Room {
 public:
  Room(std::shared_ptr<FileSystem> fs, std::string dir);

  void LookAtDisk();
  static void LookAtMemory();  // At most once a second, for the process.

  // UINT64_MAX / 4 if the file system does not tell.
  uint64_t free_disk() const { return free_disk_; }
  static uint64_t guides();

 private:
  const std::shared_ptr<FileSystem> fs_;
  const std::string dir_;
  std::atomic<uint64_t> free_disk_{UINT64_MAX / 4};
};

}  // namespace ROCKSDB_NAMESPACE::shale
