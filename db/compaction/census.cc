#include "shale/db/compaction/census.h"

#include <algorithm>
#include <optional>

#include "db/version_set.h"
#include "shale/db/compaction/level_sums.h"
#include "shale/db/epochs.h"
#include "shale/table/cell_reader.h"
#include "shale/table/guided_cell.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Beside bounding a fold, this bounds the policy's work.
constexpr size_t kMaxLooseRows = 256;

// What a file of L0 holds, or a column's share of some.
struct Contents {
  void Add(const Contents& more, double share) {
    bytes += share * more.bytes;
    compensated += share * more.compensated;
    puts += share * more.puts;
    deletions += share * more.deletions;
    put_bytes += share * more.put_bytes;
    shadowing_puts += share * more.shadowing_puts;
    shadowing_bytes += share * more.shadowing_bytes;
    range_hides += share * more.range_hides;
    packed += share * more.packed;
    unknown += share * more.unknown;
    replacing_puts += share * more.replacing_puts;
    unsampled += share * more.unsampled;
  }

  double bytes = 0;
  double compensated = 0;
  double puts = 0;  // Merge operands included.
  double deletions = 0;
  double put_bytes = 0;
  // Each of these has killed about its like in L0.
  double shadowing_puts = 0;
  double shadowing_bytes = 0;
  double range_hides = 0;
  double packed = 0;   // `bytes`, as a deeper level would store them.
  double unknown = 0;  // The bytes of files that come with no estimates.
  // Each of these has killed its like in a run.
  double replacing_puts = 0;
  double unsampled = 0;  // The bytes of files that do not tell.
};

Contents ContentsOf(const FileMetaData& file, const Cell* cell) {
  const auto real = [](uint64_t n) { return static_cast<double>(n); };
  const TableProperties* table = cell ? &cell->properties() : nullptr;
  const CellNotes notes = cell ? cell->notes() : CellNotes();
  Contents in;
  in.bytes = real(file.fd.GetFileSize());
  in.compensated = real(file.compensated_file_size);
  in.deletions = real(table ? table->num_deletions : file.num_deletions);
  in.puts = real(table ? table->num_entries : file.num_entries) - in.deletions;
  const double values =
      real(table ? table->raw_value_size : file.raw_value_size);
  in.put_bytes = in.bytes - std::max(in.bytes - values, 0.0) * in.deletions /
                                std::max(in.puts + in.deletions, 1.0);
  in.shadowing_puts = notes.shadowing.value_or(0) * in.puts;
  in.shadowing_bytes = notes.shadowing.value_or(0) * in.put_bytes;
  in.range_hides = real(file.compensated_range_deletion_size);
  in.packed = notes.packed.value_or(1) * in.bytes;
  in.unknown = notes.packed ? 0 : in.bytes;
  in.replacing_puts = notes.replacing.value_or(0) * in.puts;
  in.unsampled = notes.replacing ? 0 : in.bytes;
  return in;
}

bool IsAloneInRow(const std::vector<FileMetaData*>& l0, size_t i) {
  const uint64_t row = RowOf(l0[i]->epoch_number);
  return (i == 0 || RowOf(l0[i - 1]->epoch_number) != row) &&
         (i + 1 == l0.size() || RowOf(l0[i + 1]->epoch_number) != row);
}

// Stock's compaction does not clip range tombstones, as cells need.
bool MayFold(const FileMetaData& file, const Cell* cell) {
  return cell != nullptr
             ? !cell->has_range_tombstones()
             : file.num_entries > 0 && file.num_range_deletions == 0;
}

class Taker {
 public:
  Taker(const VersionStorageInfo& version, const KeyOrder& order,
        const CellSizes& sizes, const ImmutableOptions& ioptions, Census* out)
      : version_(version),
        order_(order),
        sizes_(sizes),
        ioptions_(ioptions),
        l0_(version.LevelFiles(0)),
        out_(*out),
        held_(out->held),
        tallies_(out->columns.size()) {}

  void Take() {
    CountLevels();
    uint64_t row_bytes = 0;
    for (uint32_t i = 0; i < l0_.size(); ++i) {
      if (i == 0 ||
          RowOf(l0_[i]->epoch_number) != RowOf(l0_[i - 1]->epoch_number)) {
        ++held_.rows;
        row_bytes = 0;
      }
      row_bytes += l0_[i]->fd.GetFileSize();
      out_.largest_row = std::max(out_.largest_row, row_bytes);
      CountFile(i);
    }
    MeasureOverlaps();
    for (size_t column = 0; column < tallies_.size(); ++column) {
      if (tallies_[column].range) {
        Estimate(column);
      }
    }
    for (Census::File& file : out_.files) {
      file.live = static_cast<float>(tallies_[file.first_column].live);
    }
    out_.keys = std::max(out_.keys, 0.0);
    out_.live_bytes = std::max(out_.live_bytes, 0.0);
    held_.live_bytes = static_cast<uint64_t>(out_.live_bytes);
  }

 private:
  struct Tally {
    Contents contents;
    std::optional<FileRange> range;
    uint64_t cells = 0;
    double below = 0;  // Its share of all deeper levels.
    double live = 1;
  };

  void CountLevels() {
    const int last = version_.MaxOutputLevel(ioptions_.allow_ingest_behind);
    double deeper_puts = 0;
    for (int level = 1; level < version_.num_levels(); ++level) {
      const LevelSums& sums =
          levels_.emplace_back(order_, version_.LevelFiles(level));
      below_bytes_ += static_cast<double>(sums.bytes());
      below_puts_ += sums.puts;
      out_.keys += sums.puts - sums.deletions;
      if ((out_.stacks || level > version_.base_level()) && level <= last) {
        held_.deeper_bytes += sums.bytes();
        deeper_puts += sums.puts;
      }
    }
    out_.live_bytes = below_bytes_;
    if (out_.stacks) {
      out_.keys -= out_.stacks->replaced_keys;
      out_.live_bytes -= out_.stacks->dead_bytes;
    }
    if (const LevelSums* base = Base()) {
      const auto deeper = static_cast<double>(held_.deeper_bytes);
      const double hides = std::min(
          deeper, static_cast<double>(base->range_hides) +
                      base->deletions * deeper / std::max(deeper_puts, 1.0));
      held_.base_bytes = base->bytes();
      held_.base_hides = static_cast<uint64_t>(hides);
      out_.live_bytes -= hides;
      held_.base_may_replace = std::min(BaseBytesOverDeeper(),
                                        held_.deeper_bytes - held_.base_hides);
      out_.replaceable_keys = base->puts *
                              static_cast<double>(held_.base_may_replace) /
                              std::max(static_cast<double>(base->bytes()), 1.0);
    }
  }

  uint64_t BaseBytesOverDeeper() const {
    uint64_t bytes = 0;
    const int base = version_.base_level();
    for (const FileMetaData* file : version_.LevelFiles(base)) {
      const FileRange range(order_, *file);
      if (std::any_of(
              levels_.begin() + base, levels_.end(),
              [&](const auto& level) { return level.BytesIn(range); })) {
        bytes += file->fd.GetFileSize();
      }
    }
    return bytes;
  }

  const LevelSums* Base() const {
    const auto index = static_cast<size_t>(version_.base_level() - 1);
    return index < levels_.size() && !out_.stacks ? &levels_[index] : nullptr;
  }

  Census::File Place(const FileRange& range, bool alone) const {
    const Boundaries& columns = *out_.boundaries;
    Census::File file;
    file.first_column = static_cast<uint32_t>(columns.Find(range.first));
    file.last_column = file.first_column;
    while (file.last_column + 1 < columns.size() &&
           !range.EndsBefore(order_, columns.starts()[file.last_column])) {
      ++file.last_column;
    }
    // A cell that is older than a split covers two, and is no uncut row.
    const size_t span = file.last_column - file.first_column + 1;
    file.wide = alone && span >= std::clamp<size_t>(columns.size(), 2, 3);
    return file;
  }

  void CountFile(uint32_t position) {
    const FileMetaData& meta = *l0_[position];
    const Cell* cell = Cell::From(meta.fd.table_reader);
    const GuidedCell* guided = GuidedCell::From(cell);
    const bool mapped = cell != nullptr && guided == nullptr;
    const uint64_t size = meta.fd.GetFileSize();
    const FileRange range(order_, meta);
    const bool alone = IsAloneInRow(l0_, position);
    const Census::File file = out_.files.emplace_back(Place(range, alone));
    held_.l0_bytes += size;
    out_.compensated_bytes += meta.compensated_file_size;
    out_.mapped_cells += mapped ? 1 : 0;
    out_.mapped_bytes += mapped ? size : 0;
    out_.guide_bytes += guided != nullptr ? guided->memory() : 0;
    out_.columns[file.first_column].cell_bytes += file.wide ? 0 : size;

    // The cells of a cut row are uneven, so there it takes a very small one.
    const bool plain = cell == nullptr && !IsInRow(meta.epoch_number);
    const bool uncut = file.wide || (alone && out_.columns.size() == 1);
    const bool loose = plain || size < held_.min_cell / (uncut ? 1 : 4);
    const Contents contents = ContentsOf(meta, cell);
    out_.packed_bytes += mapped ? static_cast<uint64_t>(contents.packed) : 0;
    // No budget bounds the files that each seek must read.
    const bool unguided =
        held_.open_ended && (guided == nullptr || !guided->guide().has_stems());
    const uint32_t span = file.last_column - file.first_column + 1;
    for (uint32_t i = file.first_column; i <= file.last_column; ++i) {
      ColumnHoldings& column = held_.columns[i];
      out_.columns[i].positions.push_back(position);
      column.bytes += size / span;
      column.wide_bytes += file.wide ? size / span : 0;
      column.loose_files += loose ? 1 : 0;
      column.loose_bytes += loose ? size / span : 0;
      column.plain_files += plain || unguided ? 1 : 0;
      Tally& tally = tallies_[i];
      tally.contents.Add(contents, 1.0 / span);
      tally.cells += i == file.first_column ? 1 : 0;
      const FileRange part = span == 1 ? range : Clip(range, i, file);
      if (tally.range) {
        tally.range->Cover(order_, part);
      } else {
        tally.range = part;
      }
    }
    if (alone && MayFold(meta, cell)) {
      if (position == held_.top.sizes.size() &&
          (file.wide || plain || size < held_.min_cell)) {
        Extend(&held_.top, &top_span_, position, file);
      } else if (file.wide && IsInRow(meta.epoch_number) &&
                 (held_.buried.sizes.empty() ||
                  position ==
                      held_.buried.position + held_.buried.sizes.size())) {
        Extend(&held_.buried, &buried_span_, position, file);
      }
    }
  }

  FileRange Clip(FileRange range, size_t column,
                 const Census::File& file) const {
    const std::vector<std::string>& starts = out_.boundaries->starts();
    if (column > file.first_column) {
      range.first = starts[column - 1];
    }
    if (column < file.last_column) {
      range.last = starts[column];
      range.last_excluded = true;
    }
    return range;
  }

  void Extend(LooseRows* rows, Census::File* span, uint32_t position,
              const Census::File& file) const {
    if (rows->sizes.size() == kMaxLooseRows) {
      return;
    }
    if (rows->sizes.empty()) {
      rows->position = position;
      *span = file;
    }
    span->first_column = std::min(span->first_column, file.first_column);
    span->last_column = std::max(span->last_column, file.last_column);
    const FileMetaData& meta = *l0_[position];
    if (file.wide && IsInRow(meta.epoch_number)) {
      rows->first_wide = std::min(rows->first_wide, rows->sizes.size());
    }
    const uint64_t raw = meta.raw_key_size + meta.raw_value_size;
    rows->sizes.push_back(std::max(
        meta.fd.GetFileSize(), sizes_.medium() == Medium::kMemory ? raw : 0));
    rows->columns = span->last_column - span->first_column + 1;
  }

  // A file under several columns is rewritten for each, but can die only once.
  void MeasureOverlaps() {
    std::vector<uint64_t> overlaps(tallies_.size());
    for (const LevelSums& level : levels_) {
      uint64_t sum = 0;
      for (size_t i = 0; i < tallies_.size(); ++i) {
        const std::optional<FileRange>& range = tallies_[i].range;
        overlaps[i] = range ? level.BytesIn(*range) : 0;
        sum += overlaps[i];
      }
      for (size_t i = 0; sum > 0 && i < tallies_.size(); ++i) {
        const auto overlap = static_cast<double>(overlaps[i]);
        const auto bytes = static_cast<double>(level.bytes());
        tallies_[i].below +=
            overlap * std::min(bytes / static_cast<double>(sum), 1.0);
        if (&level == Base()) {
          held_.columns[i].base_bytes = overlaps[i];
          held_.columns[i].base_entries = static_cast<uint64_t>(
              (level.puts + level.deletions) * overlap / bytes);
        }
      }
    }
  }

  void Estimate(size_t index) {
    Tally& tally = tallies_[index];
    const Contents& in = tally.contents;
    const double below = tally.below;
    const double below_puts = below * below_puts_ / std::max(below_bytes_, 1.0);
    const double distinct = in.put_bytes - in.shadowing_bytes;
    const double distinct_puts = in.puts - in.shadowing_puts;

    // Tombstones are taken to hide the like of what is there, in L0 and below.
    const double hidden =
        std::min(1.0, in.deletions / std::max(distinct_puts + below_puts, 1.0) +
                          in.range_hides / std::max(in.bytes + below, 1.0));
    const double kept = distinct * (1 - hidden);
    const double packed = kept * in.packed / std::max(in.bytes, 1.0);
    double dead = in.bytes - kept + hidden * below;

    // Where no sample tells, writes that meet older ones in L0 meet those below
    // about as often. The newest row has met twice as many as the average one.
    const double unsampled = in.unsampled / std::max(in.bytes, 1.0);
    const double repeats = std::min(
        unsampled * 2 * in.shadowing_bytes / std::max(in.put_bytes, 1.0),
        1.0 - hidden);
    const double sampled =
        std::min(in.replacing_puts / std::max(below_puts, 1.0), 1.0 - hidden);
    const double replacing =
        std::max(std::min(packed, repeats * below), sampled * below);
    out_.keys +=
        distinct_puts - in.deletions -
        std::min(distinct_puts, std::max(repeats, sampled) * below_puts);
    out_.live_bytes += packed - replacing - hidden * below;
    tally.live = std::max(packed - replacing, 0.0) / std::max(in.bytes, 1.0);

    // Only a compaction shows what a filter will drop. So the column is tried
    // whenever it has come to all that is below it.
    const bool filtered = ioptions_.compaction_filter != nullptr ||
                          ioptions_.compaction_filter_factory != nullptr;
    const double least_kept =
        filtered
            ? 0
            : std::max(packed - in.unknown -
                           std::max(replacing, in.unsampled > 0 ? below : 0),
                       0.0);
    const double spare = in.bytes - least_kept + hidden * below;
    if (filtered && in.bytes >= below) {
      dead = spare;
    }

    ColumnHoldings& column = held_.columns[index];
    column.replacing_bytes = static_cast<uint64_t>(replacing + hidden * below);
    column.repeated_bytes =
        static_cast<uint64_t>(std::max(in.bytes - packed, 0.0));
    held_.waste_bytes += column.repeated_bytes + column.replacing_bytes;
    if (out_.stacks) {
      Run all;
      for (const Run& run : out_.stacks->stacks[index]) {
        all.Add(run);
      }
      const uint64_t parts = all.bytes / out_.stacks->rules.job_bytes + 1;
      column.base_bytes = std::min(all.bytes, out_.stacks->rules.job_bytes);
      column.base_entries = all.entries / parts;
    }
    column.entries = static_cast<uint64_t>(in.puts + in.deletions);
    column.dead_bytes = static_cast<uint64_t>(std::max(dead, 0.0));
    column.spare_bytes = static_cast<uint64_t>(std::max(spare, 0.0));
    column.weight = std::max<uint64_t>(
        sizes_.Weight(static_cast<uint64_t>(in.compensated), tally.cells), 1);
  }

  const VersionStorageInfo& version_;
  const KeyOrder& order_;
  const CellSizes& sizes_;
  const ImmutableOptions& ioptions_;
  const std::vector<FileMetaData*>& l0_;
  Census& out_;
  Holdings& held_;

  std::vector<LevelSums> levels_;  // From level 1 on.
  double below_bytes_ = 0;
  double below_puts_ = 0;
  std::vector<Tally> tallies_;
  Census::File top_span_;
  Census::File buried_span_;
};

}  // namespace

Census Census::Take(const VersionStorageInfo& version, const KeyOrder& order,
                    std::shared_ptr<const Boundaries> columns,
                    std::shared_ptr<const StackCensus> stacks,
                    const CellSizes& sizes, const ImmutableOptions& ioptions,
                    const MutableCFOptions& options) {
  Census census;
  census.boundaries = std::move(columns);
  census.stacks = std::move(stacks);
  if (!version.LevelFiles(0).empty()) {
    census.columns.resize(census.boundaries->size());
    census.held.columns.resize(census.boundaries->size());
  }
  Holdings& held = census.held;
  held.trigger = std::max(options.level0_file_num_compaction_trigger, 1);
  held.level_base = options.max_bytes_for_level_base;
  held.open_ended = sizes.medium() == Medium::kOpenDisk;
  held.min_cell = sizes.MinCell();
  held.max_fold = std::max<uint64_t>(options.write_buffer_size,
                                     4 * census.columns.size() * held.min_cell);
  Taker(version, order, sizes, ioptions, &census).Take();
  return census;
}

// The needless ones are merged away by the next row.
Boundaries RecoverBoundaries(const VersionStorageInfo& version,
                             const KeyOrder& order, bool stacks) {
  std::vector<FileRange> ranges;
  const std::vector<FileMetaData*>& l0 = version.LevelFiles(0);
  for (size_t i = 0; i < l0.size(); ++i) {
    if (!IsAloneInRow(l0, i)) {
      ranges.emplace_back(order, *l0[i]);
    }
  }
  // Without cut rows there are no boundaries to keep. A stack may have a wide
  // run of a few keys, so there the cells are trusted alone.
  const bool by_levels =
      stacks ? ranges.empty() : !ranges.empty() || l0.empty();
  const int last_level =
      stacks ? version.num_levels() - 1 : version.base_level();
  for (int level = version.base_level(); by_levels && level <= last_level;
       ++level) {
    for (const FileMetaData* file : version.LevelFiles(level)) {
      ranges.emplace_back(order, *file);
    }
  }
  std::sort(ranges.begin(), ranges.end(),
            [&](const FileRange& a, const FileRange& b) {
              return order.CompareBare(a.first, b.first) < 0;
            });
  std::vector<size_t> gaps;
  for (size_t i = 1; i < ranges.size(); ++i) {
    if (ranges[i - 1].EndsBefore(order, ranges[i].first)) {
      gaps.push_back(i);
    } else {
      ranges[i].Cover(order, ranges[i - 1]);
    }
  }
  // Cells of a key or two leave a gap at every key. Each column would take a
  // job and leave a file, and no row may come to merge them while writes wait.
  const size_t least_files =
      gaps.size() < 4 * kMaxFairColumns ? 1 : ranges.size() / kMaxFairColumns;
  std::vector<std::string> starts;
  size_t last = 0;
  for (const size_t gap : gaps) {
    if (gap - last >= least_files) {
      starts.push_back(ranges[gap].first.ToString());
      last = gap;
    }
  }
  return Boundaries(order.ucmp(), std::move(starts));
}

}  // namespace ROCKSDB_NAMESPACE::shale
