#include "shale/db/compaction/level_sums.h"

#include <algorithm>

namespace ROCKSDB_NAMESPACE::shale {

LevelSums::LevelSums(const KeyOrder& order,
                     const std::vector<FileMetaData*>& files)
    : order_(order), files_(files), bytes_before_{0} {
  uint64_t loaded = 0;
  for (const FileMetaData* file : files) {
    bytes_before_.push_back(bytes() + file->fd.GetFileSize());
    range_hides += file->compensated_range_deletion_size;
    if (file->num_entries > 0) {
      loaded += file->fd.GetFileSize();
      puts += static_cast<double>(file->num_entries - file->num_deletions);
      deletions += static_cast<double>(file->num_deletions);
    }
  }
  if (loaded > 0) {
    const double scale =
        static_cast<double>(bytes()) / static_cast<double>(loaded);
    puts *= scale;
    deletions *= scale;
  }
}

uint64_t LevelSums::BytesIn(const FileRange& range) const {
  const auto begin = std::partition_point(
      files_.begin(), files_.end(), [&](const FileMetaData* file) {
        return FileRange(order_, *file).EndsBefore(order_, range.first);
      });
  const auto end =
      std::partition_point(begin, files_.end(), [&](const FileMetaData* file) {
        return !range.EndsBefore(order_, FileRange(order_, *file).first);
      });
  return bytes_before_[end - files_.begin()] -
         bytes_before_[begin - files_.begin()];
}

}  // namespace ROCKSDB_NAMESPACE::shale
