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
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "db/version_edit.h"
#include "shale/db/compaction/census.h"
#include "shale/db/read/read_rent.h"
#include "shale/table/cell_reader.h"
#include "shale/table/guided_column.h"

namespace ROCKSDB_NAMESPACE::shale {

class Matrix;
struct ScanPlan;

class L0Index {
 public:
  // `family` outlives the index.
  L0Index(Matrix* matrix, const VersionStorageInfo& version,
          const ImmutableOptions& ioptions, const MutableCFOptions& options);
  ~L0Index();

  const KeyOrder& order() const { return order_; }
  const Census& census() const { return census_; }
  SearchPolicy* policy() const { return policy_; }
  const FilterTickers& tickers() const { return tickers_; }
  // Null unless the user filters by prefix.
  const Prefixes* prefixes() const { return prefixes_ ? &*prefixes_ : nullptr; }
  size_t num_files() const { return files_.num_files; }
  const FdWithKeyRange& file(uint32_t position) const {
    return files_.files[position];
  }

  // Null unless the file is open as a cell.
  template <class Kind = Cell>
  const Kind* cell(uint32_t position) const {
    return Kind::From(file(position).file_metadata->fd.table_reader);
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
  // Returns the key's segment.
  size_t FindFiles(const Slice& internal_key,
                   std::vector<uint32_t>* found) const;

  // Whether a cell from the position `from` on has that user key.
  bool CellHolds(const Slice& internal_key, size_t from) const;

  // How many of L0's bytes lie before `internal_key`: as they are, or with
  // `live` as they will be once compacted. `offset_in` says it of one file.
  double BytesBefore(
      const Slice& internal_key, bool live,
      const std::function<uint64_t(const FdWithKeyRange&)>& offset_in) const;

  // Books a read's time against the column of a key or of a segment's files.
  ReadRent& rent() const { return rent_; }
  ReadRent& run_rent() const { return run_rent_; }
  void PayRent(size_t segment, uint64_t nanos, uint64_t free_nanos) const;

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
    std::optional<Column> column;
    std::vector<uint32_t> cells;
    std::optional<GuidedColumn> guided;
    std::vector<uint32_t> guided_cells;
    std::vector<uint32_t> others;
    uint64_t lookup_nanos = 0;

    // Of the files that end in earlier segments.
    double bytes_before = 0;
    double live_bytes_before = 0;
  };

  struct LazyPlan {
    std::once_flag once;
    std::unique_ptr<ScanPlan> plan;
  };

  void Cut();
  const Segment& ForLookups(size_t segment) const;
  void PrepareLookups(Segment* segment) const;

  const KeyOrder& order_;
  SearchPolicy* const policy_;
  ReadRent& rent_;
  ReadRent& run_rent_;
  const LevelFilesBrief files_;
  const Census census_;
  FilterTickers tickers_;
  std::optional<Prefixes> prefixes_;
  std::vector<Slice> starts_;
  std::vector<std::pair<uint32_t, uint32_t>> spans_;
  mutable std::deque<Segment> segments_;
  mutable LazyPlan plans_[2];
};

}  // namespace ROCKSDB_NAMESPACE::shale
