// What any key range of a level below L0 holds, by whole files.

#pragma once

#include <vector>

#include "shale/db/file_range.h"

namespace ROCKSDB_NAMESPACE::shale {

class LevelSums {
 public:
  LevelSums(const KeyOrder& order, const std::vector<FileMetaData*>& files);

  uint64_t bytes() const { return bytes_before_.back(); }
  uint64_t BytesIn(const FileRange& range) const;

  // Stock does not load the properties of every file, so these are scaled up
  // from the files that it has loaded.
  double puts = 0;
  double deletions = 0;

  uint64_t range_hides = 0;  // What its range tombstones cover below it.

 private:
  const KeyOrder& order_;
  const std::vector<FileMetaData*>& files_;
  std::vector<uint64_t> bytes_before_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
