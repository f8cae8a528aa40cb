// What a flush learns of its memtables before it cuts them into cells.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "shale/db/compaction/boundaries.h"
#include "shale/db/tombstones.h"
#include "shale/table/key_order.h"
#include "util/autovector.h"

namespace ROCKSDB_NAMESPACE {
class ReadOnlyMemTable;
}

namespace ROCKSDB_NAMESPACE::shale {

struct RowSurvey {
  // For cells that will be compressed to `part` of their size.
  void Shrink(double part);

  std::vector<Sample> samples;  // Of the cells' bytes, evenly and in key order.
  uint64_t cell_bytes = 0;      // Their sum.
  uint64_t cell_entries = 0;

  // Where each entry was, only for prefetching: a skip list is a chain of cache
  // misses, and the second walk need not wait for them again.
  std::vector<const char*> addresses;

  uint64_t written_bytes = 0;  // Overwritten entries included.
  bool sampled = false;        // Then all of this is estimated.
};

// Reads every key, and takes between `samples` and twice as many of them.
RowSurvey SurveyRow(const KeyOrder& order, InternalIterator* entries,
                    size_t samples);

// The same from the memtables' indexes, with no walk. Nothing if one has a skip
// list, or a few very large entries make the estimate wrong.
std::optional<RowSurvey> SampleRow(
    const KeyOrder& order, const autovector<ReadOnlyMemTable*>& memtables,
    size_t samples);

// As stock's flush reads it.
InternalIterator* NewFlushIterator(ReadOnlyMemTable* memtable, Arena* arena);

// Merges each two neighbours.
void HalveSamples(std::vector<Sample>* samples);

// Each column's part of the tombstones. A cell's range is that of its contents,
// so they are cut for real, and not just by the file's bounds.
std::vector<TombstoneList> ClipTombstones(
    const Boundaries& columns,
    const std::vector<std::unique_ptr<FragmentedRangeTombstoneIterator>>& all);

}  // namespace ROCKSDB_NAMESPACE::shale
