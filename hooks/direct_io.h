// Direct IO in a family with a matrix.

#pragma once

#include <functional>
#include <memory>

#include "options/cf_options.h"
#include "table/table_reader.h"

namespace ROCKSDB_NAMESPACE::shale {

// Stock's use_direct_io_for_flush_and_compaction covers only the writes, since
// a compaction borrows the reader that serves Gets. A wide base level is
// rewritten too often for that: filling and emptying the page cache would be a
// quarter of the work. So under a matrix, such a compaction opens a reader of
// its own.
bool ReadsDirectly(const ImmutableOptions& ioptions,
                   const FileOptions& file_options, int level);

using OpenTable =
    std::function<Status(const FileOptions&, std::unique_ptr<TableReader>*)>;

// An iterator for a compaction, which owns the reader that `open` gives.
InternalIterator* NewDirectInput(const ReadOptions& options,
                                 const FileOptions& file_options,
                                 const OpenTable& open);

class IoBufferPool;

// While it lives, this thread's large buffers are huge pages of `pool`. A null
// one changes nothing.
class DirectBuffers {
 public:
  explicit DirectBuffers(IoBufferPool* pool);
  DirectBuffers(const DirectBuffers&) = delete;
  DirectBuffers& operator=(const DirectBuffers&) = delete;
  ~DirectBuffers();

 private:
  IoBufferPool* const outer_;
};

DirectBuffers CompactionBuffers(const ImmutableOptions& ioptions);

// For a block of an SST, and what is read ahead with it.
DirectBuffers ReadBuffers(const ImmutableOptions& ioptions);

}  // namespace ROCKSDB_NAMESPACE::shale
