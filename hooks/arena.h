// Lets a new memtable take over the blocks of one that was just flushed.

#pragma once

#include <deque>
#include <memory>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// As `new char[bytes]`.
char* NewArenaBlock(size_t bytes);

// May take those of `blocks` that have the arena's usual size.
void OfferArenaBlocks(std::deque<std::unique_ptr<char[]>>* blocks,
                      size_t block_size);

}  // namespace ROCKSDB_NAMESPACE::shale
