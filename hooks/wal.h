// Takes a WAL record straight to its file in nvm_dir.
//
// RocksDB's layers above a file are nothing beside a system call, but they cost
// more than the stores and the fence of a mapped WAL. These do the same work in
// one step. Each returns nothing, and has done nothing, if the file is not such
// a WAL or somebody needs those layers: a wrapper, a listener, a rate limiter.

#pragma once

#include <optional>

#include "db/log_writer.h"
#include "file/writable_file_writer.h"

namespace ROCKSDB_NAMESPACE::shale {

std::optional<IOStatus> AddWalRecord(log::Writer* log,
                                     const WriteOptions& options,
                                     const Slice& record);

std::optional<IOStatus> SyncWal(WritableFileWriter* writer,
                                const IOOptions& options);

// The same for a synced write, which then needs no IOOptions and no timer.
// Returns whether it has set `*s`.
bool SyncWholeWal(log::Writer* log, IOStatus* s);

}  // namespace ROCKSDB_NAMESPACE::shale
