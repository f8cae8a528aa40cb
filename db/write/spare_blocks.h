// The blocks of flushed memtables, kept a moment for the next ones.
//
// The heap would give their pages back to the kernel, and with large values the
// faults on them are a sixth of a put. A block is kept only in place of one
// that is about to be allocated, so memory stays within its last peak. Nobody
// waits for the lock: whoever finds it taken uses the heap.

#pragma once

#include <cstdint>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// Frees those that have lain for a second. Blocks are kept from a call of this
// until one of the next, so only while some DB has a matrix.
void TrimSpareBlocks();
void DropSpareBlocks();

// For the whole process.
uint64_t ReusedBlocks();

}  // namespace ROCKSDB_NAMESPACE::shale
