#include "shale/db/compaction/matrix.h"

#include <algorithm>

#include "db/column_family.h"
#include "db/version_set.h"
#include "file/filename.h"
#include "shale/db/compaction/fold.h"
#include "shale/db/file_range.h"
#include "shale/db/flush/row_survey.h"
#include "shale/db/instance.h"
#include "shale/db/read/l0_index.h"
#include "shale/db/scale.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A run of so many of the smallest cells is tiny.
constexpr uint64_t kTinyRunCells = 4;

// A family that writes less than this part of a memtable is still idle.
constexpr uint64_t kQuietParts = 64;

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
std::vector<Sample> SampleCells(const KeyOrder& order, const L0Index& index) {
  const Census& census = index.census();
  std::vector<Sample> samples;
  for (size_t i = 0; i < census.columns.size(); ++i) {
    const Census::Column& column = census.columns[i];
    for (const uint32_t position : column.positions) {
      const Census::File& file = census.files[position];
      if (!file.wide && file.first_column == i) {
        samples.push_back(
            {order.Bare(index.file(position).smallest_key).ToString(),
             column.cell_bytes});
        break;
      }
    }
  }
  return samples;
}

// Nothing for files that were only moved.
std::optional<double> OverwrittenPart(const Compaction& compaction) {
  const TablePropertiesCollection& inputs =
      compaction.GetInputTableProperties();
  double dropped = 0;
  double puts = 0;
  for (size_t level = 0; level < compaction.num_input_levels(); ++level) {
    for (const FileMetaData* file : *compaction.inputs(level)) {
      const auto input = inputs.find(
          TableFileName(compaction.immutable_options()->cf_paths,
                        file->fd.GetNumber(), file->fd.GetPathId()));
      if (input == inputs.end()) {
        return std::nullopt;
      }
      const auto entries = static_cast<double>(input->second->num_entries);
      const auto deletions = static_cast<double>(input->second->num_deletions);
      // A tombstone from above accounts for itself and one more.
      dropped += level == 0 ? entries - 2 * deletions : entries;
      puts += level == 0 ? entries - deletions : 0;
    }
  }
  for (const auto& [name, table] : compaction.GetOutputTableProperties()) {
    dropped -= static_cast<double>(table->num_entries);
  }
  return std::clamp(dropped / std::max(puts, 1.0), 0.0, 1.0);
}

}  // namespace

Matrix::Matrix(const Instance& db, const Comparator* comparator)
    : scheduler_(db.scheduler),
      order_(comparator),
      one_column_(db.settings.ablate.count("columns") > 0),
      wide_levels_(db.settings.ablate.count("wide_levels") == 0),
      stacks_(db.settings.stacks()),
      read_rent_(&scheduler_->upkeep()),
      run_rent_(&scheduler_->upkeep()) {}

Matrix::~Matrix() = default;

CellSizes Matrix::sizes() const { return scheduler_->sizes(); }

Budget Matrix::budget(const MutableCFOptions& options) const {
  return {scheduler_->budget(), options.write_buffer_size, fair_columns_};
}

uint64_t Matrix::BaseLevelBytes(const MutableCFOptions& options) const {
  if (!wide_levels_) {
    return options.max_bytes_for_level_base;
  }
  const Budget steady(scheduler_->steady_budget(), options.write_buffer_size,
                      fair_columns_);
  return std::max(options.max_bytes_for_level_base,
                  steady.BaseLevelBytes(scheduler_->active_families(),
                                        {compression_, largest_bytes_}));
}

void Matrix::ObserveLevels(const VersionStorageInfo& version) {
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
  if (raw > 0 && sizes().medium() == Medium::kMemory) {
    compression_ = static_cast<double>(stored) / static_cast<double>(raw);
  }
}

const char* Matrix::WhyNoStacks(const ImmutableOptions& ioptions,
                                const MutableCFOptions& options) const {
  const std::pair<bool, const char*> reasons[] = {
      {!stacks_, "ablate turns them off"},
      {ioptions.num_levels < 3, "num_levels is under 3"},
      {ioptions.cf_paths.size() > 1,
       "db_paths or cf_paths place levels by their sizes"},
      {options.preclude_last_level_data_seconds > 0,
       "preclude_last_level_data_seconds keeps new data from the last level"},
      {ioptions.allow_ingest_behind,
       "allow_ingest_behind reserves the last level"},
      {ioptions.compaction_service != nullptr,
       "a compaction_service would not cut runs into slices"}};
  for (const auto& [holds, reason] : reasons) {
    if (holds) {
      return reason;
    }
  }
  return nullptr;
}

SketchBook::Terms Matrix::StackTerms(const VersionStorageInfo& version,
                                     const ImmutableOptions& ioptions,
                                     const MutableCFOptions& options) {
  SketchBook::Terms terms;
  terms.boundaries = DeepestLevel(version) >= 0
                         ? KnownBoundaries(version, true)
                         : std::make_shared<Boundaries>(order_.ucmp());
  const uint64_t cell = Scale::OfProcess().min_cell_bytes;
  StackRules& rules = terms.rules;
  rules.last_level = ioptions.num_levels - 1;
  rules.first_level = 1 + rules.last_level -
                      static_cast<int>(std::min<uint64_t>(
                          scheduler_->max_runs(), rules.last_level));
  rules.job_bytes = scheduler_->JobBytes();
  rules.drain_bytes = std::min(
      rules.job_bytes, 2 * scheduler_->steady_budget() /
                           std::max<size_t>(scheduler_->active_families(), 1) /
                           fair_columns_);
  rules.tiny_run = kTinyRunCells * cell;
  terms.sketches_tell = order_.hashable() &&
                        ioptions.compaction_filter == nullptr &&
                        ioptions.compaction_filter_factory == nullptr;
  terms.blobs_rewritten = options.enable_blob_garbage_collection
                              ? options.blob_garbage_collection_age_cutoff
                              : 0;
  terms.target_file = options.target_file_size_base;
  return terms;
}

Census Matrix::TakeCensus(const VersionStorageInfo& version,
                          const ImmutableOptions& ioptions,
                          const MutableCFOptions& options) {
  std::shared_ptr<const StackCensus> stacks;
  std::shared_ptr<const Boundaries> columns;
  if (WhyNoStacks(ioptions, options) == nullptr) {
    stacks =
        sketches_.Take(version, order_, StackTerms(version, ioptions, options));
    columns = stacks->boundaries;
  } else {
    ObserveLevels(version);
    columns = version.LevelFiles(0).empty() ? nullptr
                                            : KnownBoundaries(version, false);
  }
  Census census = Census::Take(version, order_, std::move(columns),
                               std::move(stacks), sizes(), ioptions, options);
  if (uint64_t none = 0;
      census.largest_row > 0 &&
      typical_row_.compare_exchange_strong(none, census.largest_row)) {
    ChooseFairColumns(census, options);
  }
  return census;
}

std::shared_ptr<const Boundaries> Matrix::columns() const {
  const std::lock_guard lock(mutex_);
  return columns_;
}

std::shared_ptr<const Boundaries> Matrix::KnownBoundaries(
    const VersionStorageInfo& version, bool stacks) {
  const std::lock_guard lock(mutex_);
  if (columns_ == nullptr) {
    columns_ = std::make_shared<Boundaries>(
        RecoverBoundaries(version, order_, stacks));
  }
  return columns_;
}

void Matrix::ChooseFairColumns(const Census& census,
                               const MutableCFOptions& options) {
  const Holdings& held = census.held;
  Flow flow;
  flow.row = typical_row_;
  flow.share = std::max(scheduler_->steady_budget() /
                            std::max<size_t>(scheduler_->active_families(), 1),
                        std::min(held.l0_bytes, scheduler_->steady_budget()));
  flow.held = held.l0_bytes + held.base_bytes;
  flow.stacks = census.stacks != nullptr;
  flow.target_file = options.target_file_size_base;
  fair_columns_ = one_column_ ? 1 : sizes().FairColumns(flow);
}

// Enough for the number of columns to double.
size_t Matrix::SamplesPerRow() const {
  return 2 * kSamplesPerColumn *
         (typical_row_ == 0
              ? kMaxFairColumns
              : std::clamp<size_t>(2 * fair_columns_, 4, kMaxFairColumns));
}

std::shared_ptr<const Boundaries> Matrix::PlanRow(
    const RowSurvey& row, const VersionStorageInfo& version,
    const MutableCFOptions& options) {
  const L0Index& index = *version.shale_l0;
  const std::lock_guard plan_lock(plan_mutex_);
  typical_row_ = CellSizes::TypicalRow(typical_row_, row.cell_bytes);
  ChooseFairColumns(index.census(), options);

  Load load;
  load.fair_columns = fair_columns_;
  load.l0_capacity = budget(options).Capacity();
  // Under stacks it is slices that bound a job, and not columns.
  const bool stacks = index.census().stacks != nullptr;
  if (!stacks) {
    load.base_capacity =
        std::max(BaseLevelBytes(options), index.census().held.base_bytes);
    load.base_files = SampleLevel(order_, version, version.base_level());
  }
  load.cells = SampleCells(order_, index);
  // A row says as much about the writes as it is large.
  std::vector<Sample> samples = row.samples;
  const uint64_t most = 8 * kSamplesPerColumn * load.fair_columns *
                        row.cell_bytes / std::max<uint64_t>(typical_row_, 1);
  while (samples.size() > std::max<uint64_t>(most, 2)) {
    HalveSamples(&samples);
  }
  window_.Add(samples, load.fair_columns);
  load.writes = window_.samples();

  const std::shared_ptr<const Boundaries> old =
      KnownBoundaries(version, stacks);
  auto adapted =
      std::make_shared<const Boundaries>(Adapt(*old, std::move(load)));
  const std::lock_guard lock(mutex_);
  if (adapted->starts() != old->starts()) {
    columns_ = std::move(adapted);
  }
  return columns_;
}

// A small row is mostly fixed cost, so it counts for little.
void Matrix::RowStored(uint64_t surveyed_bytes, uint64_t stored_bytes) {
  if (sizes().medium() == Medium::kMemory || surveyed_bytes == 0) {
    return;
  }
  const auto surveyed = static_cast<double>(surveyed_bytes);
  const double trust =
      surveyed / (surveyed + static_cast<double>(sizes().MinCell()));
  const double off = static_cast<double>(stored_bytes) / surveyed;
  stored_part_ = std::clamp(stored_part_ * (1 + trust * (off - 1)), 0.01, 1.0);
}

void Matrix::SetFold(std::unique_ptr<Fold> fold) {
  const std::lock_guard lock(mutex_);
  fold_ = std::move(fold);
}

Fold* Matrix::FoldOf(const Compaction& compaction) const {
  const std::lock_guard lock(mutex_);
  return fold_ != nullptr && &fold_->compaction() == &compaction ? fold_.get()
                                                                 : nullptr;
}

bool Matrix::folding() const {
  const std::lock_guard lock(mutex_);
  return fold_ != nullptr;
}

std::optional<double> Matrix::base_overwrites() const {
  const double part = base_overwrites_;
  return part < 0 ? std::nullopt : std::optional(part);
}

void Matrix::CompactionDone(Compaction* compaction) {
  for (const auto& [level, number] : compaction->edit()->GetDeletedFiles()) {
    swept_.erase(number);
  }
  for (const auto& [level, file] : compaction->edit()->GetNewFiles()) {
    if (compaction->compaction_reason() == CompactionReason::kBottommostFiles) {
      swept_.insert(file.fd.GetNumber());
    }
  }
  const VersionStorageInfo& version =
      *compaction->input_version()->storage_info();
  const std::vector<FileMetaData*>& upper = *compaction->inputs(0);
  if (compaction->start_level() == 0 && compaction->output_level() > 0 &&
      !upper.empty()) {
    FileRange range(order_, *upper.front());
    for (const FileMetaData* file : upper) {
      range.Cover(order_, FileRange(order_, *file));
    }
    read_rent_.Forgive(range.first, range.last);
    drained_since_overwrites_ += TotalFileSize(upper);
  } else if (version.shale_l0->census().stacks == nullptr &&
             compaction->start_level() == version.base_level() &&
             compaction->num_input_levels() > 1) {
    if (const std::optional<double> part = OverwrittenPart(*compaction)) {
      const bool fresh = !OverwritesAreStale(version.shale_l0->census().held);
      base_overwrites_ = fresh ? (base_overwrites_ * 3 + *part) / 4 : *part;
      drained_since_overwrites_ = 0;
    }
  }
}

bool Matrix::OverwritesAreStale(const Holdings& held) const {
  return base_overwrites_ < 0 ||
         drained_since_overwrites_ > (held.base_bytes + held.deeper_bytes) / 4;
}

bool Matrix::writing() const { return !resting_ && !scheduler_->awaited(); }

void Matrix::WatchWrites(ColumnFamilyData* cfd,
                         std::chrono::steady_clock::time_point now) {
  const uint64_t bytes = cfd->mem()->GetDataSize();
  if (cfd->mem()->GetID() != quiet_memtable_ ||
      bytes - quiet_bytes_ >
          cfd->GetLatestMutableCFOptions()->write_buffer_size / kQuietParts) {
    quiet_since_ = now;
    quiet_memtable_ = cfd->mem()->GetID();
    quiet_bytes_ = bytes;
  }
  resting_ = now - quiet_since_ >= std::chrono::milliseconds(900);
  idle_ = now - quiet_since_ >=
          std::chrono::milliseconds(Scale::OfProcess().idle_millis);
}

}  // namespace ROCKSDB_NAMESPACE::shale
