// RocksDB's gauges, restated so that under a matrix they mean what they do in
// stock, where L0 is small and soon compacted.

#pragma once

#include <functional>

#include "db/version_edit.h"
#include "options/db_options.h"
#include "rocksdb/table_reader_caller.h"

namespace ROCKSDB_NAMESPACE {

class ColumnFamilyData;
class Version;
class VersionStorageInfo;

namespace shale {

// For L0, the count that stands for the same pressure beside the family's
// triggers. REQUIRES: the DB mutex.
int FilesAtLevel(ColumnFamilyData* cfd, int level);

// The lower of `stock_rate` and the pacing rate, where 0 is no limit.
uint64_t DelayedWriteRate(const ImmutableDBOptions& options,
                          uint64_t stock_rate);

// These take a Version with a matrix.
uint64_t EstimateKeys(const VersionStorageInfo& version);
uint64_t EstimateLiveBytes(const VersionStorageInfo& version);

// The tables of every Version in the list at `head`, of a family with a matrix.
// Stock hashes each file of each. REQUIRES: the DB mutex.
uint64_t TotalTableBytes(Version* head, Version* current);

// L0's bytes between two internal keys. `offset_of` finds a key in one file.
uint64_t ApproximateL0Size(
    const L0Index& index, const Slice& start, const Slice& end,
    TableReaderCaller caller,
    const std::function<uint64_t(const FdWithKeyRange&, const Slice&)>&
        offset_of);

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
