#include "shale/db/l0_index.h"

#include <algorithm>
#include <numeric>

#include "shale/db/file_range.h"
#include "shale/db/scan_plan.h"

namespace ROCKSDB_NAMESPACE::shale {

L0Index::L0Index(const KeyOrder& order, const LevelFilesBrief& files)
    : order_(order), files_(files), spans_(files.num_files) {
  Cut();
  segments_.resize(starts_.size() + 1);
  for (uint32_t position = 0; position < spans_.size(); ++position) {
    for (uint32_t i = spans_[position].first; i <= spans_[position].second;
         ++i) {
      segments_[i].positions.push_back(position);
    }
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
  SearchPolicy* policy = nullptr;
  for (const uint32_t position : segment->positions) {
    // A range tombstone matters to keys that no filter knows. A damaged index
    // is reported by the cell's own Get.
    const CellReader* reader = cell(position);
    if (reader != nullptr && !reader->has_range_tombstones() &&
        reader->Load().ok()) {
      tables.push_back(&reader->table());
      policy = reader->policy();
      segment->stacked.push_back(position);
    } else {
      segment->others.push_back(position);
    }
  }
  if (!tables.empty()) {
    segment->stack.emplace(tables, policy);
  }
}

void L0Index::FindFiles(const Slice& internal_key,
                        std::vector<uint32_t>* found) const {
  Segment& segment = segments_[FindSegment(order_.Bare(internal_key))];
  std::call_once(segment.once, [&] { PrepareLookups(&segment); });
  const auto first = static_cast<ptrdiff_t>(found->size());
  if (segment.stack) {
    segment.stack->FindHolders(internal_key, found);
    for (auto lane = found->begin() + first; lane != found->end(); ++lane) {
      *lane = segment.stacked[*lane];
    }
  }
  if (!segment.others.empty()) {
    const auto middle = found->insert(found->end(), segment.others.begin(),
                                      segment.others.end());
    std::inplace_merge(found->begin() + first, middle, found->end());
  }
}

const RowTable* L0Index::NewestTable(const Slice& key) const {
  for (const uint32_t position : positions(FindSegment(key))) {
    if (const CellReader* reader = cell(position)) {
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
