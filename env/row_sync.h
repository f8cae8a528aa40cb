// Makes the cells of a row durable together, where they are ordinary files.
//
// A sync waits for the disk and for the file system's journal, and a row has
// dozens of cells. So a cell's own sync only starts its writeback, and the row
// waits for them all before it enters the MANIFEST.

#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "rocksdb/file_system.h"
#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale {

class RowSync {
 public:
  explicit RowSync(std::atomic<uint64_t>* synced_cells)
      : synced_cells_(synced_cells) {}

  // Takes over the syncs of `*file`, which is new at `path` and still empty.
  void Adopt(const std::string& path, std::unique_ptr<FSWritableFile>* file);

  // Whether it holds as many descriptors as a flush should.
  bool full() const;

  // Syncs the files adopted so far, which must all be written.
  IOStatus Finish();

 private:
  struct Cell {
    std::string path;
    // Opened before the first write, so a sync reports any failed writeback.
    std::shared_ptr<Descriptor> fd;
  };

  std::atomic<uint64_t>* const synced_cells_;
  std::vector<Cell> unsynced_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
