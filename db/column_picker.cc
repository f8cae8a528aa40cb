#include "shale/db/column_picker.h"

#include <map>

#include "db/column_family.h"
#include "db/db_impl/db_impl.h"
#include "shale/db/epochs.h"
#include "shale/db/family.h"
#include "shale/db/file_range.h"
#include "shale/db/l0_index.h"
#include "shale/db/matrix.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A level this far over its target is as urgent as a full L0.
constexpr double kUrgentExcess = 0.25;

// Above this urgency the fullest column goes before those that are merely due.
constexpr double kOnlyFullestAbove = 1.6;

// The depth of L0 at which stock's defaults begin to slow writers.
constexpr size_t kMaxPile = 20;

// Files that are not cells, such as ingested ones, where too many overlap. A
// read opens each of them, and the budget alone would let thousands pile up.
std::vector<std::pair<int, FileMetaData*>> PiledFiles(
    const VersionStorageInfo& version) {
  std::vector<std::pair<int, FileMetaData*>> piled;
  const L0Index* index = version.shale_l0.get();
  for (size_t i = 0; index != nullptr && i < index->num_segments(); ++i) {
    const size_t before = piled.size();
    for (const uint32_t position : index->positions(i)) {
      FileMetaData* file = index->file(position).file_metadata;
      if (!IsInRow(file->epoch_number) && !file->being_compacted) {
        piled.emplace_back(0, file);
      }
    }
    if (piled.size() - before < kMaxPile) {
      piled.resize(before);
    }
  }
  return piled;
}

// The columns that hold a file which is due for a reason other than size.
std::map<size_t, CompactionReason> DueColumns(const KeyOrder& order,
                                              const Columns& columns,
                                              const VersionStorageInfo& v) {
  std::map<size_t, CompactionReason> due;
  const auto add = [&](const auto& files, CompactionReason reason) {
    for (const auto& [level, file] : files) {
      if (level == 0) {
        due.emplace(columns.Find(FileRange(order, *file).first), reason);
      }
    }
  };
  add(v.FilesMarkedForCompaction(),
      CompactionReason::kFilesMarkedForCompaction);
  add(v.BottommostFilesMarkedForCompaction(),
      CompactionReason::kBottommostFiles);
  add(v.ExpiredTtlFiles(), CompactionReason::kTtl);
  add(v.FilesMarkedForPeriodicCompaction(),
      CompactionReason::kPeriodicCompaction);
  add(v.FilesMarkedForForcedBlobGC(), CompactionReason::kForcedBlobGC);
  add(PiledFiles(v), CompactionReason::kLevelL0FilesNum);
  return due;
}

int MaxCompactions(const MutableDBOptions& options) {
  return DBImpl::GetBGJobLimits(
             options.max_background_flushes, options.max_background_compactions,
             options.max_background_jobs, /*parallelize_compactions=*/true)
      .max_compactions;
}

uint64_t InputBytes(const ColumnJob& job) {
  uint64_t bytes = 0;
  for (const CompactionInputFiles& level : job.inputs) {
    bytes += TotalFileSize(level.files);
  }
  return bytes;
}

}  // namespace

ColumnPicker::ColumnPicker(ColumnFamilyData* cfd)
    : LevelCompactionPicker(*cfd->ioptions(), &cfd->internal_comparator()),
      cfd_(cfd),
      family_(cfd->ioptions()->shale_family) {
  family_->matrix().Add(cfd);
}

ColumnPicker::~ColumnPicker() { family_->matrix().Remove(cfd_); }

bool ColumnPicker::NeedsCompaction(const VersionStorageInfo* version) const {
  return family_->matrix().MustDrain(cfd_) || !PiledFiles(*version).empty() ||
         LevelCompactionPicker::NeedsCompaction(version);
}

Compaction* ColumnPicker::PickCompaction(
    const std::string& name, const MutableCFOptions& options,
    const MutableDBOptions& db_options,
    const std::vector<SequenceNumber>& snapshots,
    const SnapshotChecker* snapshot_checker, VersionStorageInfo* version,
    LogBuffer* log_buffer) {
  Matrix& matrix = family_->matrix();
  const auto stock = [&](const MutableDBOptions& with) {
    return LevelCompactionPicker::PickCompaction(
        name, options, with, snapshots, snapshot_checker, version, log_buffer);
  };
  const auto deeper = [&] {
    Compaction* compaction = stock(db_options);
    matrix.CompactionStarted(compaction);
    return compaction;
  };
  const bool deeper_first = DeeperLevelsFirst(*version);
  if (Compaction* compaction = deeper_first ? deeper() : nullptr) {
    return compaction;
  }
  const int spare = MaxCompactions(db_options) - matrix.BusyThreads();
  job_ = ChooseJob(options, version, spare);
  if (!job_) {
    return deeper_first ? nullptr : deeper();
  }
  // One column on three threads frees its cells sooner than three on one each,
  // so L0 can stay fuller and each sweep takes more. But a limiter counts jobs,
  // and would not see the threads.
  const int threads = ioptions_.compaction_thread_limiter != nullptr
                          ? 1
                          : ChooseThreads(InputBytes(*job_),
                                          options.target_file_size_base, spare);
  MutableDBOptions split = db_options;
  split.max_subcompactions =
      std::max<uint32_t>(split.max_subcompactions, threads);
  Compaction* column = stock(split);
  matrix.ColumnStarted(column, threads);
  return column;
}

bool ColumnPicker::DeeperLevelsFirst(const VersionStorageInfo& version) const {
  if (version.CompactionScore(0) < 1) {
    return false;
  }
  const int level = version.CompactionScoreLevel(0);
  uint64_t bytes = 0;
  for (const FileMetaData* file : version.LevelFiles(level)) {
    bytes += file->being_compacted ? 0 : file->fd.GetFileSize();
  }
  const double excess =
      static_cast<double>(bytes) /
          static_cast<double>(version.MaxBytesForLevel(level)) -
      1;
  return 1 + std::max(excess, 0.0) / kUrgentExcess >
         family_->matrix().urgency();
}

std::optional<ColumnJob> ColumnPicker::ChooseJob(
    const MutableCFOptions& options, VersionStorageInfo* version,
    int spare_threads) {
  // The end of either one makes RocksDB ask again.
  if (family_->manual_waiting ||
      (spare_threads <= 0 && family_->matrix().RunsSplitColumn(cfd_))) {
    return std::nullopt;
  }
  const KeyOrder& order = family_->order();
  const auto columns = family_->columns(*version);
  const bool drain = family_->matrix().MustDrain(cfd_);
  const auto due = DueColumns(order, *columns, *version);
  if (!drain && due.empty()) {
    return std::nullopt;
  }
  const Budget budget = family_->budget(options);
  const std::vector<FileMetaData*>& l0 = version->LevelFiles(0);
  std::vector<ColumnCells> ranked = RankColumns(order, *columns, budget, l0);
  const double urgency = family_->matrix().urgency();
  if (!drain || urgency < kOnlyFullestAbove) {
    const auto rest = std::stable_partition(
        ranked.begin(), ranked.end(),
        [&](const ColumnCells& cells) { return due.count(cells.column) > 0; });
    ranked.erase(drain ? ranked.end() : rest, ranked.end());
  }
  for (const ColumnCells& cells : ranked) {
    std::optional<ColumnJob> job = Complete(
        ChooseCells(order, l0, cells.positions, budget.MaxColumnBytes()),
        options, version);
    if (job) {
      const auto reason = due.find(cells.column);
      job->reason = reason == due.end() ? job->reason : reason->second;
      job->score = urgency;
      return job;
    }
  }
  return std::nullopt;
}

// Adds the base level's files. Stock's SetupOtherInputs would also widen the L0
// side to fit them, and so chain columns together.
std::optional<ColumnJob> ColumnPicker::Complete(
    std::vector<FileMetaData*> cells, const MutableCFOptions& options,
    VersionStorageInfo* version) {
  if (cells.empty()) {
    return std::nullopt;
  }
  CompactionInputFiles column;
  column.level = 0;
  column.files = std::move(cells);
  CompactionInputFiles base;
  base.level = version->base_level();
  InternalKey smallest;
  InternalKey largest;
  GetRange(column, &smallest, &largest);
  version->GetOverlappingInputs(base.level, &smallest, &largest, &base.files);
  if (!base.empty() &&
      !ExpandInputsToCleanCut(cfd_->GetName(), version, &base)) {
    return std::nullopt;
  }
  ColumnJob job;
  job.inputs.push_back(column);
  if (!base.empty()) {
    job.inputs.push_back(base);
  }
  if (FilesRangeOverlapWithCompaction(
          job.inputs, base.level,
          Compaction::EvaluatePenultimateLevel(version, options, ioptions_, 0,
                                               base.level))) {
    return std::nullopt;
  }
  GetGrandparents(version, column, base, &job.grandparents);
  return job;
}

Compaction* ColumnPicker::CompactRange(
    const std::string& name, const MutableCFOptions& options,
    const MutableDBOptions& db_options, VersionStorageInfo* version,
    int input_level, int output_level, const CompactRangeOptions& range_options,
    const InternalKey* begin, const InternalKey* end,
    InternalKey** compaction_end, bool* manual_conflict,
    uint64_t max_file_num_to_ignore, const std::string& trim_ts) {
  Compaction* compaction = LevelCompactionPicker::CompactRange(
      name, options, db_options, version, input_level, output_level,
      range_options, begin, end, compaction_end, manual_conflict,
      max_file_num_to_ignore, trim_ts);
  // Columns overlap in time, so without a pause its turn might never come.
  family_->manual_waiting = compaction == nullptr && *manual_conflict &&
                            input_level <= version->base_level();
  family_->matrix().CompactionStarted(compaction);
  return compaction;
}

}  // namespace ROCKSDB_NAMESPACE::shale
