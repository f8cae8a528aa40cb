// One Version's map from keys to the L0 files that can matter for them.
//
// The key space is cut into segments, each with the files that overlap it,
// newest first. They come out as the columns, without knowing the boundaries.
// Files are named by their position in the Version's L0.
//
// The index lives and dies with its Version, and any thread may use it. What
// only readers need is built by the first that does.

#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "db/version_edit.h"
#include "shale/table/cell_reader.h"

namespace ROCKSDB_NAMESPACE::shale {

struct ScanPlan;

class L0Index {
 public:
  // `order` outlives the index.
  L0Index(const KeyOrder& order, const LevelFilesBrief& files);
  ~L0Index();

  const KeyOrder& order() const { return order_; }
  size_t num_files() const { return files_.num_files; }
  const FdWithKeyRange& file(uint32_t position) const {
    return files_.files[position];
  }

  // Null unless the file is open as a cell.
  const CellReader* cell(uint32_t position) const {
    return CellReader::From(file(position).file_metadata->fd.table_reader);
  }

  // The first and the last segment that a file overlaps.
  std::pair<uint32_t, uint32_t> span(uint32_t position) const {
    return spans_[position];
  }

  size_t num_segments() const { return segments_.size(); }
  const std::vector<uint32_t>& positions(size_t segment) const {
    return segments_[segment].positions;
  }

  // Keys are user keys without timestamps. Segment 0 has no start.
  const Slice& start(size_t segment) const { return starts_[segment - 1]; }
  size_t FindSegment(const Slice& key) const;

  // Appends the files that may affect the user key of `internal_key`, in order.
  void FindFiles(const Slice& internal_key, std::vector<uint32_t>* found) const;

  // What the hints of a new cell around `key` should point into; may be null.
  const RowTable* NewestTable(const Slice& key) const;

  // With `cells_as_tables`, every file gets an iterator of its own.
  const ScanPlan& scan_plan(bool cells_as_tables) const;

 private:
  struct Segment {
    std::vector<uint32_t> positions;

    // For point lookups: the cells that their filters or hints can rule out,
    // and the other files.
    std::once_flag once;
    std::optional<RowStack> stack;
    std::vector<uint32_t> stacked;
    std::vector<uint32_t> others;
  };

  struct LazyPlan {
    std::once_flag once;
    std::unique_ptr<ScanPlan> plan;
  };

  void Cut();
  void PrepareLookups(Segment* segment) const;

  const KeyOrder& order_;
  const LevelFilesBrief files_;
  std::vector<Slice> starts_;
  std::vector<std::pair<uint32_t, uint32_t>> spans_;
  mutable std::deque<Segment> segments_;
  mutable LazyPlan plans_[2];
};

}  // namespace ROCKSDB_NAMESPACE::shale
