#include "shale/db/read/l0_index.h"

#include <algorithm>
#include <numeric>

#include "db/version_set.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/file_range.h"
#include "shale/db/instance.h"
#include "shale/db/read/scan_plan.h"

namespace ROCKSDB_NAMESPACE::shale {

L0Index::L0Index(Matrix* matrix, const VersionStorageInfo& version,
                 const ImmutableOptions& ioptions,
                 const MutableCFOptions& options)
    : order_(matrix->order()),
      policy_(ioptions.shale_db->search_policy.get()),
      rent_(matrix->read_rent()),
      run_rent_(matrix->run_rent()),
      files_(version.LevelFiles(0).empty() ? LevelFilesBrief()
                                           : version.LevelFilesBrief(0)),
      census_(matrix->TakeCensus(version, ioptions, options)),
      spans_(files_.num_files) {
  const auto* table =
      options.table_factory->GetOptions<BlockBasedTableOptions>();
  if (table != nullptr && table->filter_policy != nullptr) {
    tickers_ = FilterTickers(ioptions.stats, *table);
    if (options.prefix_extractor != nullptr) {
      prefixes_.emplace(options.prefix_extractor);
    }
  }
  Cut();
  segments_.resize(starts_.size() + 1);
  for (uint32_t position = 0; position < spans_.size(); ++position) {
    for (uint32_t i = spans_[position].first; i <= spans_[position].second;
         ++i) {
      segments_[i].positions.push_back(position);
    }
    if (const size_t next = spans_[position].second + 1;
        next < segments_.size()) {
      const auto size = static_cast<double>(file(position).fd.GetFileSize());
      segments_[next].bytes_before += size;
      segments_[next].live_bytes_before += size * census_.files[position].live;
    }
  }
  for (size_t i = 1; i < segments_.size(); ++i) {
    segments_[i].bytes_before += segments_[i - 1].bytes_before;
    segments_[i].live_bytes_before += segments_[i - 1].live_bytes_before;
  }
}

L0Index::~L0Index() = default;

// Sweeps the files by first key, and starts a segment where half of the present
// one's files have ended. So a segment lists at most twice the files that any
// key in it needs, and all segments together at most twice the files there are.
void L0Index::Cut() {
  std::vector<FileRange> ranges;
  ranges.reserve(num_files());
  for (uint32_t position = 0; position < num_files(); ++position) {
    ranges.emplace_back(order_, *file(position).file_metadata);
  }
  std::vector<uint32_t> by_first(num_files());
  std::iota(by_first.begin(), by_first.end(), 0);
  std::sort(by_first.begin(), by_first.end(), [&](uint32_t a, uint32_t b) {
    return order_.CompareBare(ranges[a].first, ranges[b].first) < 0;
  });

  const auto ends_later = [&](uint32_t a, uint32_t b) {
    return ranges[b].EndsBefore(order_, ranges[a]);
  };
  std::vector<uint32_t> open;  // A heap, with the first to end on top.
  size_t ended = 0;
  uint32_t segment = 0;
  for (const uint32_t position : by_first) {
    const Slice& first = ranges[position].first;
    while (!open.empty() && ranges[open.front()].EndsBefore(order_, first)) {
      spans_[open.front()].second = segment;
      std::pop_heap(open.begin(), open.end(), ends_later);
      open.pop_back();
      ++ended;
    }
    if (ended > 0 && ended >= open.size()) {
      starts_.push_back(first);
      ++segment;
      ended = 0;
    }
    spans_[position].first = segment;
    open.push_back(position);
    std::push_heap(open.begin(), open.end(), ends_later);
  }
  for (const uint32_t position : open) {
    spans_[position].second = segment;
  }
}

size_t L0Index::FindSegment(const Slice& key) const {
  return std::partition_point(starts_.begin(), starts_.end(),
                              [&](const Slice& start) {
                                return order_.CompareBare(start, key) <= 0;
                              }) -
         starts_.begin();
}

void L0Index::PrepareLookups(Segment* segment) const {
  std::vector<const RowTable*> tables;
  std::vector<const GuidedCell*> guided;
  for (const uint32_t position : segment->positions) {
    // A range tombstone matters to keys that no filter knows. A damaged index
    // is reported by the cell's own Get.
    const Cell* any = cell(position);
    const bool points = any != nullptr && !any->has_range_tombstones();
    const CellReader* mapped = CellReader::From(any);
    const GuidedCell* on_disk = GuidedCell::From(any);
    if (points && mapped != nullptr && mapped->Load().ok()) {
      tables.push_back(&mapped->table());
      segment->cells.push_back(position);
      segment->lookup_nanos +=
          mapped->table().filter() != nullptr ? kFilterNanos : kCellNanos;
    } else if (points && on_disk != nullptr && on_disk->key_filter()) {
      guided.push_back(on_disk);
      segment->guided_cells.push_back(position);
      segment->lookup_nanos += kFilterNanos;
    } else {
      segment->others.push_back(position);
      segment->lookup_nanos +=
          any != nullptr && !points ? kCellNanos : kTableNanos;
    }
  }
  if (!tables.empty()) {
    segment->column.emplace(tables, policy_, prefixes());
  }
  if (!guided.empty()) {
    segment->guided.emplace(order_, std::move(guided), policy_, nullptr);
  }
}

const L0Index::Segment& L0Index::ForLookups(size_t segment) const {
  Segment& lazy = segments_[segment];
  std::call_once(lazy.once, [&] { PrepareLookups(&lazy); });
  return lazy;
}

size_t L0Index::FindFiles(const Slice& internal_key,
                          std::vector<uint32_t>* found) const {
  const size_t number = FindSegment(order_.Bare(internal_key));
  const Segment& segment = ForLookups(number);
  PayRent(number, segment.lookup_nanos, kFreeGetNanos);
  const auto first = static_cast<ptrdiff_t>(found->size());
  auto middle = first;
  const auto merge = [&] {
    std::inplace_merge(found->begin() + first, found->begin() + middle,
                       found->end());
    middle = static_cast<ptrdiff_t>(found->size());
  };
  const auto take_lanes = [&](const std::vector<uint32_t>& cells, bool sifted) {
    const auto lanes = found->begin() + middle;
    if (sifted) {
      // Stock would probe no filter past the first that matches.
      tickers_.Spared(lanes == found->end() ? cells.size() : *lanes);
    }
    std::transform(lanes, found->end(), lanes,
                   [&](uint32_t lane) { return cells[lane]; });
    merge();
  };
  if (segment.column) {
    take_lanes(segment.cells, segment.column->FindHolders(internal_key, found));
  }
  if (segment.guided) {
    segment.guided->FindHolders(internal_key, found);
    take_lanes(segment.guided_cells, /*sifted=*/true);
  }
  found->insert(found->end(), segment.others.begin(), segment.others.end());
  merge();
  return number;
}

bool L0Index::CellHolds(const Slice& internal_key, size_t from) const {
  const auto& all = positions(FindSegment(order_.Bare(internal_key)));
  return std::any_of(std::lower_bound(all.begin(), all.end(), from), all.end(),
                     [&](uint32_t position) {
                       const Cell* reader = cell(position);
                       return reader != nullptr && reader->Holds(internal_key);
                     });
}

double L0Index::BytesBefore(
    const Slice& internal_key, bool live,
    const std::function<uint64_t(const FdWithKeyRange&)>& offset_in) const {
  const size_t number = FindSegment(order_.Bare(internal_key));
  const Segment& segment = ForLookups(number);
  double bytes = live ? segment.live_bytes_before : segment.bytes_before;
  const auto add = [&](uint32_t position, double offset) {
    bytes += live ? offset * census_.files[position].live : offset;
  };
  for (const auto* tables : {&segment.others, &segment.guided_cells}) {
    for (const uint32_t position : *tables) {
      add(position, static_cast<double>(offset_in(file(position))));
    }
  }
  if (segment.column) {
    Probe probe = segment.column->MakeProbe(internal_key, /*past_equal=*/false,
                                            /*verify=*/false);
    std::vector<uint32_t> entries(segment.cells.size());
    segment.column->Cascade(&probe, entries.data());
    for (size_t lane = 0; lane < entries.size(); ++lane) {
      const uint32_t position = segment.cells[lane];
      add(position,
          segment.column->lane(lane).table->PartBefore(entries[lane]) *
              static_cast<double>(file(position).fd.GetFileSize()));
    }
  }
  if (live) {
    PayRent(
        number,
        segment.cells.size() * kLaneNanos +
            (segment.others.size() + segment.guided_cells.size()) * kTableNanos,
        kFreeSeekNanos);
  }
  return bytes;
}

// The newest files may be wide ones, and the oldest from before a split.
void L0Index::PayRent(size_t segment, uint64_t nanos,
                      uint64_t free_nanos) const {
  if (nanos > free_nanos && !positions(segment).empty()) {
    const uint32_t middle = positions(segment)[positions(segment).size() / 2];
    rent_.Pay(nanos - free_nanos, order_.Bare(file(middle).smallest_key));
  }
}

const RowTable* L0Index::NewestTable(const Slice& key) const {
  for (const uint32_t position : positions(FindSegment(key))) {
    if (const auto* reader = cell<CellReader>(position)) {
      return reader->Load().ok() ? &reader->table() : nullptr;
    }
  }
  return nullptr;
}

const ScanPlan& L0Index::scan_plan(bool cells_as_tables) const {
  LazyPlan& lazy = plans_[cells_as_tables ? 1 : 0];
  std::call_once(lazy.once,
                 [&] { lazy.plan = PlanScans(*this, cells_as_tables); });
  return *lazy.plan;
}

}  // namespace ROCKSDB_NAMESPACE::shale
