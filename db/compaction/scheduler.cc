#include "shale/db/compaction/scheduler.h"

#include <algorithm>
#include <chrono>

#include "db/column_family.h"
#include "db/compaction/compaction.h"
#include "db/version_set.h"
#include "db/write_controller.h"
#include "shale/db/compaction/fold.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/compaction/shedding.h"
#include "shale/db/compaction/slices.h"
#include "shale/db/epochs.h"
#include "shale/db/read/l0_index.h"
#include "shale/db/scale.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// The levels follow the budget over about so many seconds.
constexpr uint64_t kSteadySeconds = 16;

// A job under stacks takes an eighth of the budget, or so many of the smallest
// cells if that is more. With no fixed budget it takes an eighth of the free
// disk space, between these.
constexpr uint64_t kJobParts = 8;
constexpr uint64_t kLeastJobCells = 512;
constexpr uint64_t kLeastOpenJobCells = 16;
constexpr uint64_t kMostOpenJobCells = 8192;

// Dead bytes may take this part of the free disk space, and the running
// jobs this.
constexpr uint64_t kGarbageParts = 2;
constexpr uint64_t kFullDiskJobParts = 4;

// With no fixed budget columns are large, and the limits that set it are mostly
// soft. So they drain from this part of it on, and writers at the limit still
// get this part of the drain rate.
constexpr double kOpenDrainAt = 0.75;
constexpr double kSoftThrottle = 0.5;

// Before the first drain, the meter's guess has the weight that it would under
// such a budget.
constexpr uint64_t kFirstOpenBudget = uint64_t{1} << 30;

DrainedColumn Describe(Compaction* compaction) {
  const Matrix& matrix = *compaction->immutable_options()->shale_matrix;
  const MutableCFOptions& options = *compaction->mutable_cf_options();
  const std::vector<FileMetaData*>& cells = *compaction->inputs(0);
  DrainedColumn job;
  if (compaction->start_level() > 0) {
    job.rewritten = compaction->CalculateTotalInputSize();
    job.amortised = true;
    return job;
  }
  job.cells = matrix.sizes().Weight(TotalFileSize(cells), cells.size());
  job.rewritten = compaction->CalculateTotalInputSize() - TotalFileSize(cells);
  for (const auto& [level, file] : compaction->edit()->GetNewFiles()) {
    job.written += file.fd.GetFileSize();
  }
  const VersionStorageInfo& version =
      *compaction->input_version()->storage_info();
  job.amortised = version.shale_l0->census().stacks != nullptr;
  job.base =
      job.amortised ? 0 : version.NumLevelBytes(compaction->output_level());
  job.base_target = matrix.BaseLevelBytes(options);
  return job;
}

// An open goes on from the last cell's epoch, and thousands of ingestions could
// reach a row's block too. Either way, the next file would pass for a cell.
void LeaveRowEpochs(ColumnFamilyData* cfd) {
  if (const uint64_t next = cfd->GetNextEpochNumber(); IsInRow(next)) {
    cfd->SetNextEpochNumber(RowOf(next) + kEpochsPerRow);
  }
}

}  // namespace

Scheduler::Scheduler(Limits limits, const Sizing& sizing, SystemClock* clock)
    : l0_size_(sizing.l0_size),
      medium_(sizing.medium),
      max_runs_(sizing.max_runs),
      clock_(clock),
      allowance_(std::move(limits), &upkeep_),
      drain_(open_ended() ? kFirstOpenBudget : sizing.l0_size),
      flushes_(clock),
      pacer_(clock),
      budget_(sizing.l0_size),
      steady_budget_(sizing.l0_size),
      ceiling_(sizing.l0_size) {
  allowance_.Resize(sizing.l0_size, sizing.shared);
}

void Scheduler::Resize(const Sizing& sizing) {
  l0_size_ = sizing.l0_size;
  medium_ = sizing.medium;
  max_runs_ = sizing.max_runs;
  ceiling_ = sizing.l0_size;
  retiring_ = UINT64_MAX;
  allowance_.Resize(sizing.l0_size, sizing.shared);
  Refresh();
  steady_budget_ = budget_.load();
  upkeep_.Ring();
}

Scheduler::~Scheduler() = default;

bool Scheduler::IsLive(ColumnFamilyData* cfd) {
  return !cfd->IsDropped() && cfd->current() != nullptr &&
         cfd->mem() != nullptr;
}

bool Scheduler::Compacts(ColumnFamilyData* cfd) {
  return IsLive(cfd) &&
         !cfd->GetLatestMutableCFOptions()->disable_auto_compactions;
}

const Census& Scheduler::CensusOf(ColumnFamilyData* cfd) {
  return cfd->current()->storage_info()->shale_l0->census();
}

CellSizes Scheduler::sizes() const {
  return {ceiling_, Scale::OfProcess().min_cell_bytes, medium_};
}

uint64_t Scheduler::JobBytes() const {
  const uint64_t cell = Scale::OfProcess().min_cell_bytes;
  if (!open_ended() || allowance_.room() == nullptr) {
    return std::max(l0_size_ / kJobParts, kLeastJobCells * cell);
  }
  // In steps, since a change makes the census of the stacks anew.
  uint64_t bytes = kMostOpenJobCells * cell;
  while (bytes > kLeastOpenJobCells * cell &&
         bytes > allowance_.room()->free_disk() / kJobParts) {
    bytes /= 2;
  }
  return bytes;
}

uint64_t Scheduler::RoomForJob() const {
  return allowance_.room() == nullptr
             ? UINT64_MAX
             : std::max(allowance_.room()->free_disk() / kFullDiskJobParts,
                        kLeastOpenJobCells * Scale::OfProcess().min_cell_bytes);
}

uint64_t Scheduler::RoomForGarbage() const {
  return allowance_.room() == nullptr
             ? UINT64_MAX
             : allowance_.room()->free_disk() / kGarbageParts;
}

void Scheduler::LookAround() {
  if (Room* room = allowance_.room()) {
    room->LookAtDisk();
    Room::LookAtMemory();
  }
}

template <class Predicate>
bool Scheduler::AnyJob(const Predicate& predicate) const {
  return std::any_of(running_.begin(), running_.end(),
                     [&](const auto& job) { return predicate(job.second); });
}

void Scheduler::ShedCells() {
  std::map<const Version*, std::vector<Compaction*>> holders;
  for (const auto& [compaction, job] : running_) {
    if (job.move && !job.Is(Move::Kind::kFold) &&
        compaction->input_version() != nullptr) {
      holders[compaction->input_version()].push_back(compaction);
    }
  }
  for (const auto& [version, jobs] : holders) {
    if (Shedding::Shed(jobs)) {
      for (Compaction* job : jobs) {
        running_[job].drained_before = drained_bytes_;
      }
    }
  }
}

// The drained cells that a job keeps, being young or not shed. They are
// about to be free, unless it is a long one: then the rest spill.
uint64_t Scheduler::LingeringBytes() const {
  uint64_t bytes = 0;
  for (const auto& [compaction, job] : running_) {
    bytes = std::max(
        {bytes, drained_bytes_ - job.drained_before, job.young_drained});
  }
  return std::min(bytes, budget_ / 4);
}

void Scheduler::Refresh() {
  ShedCells();
  const CellSizes cell_sizes = sizes();
  Occupancy l0;
  l0.flushed = flushed_bytes_;
  uint64_t idle = 0;
  uint64_t unflushed = 0;
  uint64_t memtable_size = 0;
  size_t active = 0;
  size_t columns = 1;
  bool stacks = true;
  most_idle_bytes_ = 0;
  hurry_ = false;
  for (auto& [cfd, family_idle] : idle_bytes_) {
    family_idle = 0;
    if (!IsLive(cfd)) {
      continue;
    }
    LeaveRowEpochs(cfd);
    const VersionStorageInfo& version = *cfd->current()->storage_info();
    active += version.num_non_empty_levels() > 0 ? 1 : 0;
    // Nobody waits for cells that will not be compacted.
    if (!Compacts(cfd)) {
      continue;
    }
    const Matrix& matrix = *cfd->ioptions()->shale_matrix;
    const Census& census = CensusOf(cfd);
    l0.bytes += census.held.l0_bytes;
    l0.weight += cell_sizes.Weight(census.held.l0_bytes, census.files.size());
    l0.row = std::max(l0.row, matrix.typical_row());
    l0.cells += census.files.size();
    l0.guide_bytes += census.guide_bytes;
    l0.waste += census.held.waste_bytes;
    l0.live_bytes += census.held.live_bytes;
    // Deletions count as the space that they will free.
    uint64_t bytes = census.compensated_bytes;
    uint64_t cells = census.files.size();
    for (const auto& [compaction, job] : running_) {
      if (job.cfd == cfd) {
        bytes -= std::min(bytes, job.compensated_bytes);
        cells -= std::min(cells, job.cells);
        hurry_ |= matrix.idle() || job.Is(Move::Kind::kMerge) ||
                  census.held.top.sizes.size() >= 2 * census.held.trigger;
      }
    }
    family_idle = cell_sizes.Weight(bytes, cells);
    idle += family_idle;
    most_idle_bytes_ = std::max(most_idle_bytes_, family_idle);
    unflushed += cfd->mem()->ApproximateMemoryUsageFast() +
                 cfd->imm()->ApproximateUnflushedMemTablesMemoryUsage();
    memtable_size = std::max(
        memtable_size, cfd->GetLatestMutableCFOptions()->write_buffer_size);
    stacks &= census.stacks != nullptr;
    columns = std::max(columns, matrix.fair_columns());
  }
  const Allowance::Sizes allowed = allowance_.Update(l0);
  // Writers need not crawl while L0 comes down to a soft limit that has fallen.
  const uint64_t before =
      std::max<uint64_t>(retiring_, allowed.hard ? 0 : budget_.load());
  retiring_ = std::min(before, l0.weight) > allowed.budget
                  ? std::min(before, l0.weight)
                  : 0;
  budget_ = allowed.budget;
  ceiling_ = allowed.ceiling;
  steady_budget_ = std::min<uint64_t>(steady_budget_, allowed.ceiling);
  drain_.Resize(allowed.budget);

  unflushed = static_cast<uint64_t>(static_cast<double>(unflushed) * yield_);
  const auto size = static_cast<double>(allowed.budget);
  const auto drain_at = open_ended()
                            ? static_cast<uint64_t>(kOpenDrainAt * size)
                            : allowed.budget;
  const Budget draining(drain_at, memtable_size, columns, stacks);
  const Budget pacing(allowed.budget, memtable_size, columns,
                      stacks && !open_ended());
  const uint64_t lingering = allowed.hard ? LingeringBytes() : 0;
  urgency_ = idle == 0 ? 0 : draining.Urgency(idle + lingering, unflushed);
  const uint64_t total = l0.weight == 0 ? 0 : l0.weight + lingering;
  must_pace_ = total > 0 && pacing.MustPace(total, unflushed);
  throttle_ = pacing.Throttle(total, unflushed);
  if (!allowed.hard || retiring_ > 0) {
    const double past = static_cast<double>(total) /
                            std::max(size, static_cast<double>(retiring_)) -
                        1;
    throttle_ = std::max(throttle_, kSoftThrottle * (1 - std::max(past, 0.0)));
  }
  past_half_ = total > (open_ended() ? drain_at : allowed.budget / 2);
  drain_.SetBusy(
      clock_->NowNanos() / 1000,
      urgency_ >= 1 || AnyJob([](const Job& job) { return job.ForWrites(); }));
  active_families_ = active;
  drainable_bytes_ = total;
  running_compactions_ = running_.size();
}

std::vector<ColumnFamilyData*> Scheduler::CompactingFamilies() const {
  std::vector<ColumnFamilyData*> families;
  for (const auto& [cfd, idle] : idle_bytes_) {
    if (Compacts(cfd)) {
      families.push_back(cfd);
    }
  }
  return families;
}

// Those that hold the most, which have the fullest columns.
bool Scheduler::MustDrain(ColumnFamilyData* cfd) const {
  const auto it = idle_bytes_.find(cfd);
  return urgency_ >= 1 && it != idle_bytes_.end() &&
         it->second >= most_idle_bytes_ / 2;
}

std::vector<ColumnFamilyData*> Scheduler::FamiliesToDrain() const {
  std::vector<ColumnFamilyData*> families;
  for (const auto& [cfd, idle] : idle_bytes_) {
    if (MustDrain(cfd)) {
      families.push_back(cfd);
    }
  }
  return families;
}

int Scheduler::BusyThreads() const {
  int busy = 0;
  for (const auto& [compaction, job] : running_) {
    busy += job.threads;
  }
  return busy;
}

bool Scheduler::HasRoomFor(uint64_t input_bytes) const {
  for (const auto& [compaction, job] : running_) {
    input_bytes += compaction->CalculateTotalInputSize();
  }
  return running_.empty() || input_bytes <= RoomForJob();
}

bool Scheduler::RunsSplitColumn(const ColumnFamilyData* cfd) const {
  return AnyJob(
      [&](const Job& job) { return job.cfd == cfd && job.threads > 1; });
}

bool Scheduler::RunsInL0(const ColumnFamilyData* cfd) const {
  return AnyJob([&](const Job& job) {
    return job.cfd == cfd && (job.cells > 0 || job.Is(Move::Kind::kFold));
  });
}

bool Scheduler::RunsFor(const ColumnFamilyData* cfd) const {
  return AnyJob([&](const Job& job) {
    return job.cfd == cfd && (job.cells > 0 || job.move);
  });
}

void Scheduler::CompactionStarted(ColumnFamilyData* cfd, Compaction* compaction,
                                  std::optional<Move> move, int threads) {
  if (compaction == nullptr) {
    return;
  }
  assert(TakesTheOlderCells(*compaction, *cfd->current()->storage_info()));
  Job job{cfd, move, threads, drained_bytes_};
  job.first_output = cfd->current()->version_set()->current_next_file_number();
  if (compaction->start_level() == 0 && compaction->output_level() > 0) {
    for (const FileMetaData* file : *compaction->inputs(0)) {
      ++job.cells;
      job.compensated_bytes += file->compensated_file_size;
    }
  }
  const auto drains = [](const Job& it) { return it.Is(Move::Kind::kDrain); };
  counts_.parallel_drains += drains(job) && AnyJob(drains) ? 1 : 0;
  counts_.split_drains += threads > 1 ? 1 : 0;
  running_[compaction] = job;
  Refresh();
}

void Scheduler::CompactionEnded(Compaction* compaction, bool ok) {
  Matrix& matrix = *compaction->immutable_options()->shale_matrix;
  const auto ended = running_.extract(compaction);
  const Job job = ended ? ended.mapped() : Job();
  if (job.Is(Move::Kind::kFold)) {
    matrix.SetFold(nullptr);
  }
  // One that was given up for lack of space has an empty edit.
  if (ok && !compaction->edit()->GetDeletedFiles().empty()) {
    matrix.CompactionDone(compaction);
    if (job.Is(Move::Kind::kDrain)) {
      ColumnDrained(compaction, job.move->cause);
    }
    if (job.Is(Move::Kind::kMerge) && job.ForWrites()) {
      drain_.SetBusy(clock_->NowNanos() / 1000, true);
      drain_.Drained(Describe(compaction));
    }
    CountRuns(compaction, job);
    counts_.folds += job.Is(Move::Kind::kFold) ? 1 : 0;
    counts_.sinks += job.Is(Move::Kind::kSink) ? 1 : 0;
  }
  Refresh();
}

void Scheduler::ColumnDrained(Compaction* compaction, Cause cause) {
  const DrainedColumn job = Describe(compaction);
  // Columns that go early would make L0 seem slow to drain.
  if (cause == Cause::kBudget || cause == Cause::kSpace || urgency_ >= 1) {
    drain_.SetBusy(clock_->NowNanos() / 1000, true);
    drain_.Drained(job);
  }
  drained_bytes_ += job.cells;
  for (auto& [other, running] : running_) {
    for (const FileMetaData* cell : *compaction->inputs(0)) {
      if (cell->fd.GetNumber() >= running.first_output) {
        running.young_drained += cell->fd.GetFileSize();
      }
    }
  }
  ++counts_.drains;
  ++counts_.drains_by_cause[static_cast<size_t>(cause)];
  counts_.max_column_bytes =
      std::max(counts_.max_column_bytes, TotalFileSize(*compaction->inputs(0)));
  counts_.max_column_job_bytes = std::max(
      counts_.max_column_job_bytes, compaction->CalculateTotalInputSize());
}

bool Scheduler::PassTime() {
  const auto now = std::chrono::steady_clock::now();
  if (now - aged_at_ >= std::chrono::milliseconds(900)) {
    aged_at_ = now;
    allowance_.Age();
    steady_budget_ = steady_budget_ - steady_budget_ / kSteadySeconds +
                     budget_ / kSteadySeconds;
  }
  bool idle = true;
  for (const auto& [cfd, bytes] : idle_bytes_) {
    if (IsLive(cfd)) {
      cfd->ioptions()->shale_matrix->WatchWrites(cfd, now);
      idle &= cfd->ioptions()->shale_matrix->idle();
    }
  }
  return idle;
}

void Scheduler::Close() {
  pacer_.Lift();
  pressure_.reset();
  allowance_.Leave();
}

}  // namespace ROCKSDB_NAMESPACE::shale
