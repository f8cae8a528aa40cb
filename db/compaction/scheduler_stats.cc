// The scheduler's part of shale.stats.

#include <algorithm>

#include "db/column_family.h"
#include "db/compaction/compaction.h"
#include "db/version_set.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/compaction/scheduler.h"
#include "shale/db/read/l0_index.h"

namespace ROCKSDB_NAMESPACE::shale {

void Scheduler::CountRuns(Compaction* compaction, const Job& job) {
  const bool moved = compaction->GetOutputTableProperties().empty() &&
                     !compaction->edit()->GetNewFiles().empty();
  if (!moved) {
    counts_.max_job_bytes =
        std::max(counts_.max_job_bytes, compaction->CalculateTotalInputSize());
  }
  if (!job.move ||
      compaction->input_version()->storage_info()->shale_l0->census().stacks ==
          nullptr) {
    return;
  }
  const bool merges = compaction->num_input_levels() > 1;
  const bool alone = job.Is(Move::Kind::kMerge);
  counts_.merges += merges ? 1 : 0;
  counts_.full_merges += merges && compaction->bottommost_level() ? 1 : 0;
  counts_.merges_for_reads += alone && job.move->cause == Cause::kReads ? 1 : 0;
  counts_.merges_for_garbage +=
      alone && job.move->cause == Cause::kGarbage ? 1 : 0;
  counts_.cuts += alone && compaction->max_compaction_bytes() == 0 ? 1 : 0;
  counts_.moves += moved ? 1 : 0;
}

void Scheduler::AddStats(const Scheduler* scheduler,
                         std::map<std::string, uint64_t>* stats) {
  std::map<std::string, uint64_t>& out = *stats;
  const auto add = [&](const Census& census, size_t columns) {
    out["rows"] += census.held.rows;
    out["columns"] += columns;
    out["cells"] += census.files.size();
    out["l0_bytes"] += census.held.l0_bytes;
    out["runs"] = std::max<uint64_t>(
        out["runs"], census.stacks ? census.stacks->deepest : 0);
    out["dead_bytes"] +=
        census.stacks ? static_cast<uint64_t>(census.stacks->dead_bytes) : 0;
    out["mapped_cells"] += census.mapped_cells;
    out["guide_bytes"] += census.guide_bytes;
    out["mapped_bytes"] += census.mapped_bytes;
  };
  add(Census(), 0);
  if (scheduler != nullptr) {
    for (const auto& [cfd, idle] : scheduler->idle_bytes_) {
      const auto columns = cfd->ioptions()->shale_matrix->columns();
      if (IsLive(cfd)) {
        add(CensusOf(cfd), columns == nullptr ? 0 : columns->size());
      }
    }
  }
  out["l0_size"] = scheduler ? scheduler->budget() : 0;
  out["write_rate_limit"] = scheduler ? scheduler->pacer_.rate() : 0;
  out["paced_writes"] = scheduler ? scheduler->pacer_.waits() : 0;
  out["one_pass_rows"] =
      scheduler ? scheduler->flush_counts_.one_pass_rows.load() : 0;
  out["helped_cells"] =
      scheduler ? scheduler->flush_counts_.helped_cells.load() : 0;

  const Counts counts = scheduler ? scheduler->counts_ : Counts();
  out["column_compactions"] = counts.drains;
  out["parallel_column_compactions"] = counts.parallel_drains;
  out["split_column_compactions"] = counts.split_drains;
  for (const auto& [cause, name] : {std::pair(Cause::kBudget, "budget"),
                                    {Cause::kDue, "marks"},
                                    {Cause::kReads, "reads"},
                                    {Cause::kGarbage, "garbage"},
                                    {Cause::kSpace, "space"},
                                    {Cause::kLooseFiles, "loose_files"},
                                    {Cause::kIdleness, "idleness"}}) {
    out[std::string("drains_for_") + name] =
        counts.drains_by_cause[static_cast<size_t>(cause)];
  }
  out["run_merges"] = counts.merges;
  out["full_merges"] = counts.full_merges;
  out["merges_for_reads"] = counts.merges_for_reads;
  out["merges_for_garbage"] = counts.merges_for_garbage;
  out["run_cuts"] = counts.cuts;
  out["run_moves"] = counts.moves;
  out["max_job_bytes"] = counts.max_job_bytes;
  out["flush_pacings"] = counts.flush_pacings;
  out["folds"] = counts.folds;
  out["sinks"] = counts.sinks;
  out["max_column_bytes"] = counts.max_column_bytes;
  out["max_column_job_bytes"] = counts.max_column_job_bytes;
}

}  // namespace ROCKSDB_NAMESPACE::shale
