#include "shale/hooks/direct_io.h"

#include "shale/db/instance.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

DirectBuffers BuffersIf(bool direct, const ImmutableOptions& ioptions) {
  // A read-only DB has no timer to trim its pool.
  const bool pooled = direct && ioptions.shale_matrix != nullptr &&
                      !ioptions.shale_db->read_only;
  return DirectBuffers(pooled ? ioptions.shale_db->io_buffers.get() : nullptr);
}

}  // namespace

DirectBuffers CompactionBuffers(const ImmutableOptions& ioptions) {
  return BuffersIf(ioptions.use_direct_io_for_flush_and_compaction, ioptions);
}

DirectBuffers ReadBuffers(const ImmutableOptions& ioptions) {
  return BuffersIf(ioptions.use_direct_reads, ioptions);
}

bool ReadsDirectly(const ImmutableOptions& ioptions,
                   const FileOptions& file_options, int level) {
  return ioptions.shale_matrix != nullptr && level > 0 &&
         file_options.compaction_readahead_size > 0 &&
         ioptions.use_direct_io_for_flush_and_compaction &&
         !ioptions.use_direct_reads && !ioptions.allow_mmap_reads;
}

InternalIterator* NewDirectInput(const ReadOptions& options,
                                 const FileOptions& file_options,
                                 const OpenTable& open) {
  std::unique_ptr<TableReader> reader;
  FileOptions direct = file_options;
  direct.use_direct_reads = true;
  const Status s = open(direct, &reader);
  if (!s.ok()) {
    return NewErrorInternalIterator<Slice>(s);
  }
  InternalIterator* input = reader->NewIterator(
      options, /*prefix_extractor=*/nullptr, /*arena=*/nullptr,
      /*skip_filters=*/true, TableReaderCaller::kCompaction,
      file_options.compaction_readahead_size);
  input->RegisterCleanup(
      [](void* owned, void*) { delete static_cast<TableReader*>(owned); },
      reader.release(), nullptr);
  return input;
}

}  // namespace ROCKSDB_NAMESPACE::shale
