#include "shale/db/compaction/column_picker.h"

#include <map>

#include "db/column_family.h"
#include "db/db_impl/db_impl.h"
#include "shale/db/compaction/fold.h"
#include "shale/db/compaction/level_sums.h"
#include "shale/db/compaction/manual.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/compaction/quota.h"
#include "shale/db/compaction/scheduler.h"
#include "shale/db/read/l0_index.h"
#include "shale/hooks/compaction.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A level this far over its target is as urgent as a full L0.
constexpr double kUrgentExcess = 0.25;

// Above this urgency the fullest column goes before those that are merely due.
constexpr double kOnlyFullestAbove = 1.6;

// The columns that hold a file which stock would compact for its age or a mark.
// A few of them will do: the rest have their turn when those are gone.
std::map<size_t, CompactionReason> DueColumns(const VersionStorageInfo& v,
                                              Moment* now) {
  constexpr size_t kMaxFiles = 128;
  std::map<size_t, CompactionReason> due;
  const auto add = [&](const auto& files, CompactionReason reason) {
    for (size_t i = 0; i < std::min(files.size(), kMaxFiles); ++i) {
      if (files[i].first != 0) {
        continue;
      }
      const Census::File& file =
          v.shale_l0->census()
              .files[v.GetFileLocation(files[i].second->fd.GetNumber())
                         .GetPosition()];
      due.emplace(file.first_column, reason);
      Moment::Due& mark = now->columns[file.first_column].due;
      mark = std::max(mark,
                      file.wide ? Moment::Due::kWideFile : Moment::Due::kCell);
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
  return due;
}

int MaxCompactions(const MutableDBOptions& options) {
  return DBImpl::GetBGJobLimits(
             options.max_background_flushes, options.max_background_compactions,
             options.max_background_jobs, /*parallelize_compactions=*/true)
      .max_compactions;
}

uint64_t InputBytes(const ChosenJob& job) {
  uint64_t bytes = 0;
  for (const CompactionInputFiles& level : job.inputs) {
    bytes += TotalFileSize(level.files);
  }
  return bytes;
}

}  // namespace

struct ColumnPicker::Choice {
  static std::optional<Choice> Of(std::optional<StackJob> work) {
    if (!work) {
      return std::nullopt;
    }
    return Choice{
        work->move,
        {std::move(work->files.inputs), {}, work->files.into, work->reason},
        work->files.prepares,
        work->file_bytes};
  }

  // The options that the job runs under.
  MutableCFOptions Options(MutableCFOptions options,
                           const StackCensus* stacks) const {
    if (move.kind == Move::Kind::kFold) {
      options.enable_blob_files = options.enable_blob_garbage_collection =
          false;
    } else if (move.kind == Move::Kind::kLower) {
      options.max_compaction_bytes = UINT64_MAX;
    } else if (stacks != nullptr) {
      options.max_compaction_bytes =
          prepares ? 0 : options.max_compaction_bytes;
      for (uint64_t& size : options.max_file_size) {
        size = std::min(size, file_bytes);
      }
    }
    return options;
  }

  Move move;
  ChosenJob job;
  bool prepares = false;
  uint64_t file_bytes = UINT64_MAX;
};

ColumnPicker::ColumnPicker(ColumnFamilyData* cfd)
    : LevelCompactionPicker(*cfd->ioptions(), &cfd->internal_comparator()),
      cfd_(cfd),
      matrix_(cfd->ioptions()->shale_matrix),
      stack_work_(this, matrix_.get(), ioptions_.sst_file_manager.get()) {
  matrix_->scheduler().Add(cfd);
}

ColumnPicker::~ColumnPicker() { matrix_->scheduler().Remove(cfd_); }

ColumnPicker::Plan ColumnPicker::MakePlan(
    const VersionStorageInfo& version) const {
  const Scheduler& scheduler = matrix_->scheduler();
  const Census& census = version.shale_l0->census();
  Moment now;
  now.over_budget = scheduler.MustDrain(cfd_);
  now.nearly_full = scheduler.urgency() >= kOnlyFullestAbove;
  now.writing = matrix_->writing();
  now.idle = matrix_->idle();
  now.garbage_room = scheduler.RoomForGarbage();
  // Only the builder of cells can pass a mark on. L0's files are listed first.
  const auto& marked = version.FilesMarkedForCompaction();
  now.may_fold =
      Fold::IsPossible(ioptions_) && !matrix_->folding() &&
      (marked.empty() || marked.front().first > 0 ||
       CellRecipe::MakesCells(ioptions_, *cfd_->GetLatestMutableCFOptions()));
  if (!matrix_->OverwritesAreStale(census.held)) {
    now.base_overwrites = *matrix_->base_overwrites();
  }
  now.columns.resize(census.columns.size());
  if (!census.columns.empty()) {
    const std::vector<uint64_t> rents =
        matrix_->read_rent().Read(census.boundaries);
    uint64_t unpaid = UINT64_MAX;
    for (size_t i = 0; i < rents.size(); ++i) {
      const std::vector<uint32_t>& positions = census.columns[i].positions;
      const uint64_t price =
          RentToDrain(census.held, census.held.columns[i], now.writing);
      now.columns[i].read_rent = rents[i];
      now.columns[i].busy =
          !positions.empty() &&
          version.LevelFiles(0)[positions.back()]->being_compacted;
      if (!positions.empty() && rents[i] < price) {
        unpaid = std::min(unpaid, price - rents[i]);
      }
    }
    matrix_->read_rent().RingAfter(unpaid);
  }
  Plan plan;
  plan.due = DueColumns(version, &now);
  plan.moves = Decide(census.held, now);
  return plan;
}

bool ColumnPicker::HasMoves(const VersionStorageInfo& version) const {
  return !MakePlan(version).moves.empty() ||
         (version.shale_l0->census().stacks != nullptr &&
          stack_work_.HasWork(version));
}

bool ColumnPicker::NeedsCompaction(const VersionStorageInfo* version) const {
  return HasMoves(*version) ||
         (version->shale_l0->census().stacks == nullptr &&
          LevelCompactionPicker::NeedsCompaction(version));
}

Compaction* ColumnPicker::PickCompaction(
    const std::string& name, const MutableCFOptions& options,
    const MutableDBOptions& db_options,
    const std::vector<SequenceNumber>& snapshots,
    const SnapshotChecker* snapshot_checker, VersionStorageInfo* version,
    LogBuffer* log_buffer) {
  Scheduler& scheduler = matrix_->scheduler();
  const StackCensus* stacks = version->shale_l0->census().stacks.get();
  // New options come with a new Version in a moment.
  if (stacks != nullptr &&
      matrix_->WhyNoStacks(ioptions_, options) != nullptr) {
    return nullptr;
  }
  const auto deeper = [&] {
    Compaction* compaction = LevelCompactionPicker::PickCompaction(
        name, options, db_options, snapshots, snapshot_checker, version,
        log_buffer);
    scheduler.CompactionStarted(cfd_, compaction);
    return compaction;
  };
  const bool deeper_first = DeeperLevelsFirst(*version);
  if (Compaction* compaction = deeper_first ? deeper() : nullptr) {
    return compaction;
  }
  const int spare = MaxCompactions(db_options) - scheduler.BusyThreads();
  auto chosen = Choose(options, version, spare);
  if (!chosen) {
    return deeper_first || stacks != nullptr ? nullptr : deeper();
  }
  const Move& move = chosen->move;
  ChosenJob& job = chosen->job;
  // RocksDB would refuse it and sleep for a second, in which no new file can be
  // deleted. The end of the running jobs gives room, and makes it ask again.
  if (const Quota quota(ioptions_.sst_file_manager.get());
      !scheduler.HasRoomFor(InputBytes(job)) ||
      (quota.limit > 0 && scheduler.BusyThreads() > 0 &&
       quota.used + quota.reserved + InputBytes(job) > quota.limit)) {
    return nullptr;
  }
  job.score = std::max(scheduler.urgency(), 0.0);
  // One column on three threads frees its cells sooner than three on one each,
  // so L0 can stay fuller and each sweep takes more. But a limiter counts jobs,
  // and would not see the threads.
  const int threads = ioptions_.compaction_thread_limiter != nullptr ||
                              move.kind != Move::Kind::kDrain
                          ? 1
                          : ChooseThreads(InputBytes(job),
                                          options.target_file_size_base, spare);
  MutableDBOptions split = db_options;
  split.max_subcompactions =
      std::max<uint32_t>(split.max_subcompactions, threads);
  const MutableCFOptions own = chosen->Options(options, stacks);
  Compaction* compaction = NewLevelCompaction(this, name, version, ioptions_,
                                              own, split, std::move(job));
  if (move.kind == Move::Kind::kFold) {
    const Census& census = version->shale_l0->census();
    matrix_->SetFold(
        std::make_unique<Fold>(*compaction, *version, move.position,
                               move.cut ? census.boundaries : nullptr,
                               move.cut ? census.columns.size() : 1));
  }
  scheduler.CompactionStarted(cfd_, compaction, move, threads);
  return compaction;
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
         matrix_->scheduler().urgency();
}

std::optional<ColumnPicker::Choice> ColumnPicker::Choose(
    const MutableCFOptions& options, VersionStorageInfo* version,
    int spare_threads) {
  // The end of either one makes RocksDB ask again.
  if (matrix_->manual_waiting ||
      (spare_threads <= 0 && matrix_->scheduler().RunsSplitColumn(cfd_))) {
    return std::nullopt;
  }
  const auto under_l0 = [&](bool ahead) {
    return version->shale_l0->census().stacks == nullptr
               ? std::nullopt
               : Choice::Of(stack_work_.Pick(
                     *version, ahead,
                     matrix_->scheduler().urgency() >= kOnlyFullestAbove));
  };
  if (std::optional<Choice> choice = under_l0(/*ahead=*/true)) {
    return choice;
  }
  const Plan plan = MakePlan(*version);
  for (const Move& move : plan.moves) {
    if (std::optional<Choice> choice = JobFor(move, options, version)) {
      const auto due = plan.due.find(move.column);
      if (choice->move.kind == Move::Kind::kDrain && due != plan.due.end()) {
        choice->job.reason = due->second;
      }
      return choice;
    }
  }
  return under_l0(/*ahead=*/false);
}

std::optional<ColumnPicker::Choice> ColumnPicker::JobFor(
    const Move& move, const MutableCFOptions& options,
    VersionStorageInfo* version) {
  const auto choice = [&](std::optional<ChosenJob> job) {
    return job ? std::optional(Choice{move, std::move(*job)}) : std::nullopt;
  };
  if (move.kind == Move::Kind::kSink) {
    return choice(SinkJob(options, version));
  }
  const std::vector<FileMetaData*>& l0 = version->LevelFiles(0);
  CompactionInputFiles cells;
  cells.level = 0;
  if (move.kind == Move::Kind::kFold) {
    const auto first = l0.begin() + static_cast<ptrdiff_t>(move.position);
    cells.files.assign(first, first + static_cast<ptrdiff_t>(move.files));
    if (AreFilesInCompaction(cells.files)) {
      return std::nullopt;
    }
    ChosenJob job;
    job.inputs.push_back(cells);
    return choice(job);
  }
  // A job that rewrites the whole base level should bring it as much again.
  const Census& census = version->shale_l0->census();
  const uint64_t most =
      std::min(matrix_->budget(options).MaxColumnBytes(),
               census.stacks != nullptr ? Slicer(*this, *version).job_bytes()
                                        : UINT64_MAX);
  cells.files = ChooseColumn(
      matrix_->order(), l0, census, move, most,
      std::max(most,
               std::min(census.held.base_bytes, options.max_compaction_bytes)));
  if (cells.empty()) {
    return std::nullopt;
  }
  return census.stacks != nullptr
             ? Choice::Of(
                   stack_work_.Drain(move, cells, *version, ioptions_, options))
             : choice(Complete(cells, version->base_level(), options, version));
}

// The file that may free the most for what it rewrites.
std::optional<ChosenJob> ColumnPicker::SinkJob(const MutableCFOptions& options,
                                               VersionStorageInfo* version) {
  const KeyOrder& order = matrix_->order();
  CompactionInputFiles upper;
  upper.level = version->base_level();
  const LevelSums next(order, version->LevelFiles(upper.level + 1));
  double best = -1;
  for (FileMetaData* file : version->LevelFiles(upper.level)) {
    const uint64_t under = next.BytesIn(FileRange(order, *file));
    const double gain =
        static_cast<double>(std::min(file->compensated_file_size, under)) /
        static_cast<double>(file->fd.GetFileSize() + under);
    if (!file->being_compacted && gain > best) {
      best = gain;
      upper.files = {file};
    }
  }
  if (upper.empty() ||
      !ExpandInputsToCleanCut(cfd_->GetName(), version, &upper)) {
    return std::nullopt;
  }
  std::optional<ChosenJob> job =
      Complete(upper, upper.level + 1, options, version);
  if (job) {
    job->reason = CompactionReason::kFilesMarkedForCompaction;
  }
  return job;
}

// Adds the output level's files. Stock's SetupOtherInputs would also widen the
// upper side to fit them, and so chain columns together.
std::optional<ChosenJob> ColumnPicker::Complete(
    const CompactionInputFiles& upper, int output_level,
    const MutableCFOptions& options, VersionStorageInfo* version) {
  CompactionInputFiles lower;
  lower.level = output_level;
  InternalKey smallest;
  InternalKey largest;
  GetRange(upper, &smallest, &largest);
  version->GetOverlappingInputs(lower.level, &smallest, &largest, &lower.files);
  if (!lower.empty() &&
      !ExpandInputsToCleanCut(cfd_->GetName(), version, &lower)) {
    return std::nullopt;
  }
  ChosenJob job;
  job.output_level = output_level;
  job.inputs.push_back(upper);
  if (!lower.empty()) {
    job.inputs.push_back(lower);
  }
  if (FilesRangeOverlapWithCompaction(
          job.inputs, lower.level,
          Compaction::EvaluatePenultimateLevel(version, options, ioptions_,
                                               upper.level, lower.level))) {
    return std::nullopt;
  }
  GetGrandparents(version, upper, lower, &job.grandparents);
  return job;
}

Compaction* ColumnPicker::CompactRange(
    const std::string& name, const MutableCFOptions& options,
    const MutableDBOptions& db_options, VersionStorageInfo* version,
    int input_level, int output_level, const CompactRangeOptions& range_options,
    const InternalKey* begin, const InternalKey* end,
    InternalKey** compaction_end, bool* manual_conflict,
    uint64_t max_file_num_to_ignore, const std::string& trim_ts) {
  const bool stacks = version->shale_l0->census().stacks != nullptr &&
                      matrix_->WhyNoStacks(ioptions_, options) == nullptr;
  Compaction* compaction = nullptr;
  // With nothing under L1, no step follows that of L0.
  const bool last_step_falls_short =
      stacks && !ioptions_.level_compaction_dynamic_level_bytes &&
      version->num_non_empty_levels() <= 2 &&
      ManualEndLevel(*version, ioptions_, options) > 1;
  if (stacks && output_level > input_level &&
      (input_level > 0 || last_step_falls_short)) {
    compaction = CompactThroughStacks(
        this, version, ioptions_, options, db_options,
        {input_level, output_level, range_options, begin, end, trim_ts},
        compaction_end, manual_conflict);
  } else {
    if (stacks && output_level == ColumnFamilyData::kCompactToBaseLevel) {
      output_level =
          ManualLevelUnderL0(*version, !compactions_in_progress_.empty(),
                             options.max_compaction_bytes);
    }
    compaction = LevelCompactionPicker::CompactRange(
        name, options, db_options, version, input_level, output_level,
        range_options, begin, end, compaction_end, manual_conflict,
        max_file_num_to_ignore, trim_ts);
  }
  // Columns overlap in time, so without a pause its turn might never come.
  matrix_->manual_waiting = compaction == nullptr && *manual_conflict &&
                            (stacks || input_level <= version->base_level());
  matrix_->scheduler().CompactionStarted(cfd_, compaction);
  return compaction;
}

}  // namespace ROCKSDB_NAMESPACE::shale
