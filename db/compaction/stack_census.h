// The stacks of one Version, by column. Like the census of L0, it is taken
// without the DB mutex. Versions that differ only in L0 share one.

#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "shale/db/compaction/boundaries.h"
#include "shale/db/compaction/stacks.h"
#include "shale/table/key_order.h"
#include "shale/table/sketch.h"

namespace ROCKSDB_NAMESPACE {

class VersionStorageInfo;
struct FileMetaData;

namespace shale {

struct StackCensus {
  std::shared_ptr<const Boundaries> boundaries;
  StackRules rules;
  // A run is cut at slices, but unasked into no file under this.
  uint64_t least_file = 0;

  // A file that lies in several columns is divided among them.
  std::vector<Stack> stacks;
  std::vector<std::vector<Run>> files;  // By level and position.

  double garbage = 0;
  double dead_bytes = 0;
  double replaced_keys = 0;  // By puts.
  uint64_t total_bytes = 0;
  size_t deepest = 0;          // The most runs of one stack.
  uint64_t upper_entries = 0;  // In the levels above `oldest_level`.
  int oldest_level = 0;        // The deepest with a file.
  int upper_levels = 0;        // With a file, above that.
};

// With a file, or -1. Stock tells only once the Version is finished.
int DeepestLevel(const VersionStorageInfo& version);

// Keeps the sketches of a family's tables, and what they have shown.
// Thread-safe.
class SketchBook {
 public:
  using Loader = std::function<std::shared_ptr<const TableProperties>(
      const FileMetaData&)>;

  // Reads those that it lacks. A table that `load` gives nothing for is tried
  // again with the next Version.
  void Load(const VersionStorageInfo& version, const Loader& load);

  // As RunSamples::holding, for a sample of the keys with a hash up to `limit`.
  std::optional<double> KeysLike(const VersionStorageInfo& version,
                                 const Slice& internal_key, uint32_t hash,
                                 uint32_t limit);

  struct Terms {
    std::shared_ptr<const Boundaries> boundaries;
    StackRules rules;
    // Not if a compaction filter may drop what nothing replaces, or different
    // bytes may be one key.
    bool sketches_tell = true;
    double blobs_rewritten = 0;  // The part of its blobs that a merge moves.
    uint64_t target_file = 0;
  };
  std::shared_ptr<const StackCensus> Take(const VersionStorageInfo& version,
                                          const KeyOrder& order,
                                          const Terms& terms);

 private:
  struct Entry {
    std::optional<Sketch> sketch;
    uint64_t newer = 0;  // A hash of the files that `replaced` is by.
    double replaced = 0;
  };

  Run Weigh(const FileMetaData& file,
            const std::vector<const FileMetaData*>& newer, double newer_bytes,
            const Terms& terms);

  std::mutex mutex_;
  std::unordered_map<uint64_t, Entry> entries_;  // By file number.
  uint64_t last_hash_ = 0;
  std::shared_ptr<const StackCensus> last_;
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
