#include "shale/db/read/scan_plan.h"

#include <algorithm>

#include "shale/db/epochs.h"
#include "shale/db/tombstones.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Past this many layers, tombstones no longer end one. Scans then step over
// hidden keys one by one.
constexpr size_t kMaxTombstoneLayers = 8;

// Each Version merges its layers' tombstones anew. Past this many it is cheaper
// to let each file keep its own.
constexpr uint64_t kMaxMergedTombstones = 16384;

bool HasTooManyTombstones(const L0Index& index) {
  uint64_t count = 0;
  for (uint32_t position = 0; position < index.num_files(); ++position) {
    const Cell* cell = index.cell(position);
    if (cell != nullptr && cell->has_range_tombstones()) {
      count += cell->GetTableProperties()->num_range_deletions;
    }
  }
  return count > kMaxMergedTombstones;
}

// Each file goes into the first run below all newer files that it may overlap.
void AddSortedRuns(const L0Index& index, uint32_t begin, uint32_t end,
                   ScanPlan* plan) {
  std::vector<size_t> depths(index.num_segments());
  std::vector<std::vector<uint32_t>> runs;
  for (uint32_t position = begin; position < end; ++position) {
    const auto first = depths.begin() + index.span(position).first;
    const auto last = depths.begin() + index.span(position).second + 1;
    const size_t depth = *std::max_element(first, last);
    std::fill(first, last, depth + 1);
    runs.resize(std::max(runs.size(), depth + 1));
    runs[depth].push_back(position);
  }
  for (std::vector<uint32_t>& positions : runs) {
    std::sort(positions.begin(), positions.end(), [&](uint32_t a, uint32_t b) {
      return index.span(a) < index.span(b);
    });
    auto& run = std::get<SortedRun>(plan->layers.emplace_back());
    for (const uint32_t position : positions) {
      run.files.push_back(index.file(position));
    }
    run.brief.files = run.files.data();
    run.brief.num_files = run.files.size();
  }
}

uint32_t EndOfCellLayer(const L0Index& index, uint32_t begin,
                        bool stop_at_tombstones) {
  const auto is_guided = [&](uint32_t position) {
    return index.cell<GuidedCell>(position) != nullptr;
  };
  std::optional<uint64_t> last_row;
  uint32_t end = begin;
  for (; end < index.num_files() && index.cell(end) != nullptr; ++end) {
    const uint64_t row = RowOf(index.file(end).file_metadata->epoch_number);
    if ((last_row && row != *last_row) || is_guided(end) != is_guided(begin)) {
      break;
    }
    if (stop_at_tombstones && index.cell(end)->has_range_tombstones()) {
      last_row = row;
    }
  }
  return end;
}

}  // namespace

CellLayer::CellLayer(const L0Index& index, uint32_t begin, uint32_t end)
    : index_(index), begin_(begin), end_(end), parts_(index.num_segments()) {
  TombstoneList list;
  for (uint32_t position = begin; position < end; ++position) {
    if (index.cell(position)->has_range_tombstones()) {
      const std::unique_ptr<FragmentedRangeTombstoneIterator> fragments(
          index.file(position)
              .file_metadata->fd.table_reader->NewRangeTombstoneIterator(
                  ReadOptions()));
      ForEachTombstone(fragments.get(), [&](const RangeTombstone& tombstone) {
        list.Add(tombstone.start_key_, tombstone.end_key_, tombstone.seq_);
      });
    }
  }
  tombstones_ = std::move(list).Fragment(index.order().icmp());
}

const CellLayer::Part& CellLayer::part(size_t segment) const {
  LazyPart& part = parts_[segment];
  std::call_once(part.once, [&] { Open(segment, &part); });
  return part;
}

void CellLayer::Open(size_t segment, Part* part) const {
  std::vector<const RowTable*> tables;
  std::vector<const GuidedCell*> guided;
  for (const uint32_t position : index_.positions(segment)) {
    if (position < begin_ || position >= end_) {
      continue;
    }
    if (const auto* mapped = index_.cell<CellReader>(position)) {
      part->status = mapped->Load();
      if (!part->status.ok()) {
        return;
      }
      tables.push_back(&mapped->table());
    } else {
      guided.push_back(index_.cell<GuidedCell>(position));
    }
    const auto [first, last] = index_.span(position);
    part->overhangs |= first != last;
  }
  if (!tables.empty()) {
    part->mapped.emplace(tables, index_.policy(), index_.prefixes());
  } else if (!guided.empty()) {
    part->guided.emplace(index_.order(), std::move(guided), index_.policy(),
                         index_.prefixes());
  }
}

std::unique_ptr<ScanPlan> PlanScans(const L0Index& index,
                                    bool cells_as_tables) {
  cells_as_tables = cells_as_tables || HasTooManyTombstones(index);
  auto plan = std::make_unique<ScanPlan>();
  for (uint32_t begin = 0, end = 0; begin < index.num_files(); begin = end) {
    if (!cells_as_tables && index.cell(begin) != nullptr) {
      end = EndOfCellLayer(index, begin,
                           plan->layers.size() + 1 < kMaxTombstoneLayers);
      plan->layers.emplace_back(std::in_place_type<CellLayer>, index, begin,
                                end);
      continue;
    }
    while (end < index.num_files() &&
           (cells_as_tables || index.cell(end) == nullptr)) {
      ++end;
    }
    AddSortedRuns(index, begin, end, plan.get());
  }
  return plan;
}

}  // namespace ROCKSDB_NAMESPACE::shale
