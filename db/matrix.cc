#include "shale/db/matrix.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "db/column_family.h"
#include "db/compaction/compaction.h"
#include "db/version_set.h"
#include "shale/db/epochs.h"
#include "shale/db/family.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using std::chrono::milliseconds;

// A row waits this long for a column to start, and this long in all.
constexpr milliseconds kWaitForStart{50};
constexpr milliseconds kWaitForRoom{2000};

DrainedColumn Describe(Compaction* compaction) {
  const Family& family = *compaction->immutable_options()->shale_family;
  const MutableCFOptions& options = *compaction->mutable_cf_options();
  const std::vector<FileMetaData*>& cells = *compaction->inputs(0);
  const Budget budget = family.budget(options);
  DrainedColumn job;
  for (const FileMetaData* cell : cells) {
    job.cells += budget.Weight(cell->fd.GetFileSize());
  }
  job.rewritten = compaction->CalculateTotalInputSize() - TotalFileSize(cells);
  for (const auto& [level, file] : compaction->edit()->GetNewFiles()) {
    job.written += file.fd.GetFileSize();
  }
  job.base = compaction->input_version()->storage_info()->NumLevelBytes(
      compaction->output_level());
  job.base_target = family.BaseLevelBytes(options);
  return job;
}

bool IsLive(ColumnFamilyData* cfd) {
  return !cfd->IsDropped() && cfd->current() != nullptr &&
         cfd->mem() != nullptr;
}

}  // namespace

Matrix::Matrix(uint64_t l0_size, Medium medium, SystemClock* clock)
    : l0_size_(l0_size), medium_(medium), clock_(clock), drain_(l0_size) {}

// A compaction holds its Version, and so keeps the cells that others drain
// meanwhile. They are about to be free, unless it is a long one: then the rest
// spill.
uint64_t Matrix::LingeringBytes() const {
  uint64_t bytes = 0;
  for (const auto& [compaction, drained_before] : running_) {
    bytes = std::max(bytes, drained_bytes_ - drained_before);
  }
  return std::min(bytes, l0_size_ / 4);
}

void Matrix::Refresh() {
  uint64_t total = 0;
  uint64_t idle = 0;
  uint64_t unflushed = 0;
  uint64_t memtable_size = 0;
  size_t active = 0;
  most_idle_bytes_ = 0;
  for (auto& [cfd, family_idle] : idle_bytes_) {
    family_idle = 0;
    if (!IsLive(cfd)) {
      continue;
    }
    const VersionStorageInfo& version = *cfd->current()->storage_info();
    active += version.num_non_empty_levels() > 0 ? 1 : 0;
    // Nobody waits for cells that will not be compacted.
    const MutableCFOptions& options = *cfd->GetLatestMutableCFOptions();
    if (options.disable_auto_compactions) {
      continue;
    }
    const Budget budget = cfd->ioptions()->shale_family->budget(options);
    for (const FileMetaData* file : version.LevelFiles(0)) {
      total += budget.Weight(file->fd.GetFileSize());
      // Deletions count as the space that they will free.
      family_idle += file->being_compacted
                         ? 0
                         : budget.Weight(file->compensated_file_size);
    }
    idle += family_idle;
    most_idle_bytes_ = std::max(most_idle_bytes_, family_idle);
    unflushed += cfd->mem()->ApproximateMemoryUsageFast() +
                 cfd->imm()->ApproximateUnflushedMemTablesMemoryUsage();
    memtable_size = std::max(memtable_size, options.write_buffer_size);
  }
  unflushed = static_cast<uint64_t>(static_cast<double>(unflushed) * yield_);
  const Budget budget(l0_size_, memtable_size, medium_);
  const uint64_t lingering = LingeringBytes();
  urgency_ = idle == 0 ? 0 : budget.Urgency(idle + lingering, unflushed);
  total += total == 0 ? 0 : lingering;
  must_pace_ = total > 0 && budget.MustPace(total, unflushed);
  throttle_ = budget.Throttle(total, unflushed);
  past_half_ = total > l0_size_ / 2;
  drain_.SetBusy(clock_->NowNanos() / 1000, urgency_ >= 1 || !columns_.empty());
  active_families_ = active;
  drainable_bytes_ = total;
  running_compactions_ = running_.size();
}

// Those that hold the most, which have the fullest columns.
bool Matrix::MustDrain(ColumnFamilyData* cfd) const {
  const auto it = idle_bytes_.find(cfd);
  return urgency_ >= 1 && it != idle_bytes_.end() &&
         it->second >= most_idle_bytes_ / 2;
}

std::vector<ColumnFamilyData*> Matrix::FamiliesToDrain() const {
  std::vector<ColumnFamilyData*> families;
  for (const auto& [cfd, idle] : idle_bytes_) {
    if (MustDrain(cfd)) {
      families.push_back(cfd);
    }
  }
  return families;
}

int Matrix::BusyThreads() const {
  auto busy = static_cast<int>(running_.size());
  for (const auto& [compaction, threads] : columns_) {
    busy += threads - 1;
  }
  return busy;
}

bool Matrix::RunsSplitColumn(const ColumnFamilyData* cfd) const {
  return std::any_of(columns_.begin(), columns_.end(), [&](const auto& column) {
    return column.second > 1 && column.first->column_family_data() == cfd;
  });
}

void Matrix::CompactionStarted(const Compaction* compaction) {
  if (compaction != nullptr) {
    running_[compaction] = drained_bytes_;
    Refresh();
  }
}

void Matrix::ColumnStarted(const Compaction* compaction, int threads) {
  parallel_column_compactions_ += columns_.empty() ? 0 : 1;
  split_column_compactions_ += threads > 1 ? 1 : 0;
  columns_[compaction] = threads;
  CompactionStarted(compaction);
}

void Matrix::CompactionEnded(Compaction* compaction, bool ok) {
  running_.erase(compaction);
  const bool column = columns_.erase(compaction) > 0;
  // One that was given up for lack of space has an empty edit.
  if (column && ok && !compaction->edit()->GetDeletedFiles().empty()) {
    const std::vector<FileMetaData*>& cells = *compaction->inputs(0);
    const DrainedColumn job = Describe(compaction);
    drain_.SetBusy(clock_->NowNanos() / 1000, true);
    drain_.Drained(job);
    drained_bytes_ += job.cells;
    ++column_compactions_;
    max_column_bytes_ = std::max(max_column_bytes_, TotalFileSize(cells));
    max_column_job_bytes_ =
        std::max(max_column_job_bytes_, compaction->CalculateTotalInputSize());
  }
  Refresh();
}

bool Matrix::Pace(WriteController* controller) {
  Refresh();
  const uint64_t now = clock_->NowNanos() / 1000;
  // Writers that press against the limit would fill any room in one burst.
  const bool pressed = pacer_.Pressed(*controller, now);
  std::optional<uint64_t> rate;
  if (must_pace_ || (pressed && past_half_)) {
    rate = static_cast<uint64_t>(throttle_ * drain_.BytesPerSecond() / yield_);
  }
  pacer_.Apply(controller, urgency_ >= 1, rate, now);
  return must_pace_ && throttle_ < 1;
}

void Matrix::AddStats(std::map<std::string, uint64_t>* stats) const {
  std::map<std::string, uint64_t>& out = *stats;
  for (const auto& [cfd, idle] : idle_bytes_) {
    if (!IsLive(cfd)) {
      continue;
    }
    const auto& cells = cfd->current()->storage_info()->LevelFiles(0);
    std::set<uint64_t> rows;
    for (const FileMetaData* cell : cells) {
      rows.insert(RowOf(cell->epoch_number));
    }
    const auto columns = cfd->ioptions()->shale_family->columns();
    out["rows"] += rows.size();
    out["columns"] += columns == nullptr ? 0 : columns->size();
    out["cells"] += cells.size();
    out["l0_bytes"] += TotalFileSize(cells);
  }
  out["l0_size"] = l0_size_;
  out["column_compactions"] = column_compactions_;
  out["parallel_column_compactions"] = parallel_column_compactions_;
  out["split_column_compactions"] = split_column_compactions_;
  out["max_column_bytes"] = max_column_bytes_;
  out["max_column_job_bytes"] = max_column_job_bytes_;
  out["write_rate_limit"] = pacer_.rate();
}

Matrix::RowTicket::RowTicket(Matrix* matrix, uint64_t written_bytes,
                             uint64_t row_bytes)
    : matrix_(matrix),
      written_bytes_(written_bytes),
      bytes_(std::min(row_bytes,
                      static_cast<uint64_t>(static_cast<double>(written_bytes) *
                                            matrix->yield_ * 1.1))) {
  const uint64_t incoming = matrix->incoming_bytes_ += bytes_;
  const auto start = std::chrono::steady_clock::now();
  auto last_running = start;
  // Rows of over half the budget could never be drained and written at once.
  while (incoming <= matrix->l0_size_ / 2 &&
         matrix->drainable_bytes_ + incoming > matrix->l0_size_) {
    const auto now = std::chrono::steady_clock::now();
    last_running = matrix->running_compactions_ > 0 ? now : last_running;
    if (now - last_running > kWaitForStart || now - start > kWaitForRoom) {
      break;
    }
    std::this_thread::sleep_for(milliseconds(1));
  }
}

void Matrix::RowTicket::Settle(uint64_t row_bytes) {
  if (written_bytes_ == 0) {
    return;
  }
  // A small row is mostly fixed cost and says little, so it counts for little.
  const auto written = static_cast<double>(written_bytes_);
  const double yield =
      std::clamp(static_cast<double>(row_bytes) / written, 0.001, 2.0);
  const double trust =
      written / (written + static_cast<double>(matrix_->l0_size_) / 8);
  matrix_->yield_ = matrix_->yield_ * (1 - trust) + yield * trust;
}

}  // namespace ROCKSDB_NAMESPACE::shale
