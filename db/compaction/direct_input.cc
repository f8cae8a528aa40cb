#include "shale/db/direct_input.h"

namespace ROCKSDB_NAMESPACE::shale {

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
