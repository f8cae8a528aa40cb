// The files of a mirror.

#pragma once

#include "shale/remote/mirror/keeper.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

IOStatus NewMirrorReader(std::shared_ptr<ServerPair> pair,
                         const std::string& name,
                         std::unique_ptr<FSRandomAccessFile>* file);
IOStatus NewMirrorScanner(std::shared_ptr<ServerPair> pair,
                          const std::string& name,
                          std::unique_ptr<FSSequentialFile>* file);
IOStatus NewMirrorWriter(std::shared_ptr<Keeper> keeper,
                         const std::string& name,
                         std::unique_ptr<FSWritableFile>* file);

// CopyFile, which gives up once `stop` is set.
IOStatus CopyUnless(const std::atomic<bool>& stop, FileSource& from,
                    const std::string& name, Namespace& to);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
