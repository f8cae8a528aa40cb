#include "shale/db/family.h"

#include <algorithm>

#include "db/version_set.h"
#include "shale/db/file_range.h"
#include "shale/db/instance.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

std::vector<Sample> SampleLevel(const KeyOrder& order,
                                const VersionStorageInfo& version, int level) {
  std::vector<Sample> samples;
  for (const FileMetaData* file : version.LevelFiles(level)) {
    samples.push_back({order.Bare(file->smallest.Encode()).ToString(),
                       file->fd.GetFileSize()});
  }
  return samples;
}

// One sample for each column: there are thousands of cells, at every flush.
std::vector<Sample> SampleCells(const KeyOrder& order, const Columns& columns,
                                const VersionStorageInfo& version) {
  std::vector<Sample> samples(columns.size());
  for (const FileMetaData* file : version.LevelFiles(0)) {
    const Slice first = order.Bare(file->smallest.Encode());
    Sample& sample = samples[columns.Find(first)];
    if (sample.bytes == 0) {
      sample.key = first.ToString();
    }
    sample.bytes += file->fd.GetFileSize();
  }
  samples.erase(std::remove_if(samples.begin(), samples.end(),
                               [](const Sample& s) { return s.bytes == 0; }),
                samples.end());
  return samples;
}

}  // namespace

Family::Family(const Instance& db, const Comparator* comparator)
    : matrix_(db.matrix),
      order_(comparator),
      one_column_(db.settings.ablate.count("columns") > 0),
      wide_levels_(db.settings.ablate.count("wide_levels") == 0) {}

Budget Family::budget(const MutableCFOptions& options) const {
  return {matrix_->l0_size(), options.write_buffer_size, matrix_->medium(),
          one_column_};
}

uint64_t Family::BaseLevelBytes(const MutableCFOptions& options) const {
  if (!wide_levels_) {
    return options.max_bytes_for_level_base;
  }
  return std::max(
      options.max_bytes_for_level_base,
      budget(options).BaseLevelBytes(matrix_->active_families(),
                                     {compression_, largest_bytes_}));
}

void Family::Observe(const VersionStorageInfo& version) {
  uint64_t largest = 0;
  for (int level = 1; level < version.num_levels(); ++level) {
    largest = std::max(largest, version.NumLevelBytes(level));
  }
  largest_bytes_ = largest;

  uint64_t stored = 0;
  uint64_t raw = 0;
  for (const FileMetaData* file : version.LevelFiles(version.base_level())) {
    // Stock does not load the properties of every file.
    if (file->raw_key_size > 0) {
      stored += file->fd.GetFileSize();
      raw += file->raw_key_size + file->raw_value_size;
    }
  }
  if (raw > 0) {
    compression_ = static_cast<double>(stored) / static_cast<double>(raw);
  }
}

std::shared_ptr<const Columns> Family::columns(
    const VersionStorageInfo& version) {
  const std::lock_guard lock(mutex_);
  RecoverColumns(version);
  return columns_;
}

std::shared_ptr<const Columns> Family::columns() const {
  const std::lock_guard lock(mutex_);
  return columns_;
}

// Cells and base files were cut at the old boundaries, so each shows as a gap
// that no file crosses. The needless ones are merged away by the next row.
void Family::RecoverColumns(const VersionStorageInfo& version) {
  if (columns_ != nullptr) {
    return;
  }
  std::vector<FileRange> ranges;
  for (const int level : {0, version.base_level()}) {
    for (const FileMetaData* file : version.LevelFiles(level)) {
      ranges.emplace_back(order_, *file);
    }
  }
  std::sort(ranges.begin(), ranges.end(),
            [&](const FileRange& a, const FileRange& b) {
              return order_.CompareBare(a.first, b.first) < 0;
            });
  std::vector<std::string> starts;
  for (size_t i = 1; i < ranges.size(); ++i) {
    if (ranges[i - 1].EndsBefore(order_, ranges[i].first)) {
      starts.push_back(ranges[i].first.ToString());
    } else {
      ranges[i].Cover(order_, ranges[i - 1]);
    }
  }
  columns_ = std::make_shared<Columns>(order_.ucmp(), std::move(starts));
}

std::shared_ptr<const Columns> Family::PlanRow(
    const std::vector<Sample>& row, const VersionStorageInfo& version,
    const MutableCFOptions& options) {
  const Budget sizes = budget(options);
  Load load;
  load.fair_columns = sizes.FairColumns();
  load.l0_capacity = sizes.Capacity();
  load.base_capacity = std::max(BaseLevelBytes(options),
                                version.NumLevelBytes(version.base_level()));
  load.base_files = SampleLevel(order_, version, version.base_level());

  const std::lock_guard lock(mutex_);
  RecoverColumns(version);
  load.cells = SampleCells(order_, *columns_, version);
  window_.Add(row, load.fair_columns);
  load.writes = window_.samples();
  columns_ = std::make_shared<Columns>(Adapt(*columns_, std::move(load)));
  return columns_;
}

}  // namespace ROCKSDB_NAMESPACE::shale
