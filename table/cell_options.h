// What the writer of a cell is told beyond stock's options.

#pragma once

#include <functional>
#include <optional>

#include "shale/table/cell_properties.h"
#include "shale/table/row_table.h"
#include "table/table_builder.h"

namespace ROCKSDB_NAMESPACE::shale {

// What the sketches of the runs tell of the keys whose hash is up to `limit`.
struct RunSamples {
  uint32_t limit = 0;
  // How many keys in runs an internal key and its hash stand for: 0 if no
  // sketch has it, and nothing if a table has no sketch. May be empty.
  std::function<std::optional<double>(const Slice&, uint32_t)> holding;
};

struct CellOptions {
  const RowTable* predecessor = nullptr;  // Parsed; null for no hints.
  size_t expected_entries = 0;
  uint32_t format_version = 6;  // Of the block-based format.
  bool row_index = true;        // Off only to measure what it costs.
  // A cell that falls a little short of this length is padded to it. It is read
  // at Finish, and may be null.
  const uint64_t* length_to_fill = nullptr;

  // What the user's filter policy would be given. Whole keys are filtered
  // anyway if the comparator allows it.
  bool filter_keys = false;
  bool filter_prefixes = false;

  // For the estimates of table/cell_notes.h: whether an older cell has an
  // internal key's user key, which is asked of one entry in `sample_every`; the
  // runs under L0; and the base level's compression.
  std::function<bool(const Slice&)> shadows;
  uint64_t sample_every = 1;
  RunSamples runs;
  CompressionType packing = kNoCompression;
  CompressionOptions packing_options;

  RowCollectors* row_collectors = nullptr;  // They see its entries too.
  bool marked = false;  // For compaction, whatever its own collectors say.
};

}  // namespace ROCKSDB_NAMESPACE::shale
