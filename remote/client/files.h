// RocksDB's file interfaces over a Core.

#pragma once

#include <memory>
#include <string>

#include "rocksdb/file_system.h"
#include "shale/remote/client/core.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// These two take over a handle that is open on the server.
std::unique_ptr<FSRandomAccessFile> NewFileReader(std::shared_ptr<Core> core,
                                                  FileRef ref, uint64_t size);
std::unique_ptr<FSSequentialFile> NewFileScanner(std::shared_ptr<Core> core,
                                                 FileRef ref, uint64_t size);

IOStatus NewFileWriter(std::shared_ptr<Core> core, const Lease& lease,
                       const std::string& name,
                       std::unique_ptr<FSWritableFile>* file);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
