// A cell or WAL that starts in persistent memory, and moves to the place of its
// link if it outgrows the space there.

#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "rocksdb/file_system.h"
#include "shale/nvm_l0/nvm_file.h"

namespace ROCKSDB_NAMESPACE::shale {

// Links `path` to `file`. A move adds one to `*spills`.
IOStatus NewSpillingFile(const std::string& path, std::unique_ptr<NvmFile> file,
                         std::shared_ptr<std::atomic<uint64_t>> spills,
                         std::unique_ptr<FSWritableFile>* result);

}  // namespace ROCKSDB_NAMESPACE::shale
