#include "shale/db/compaction/shedding.h"

#include <unordered_set>

namespace ROCKSDB_NAMESPACE::shale {

bool Shedding::Shed(const std::vector<Compaction*>& jobs) {
  Version& version = *jobs[0]->input_version();
  if (version.refs_ != static_cast<int>(jobs.size())) {
    return false;
  }
  std::unordered_set<const FileMetaData*> inputs;
  for (Compaction* job : jobs) {
    if (job->start_level() == 0) {
      inputs.insert(job->inputs(0)->begin(), job->inputs(0)->end());
    }
  }
  ColumnFamilyData& cfd = *version.cfd_;
  VersionStorageInfo& files = version.storage_info_;
  for (FileMetaData* file : std::exchange(files.files_[0], {})) {
    if (inputs.count(file) > 0) {
      files.file_locations_[file->fd.GetNumber()] = {0, files.files_[0].size()};
      files.files_[0].push_back(file);
      continue;
    }
    files.file_locations_.erase(file->fd.GetNumber());
    if (--file->refs == 0) {
      version.vset_->obsolete_files_.emplace_back(
          file, cfd.ioptions()->cf_paths[file->fd.GetPathId()].path,
          cfd.GetLatestMutableCFOptions()->uncache_aggressiveness,
          cfd.GetFileMetadataCacheReservationManager());
    }
  }
  return true;
}

}  // namespace ROCKSDB_NAMESPACE::shale
