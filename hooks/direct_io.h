// Reads a compaction's input past the page cache.
//
// Stock's use_direct_io_for_flush_and_compaction covers only the writes, since
// a compaction borrows the reader that serves Gets. A wide base level is
// rewritten too often for that: filling and emptying the page cache would be a
// quarter of the work. So under a matrix, such a compaction opens a reader of
// its own.

#pragma once

#include <functional>
#include <memory>

#include "options/cf_options.h"
#include "table/table_reader.h"

namespace ROCKSDB_NAMESPACE::shale {

inline bool ReadsDirectly(const ImmutableOptions& ioptions,
                          const FileOptions& file_options, int level) {
  return ioptions.shale_family != nullptr && level > 0 &&
         file_options.compaction_readahead_size > 0 &&
         ioptions.use_direct_io_for_flush_and_compaction &&
         !ioptions.use_direct_reads && !ioptions.allow_mmap_reads;
}

using OpenTable =
    std::function<Status(const FileOptions&, std::unique_ptr<TableReader>*)>;

// An iterator for a compaction, which owns the reader that `open` gives.
InternalIterator* NewDirectInput(const ReadOptions& options,
                                 const FileOptions& file_options,
                                 const OpenTable& open);

}  // namespace ROCKSDB_NAMESPACE::shale
