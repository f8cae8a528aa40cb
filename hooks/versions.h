// The building of a Version, which under a matrix has a shape of its own.

#pragma once

#include "options/cf_options.h"

namespace ROCKSDB_NAMESPACE {

class ColumnFamilyData;
class VersionStorageInfo;

namespace shale {

// Whether the levels are stacks of runs. They have no target sizes then, and
// the base level is 1, so that a run may be written to any.
bool HasStacks(const ImmutableOptions& ioptions,
               const MutableCFOptions& options);

// `options` with the base level sized from the L0 budget.
MutableCFOptions WidenLevels(const ImmutableOptions& ioptions,
                             const MutableCFOptions& options);

// Keeps the readers of new cells open, whatever max_open_files is.
void PinCells(ColumnFamilyData* cfd, const VersionStorageInfo& version,
              const MutableCFOptions& options, const ReadOptions& read_options);

void LoadSketches(ColumnFamilyData* cfd, const VersionStorageInfo& version,
                  const MutableCFOptions& options,
                  const ReadOptions& read_options);

// Builds the L0 index of a new Version and restates its stall trigger.
void FinishVersion(const ImmutableOptions& ioptions,
                   const MutableCFOptions& options,
                   VersionStorageInfo* version);

// How full the matrix is, kept below 1 so that stock's picker leaves L0 alone.
double L0Score(const Matrix& matrix, uint64_t l0_bytes);

// The part of `l0_bytes` that counts as compaction debt.
uint64_t L0Debt(const Matrix& matrix, uint64_t l0_bytes);

// How many of `wanted` threads may open a family's tables.
int OpeningThreads(const ImmutableOptions& ioptions, int wanted);

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
