#include "shale/db/compaction/quota.h"

#include "file/sst_file_manager_impl.h"
#include "util/mutexlock.h"

namespace ROCKSDB_NAMESPACE::shale {

Quota::Quota(SstFileManager* manager) {
  if (auto* impl = static_cast<SstFileManagerImpl*>(manager)) {
    const MutexLock lock(&impl->mu_);
    limit = impl->max_allowed_space_;
    used = impl->total_files_size_ + impl->compaction_buffer_size_;
    reserved = impl->cur_compactions_reserved_size_;
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
