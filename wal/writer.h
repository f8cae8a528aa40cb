// A WAL in a container. It is written through its mapping where a fence is all
// that a store needs and a mapping can be had, and by system calls elsewhere.

#pragma once

#include "rocksdb/file_system.h"
#include "shale/nvm_l0/nvm_file.h"

namespace ROCKSDB_NAMESPACE::shale {

// Its directory entry is durable at once.
IOStatus NewWalFile(const std::shared_ptr<Container>& container,
                    uint64_t expected_size, std::unique_ptr<NvmFile>* file);

// What RocksDB gets for the WAL `file`, which `path` links to. It syncs that
// link too, and a failed sync is never something to resume from.
std::unique_ptr<FSWritableFile> NewWalWriter(
    const std::string& path, std::unique_ptr<FSWritableFile> file);

// Whether NewWalWriter made it. `file` may be null.
bool IsWalWriter(const FSWritableFile* file);

}  // namespace ROCKSDB_NAMESPACE::shale
