// The pacing of writers.

#pragma once

#include "options/db_options.h"
#include "rocksdb/write_batch.h"

namespace ROCKSDB_NAMESPACE {

class ColumnFamilyData;
class InternalStats;

namespace shale {

// Sets the DB's write rate. Returns `condition`, or a worse one.
WriteStallCondition Pace(ColumnFamilyData* cfd, WriteStallCondition condition);

// Holds a write to that rate, without the DB mutex. The wait counts as a stall.
Status AwaitTurn(const Instance& db, const WriteOptions& options,
                 const WriteBatch& batch, Statistics* statistics,
                 InternalStats* internal_stats);

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
