#include "shale/db/compaction/stack_work.h"

#include <algorithm>

#include "db/version_set.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/compaction/quota.h"
#include "shale/db/compaction/scheduler.h"
#include "shale/db/file_range.h"
#include "shale/db/read/l0_index.h"
#include "util/hash.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// From this urgency of L0 on, the columns past half of the fullest get ready.
constexpr double kFilling = 0.8;

// A merge for room is to end while half a budget drains, or in a large family
// this part of it.
constexpr uint64_t kHorizonParts = 32;

constexpr size_t kMaxDueFiles = 16;
constexpr size_t kMaxRememberedCuts = 1024;

const StackCensus& StacksOf(const VersionStorageInfo& version) {
  return *version.shale_l0->census().stacks;
}

// Calls `visit` for files under L0 that stock would compact, until it is
// content.
template <class Visitor>
bool AnyDueFile(const VersionStorageInfo& version, const Matrix& matrix,
                const Visitor& visit) {
  const auto any = [&](const auto& files, CompactionReason reason) {
    size_t tries = 0;
    for (const auto& [level, file] : files) {
      const bool in_vain = reason == CompactionReason::kBottommostFiles &&
                           matrix.WasSwept(file->fd.GetNumber());
      if (level > 0 && !in_vain && tries++ < kMaxDueFiles &&
          visit(level, *file, reason)) {
        return true;
      }
    }
    return false;
  };
  using Reason = CompactionReason;
  return any(version.FilesMarkedForCompaction(),
             Reason::kFilesMarkedForCompaction) ||
         any(version.BottommostFilesMarkedForCompaction(),
             Reason::kBottommostFiles) ||
         any(version.ExpiredTtlFiles(), Reason::kTtl) ||
         any(version.FilesMarkedForPeriodicCompaction(),
             Reason::kPeriodicCompaction) ||
         any(version.FilesMarkedForForcedBlobGC(), Reason::kForcedBlobGC);
}

// The oldest run's files are the slices of its stack.
StackJob Sized(StackJob job, const VersionStorageInfo& version,
               uint64_t arriving = 0) {
  const StackCensus& census = StacksOf(version);
  const Slice key =
      version.shale_l0->order().Bare(job.files.inputs[0][0]->smallest.Encode());
  const Stack& stack = census.stacks[census.boundaries->Find(key)];
  uint64_t bytes = arriving;
  for (const Run& run : stack) {
    bytes += run.bytes - std::min(run.bytes, run.dead);
  }
  const bool oldest = stack.empty() || job.files.into >= stack.back().level;
  job.file_bytes = SliceBytes(oldest ? bytes : UINT64_MAX - 1, census.rules);
  return job;
}

// Sorted keys are not likely to get newer runs.
bool AreSorted(const CompactionInputFiles& cells, const KeyOrder& order) {
  return cells.size() == 1 ||
         !FileRange(order, *cells.files.front())
              .Overlaps(order, FileRange(order, *cells.files.back()));
}

}  // namespace

// A new column goes on with the credits of the one that it starts in.
void StackWork::Align(const std::shared_ptr<const Boundaries>& boundaries) {
  if (boundaries == boundaries_) {
    return;
  }
  std::vector<Credits> moved(boundaries->size());
  for (size_t i = 0; i < moved.size(); ++i) {
    const Slice start = i == 0 ? Slice() : boundaries->starts()[i - 1];
    if (boundaries_ != nullptr) {
      moved[i] = credits_[i == 0 ? 0 : boundaries_->Find(start)];
    }
    moved[i].phase = static_cast<double>(GetSliceHash(start)) / UINT32_MAX;
  }
  credits_ = std::move(moved);
  boundaries_ = boundaries;
}

StackMoment StackWork::Observe(const VersionStorageInfo& version) {
  const Slicer slicer(picker_, version);
  const KeyOrder& order = matrix_.order();
  Align(StacksOf(version).boundaries);
  StackMoment now;
  now.writing = matrix_.writing();
  now.idle = matrix_.idle();
  now.garbage_room = matrix_.scheduler().RoomForGarbage();
  // Near a quota or on a full disk, garbage goes as soon as it would in a
  // settled family.
  const Quota quota(quota_);
  now.may_spend =
      earned_ > 0 || (quota.limit > 0 && quota.used > quota.limit / 3 * 2) ||
      StacksOf(version).dead_bytes > static_cast<double>(now.garbage_room);
  now.columns.resize(credits_.size());

  const std::vector<uint64_t> rents = matrix_.run_rent().Read(boundaries_);
  const std::vector<ColumnHoldings>& l0 =
      version.shale_l0->census().held.columns;
  uint64_t fullest = 0;
  for (const ColumnHoldings& column : l0) {
    fullest = std::max(fullest, column.bytes);
  }
  const bool filling = matrix_.scheduler().urgency() >= kFilling;
  for (size_t i = 0; i < now.columns.size(); ++i) {
    for (const Run& run : StacksOf(version).stacks[i]) {
      const std::vector<FileMetaData*>& files = version.LevelFiles(run.level);
      now.columns[i].busy |=
          files[(run.first_file + run.last_file) / 2]->being_compacted;
    }
    now.columns[i].read_rent = rents[i];
    now.columns[i].credits = &credits_[i];
    now.columns[i].arriving =
        filling && i < l0.size() && l0[i].bytes >= fullest / 2 ? fullest : 0;
  }

  for (auto active = active_.begin(); active != active_.end();) {
    const InternalKeyComparator& icmp = order.icmp();
    const InternalKey* first = nullptr;
    active->has_idle_file = false;
    for (int level = active->merge.top; level < active->merge.into; ++level) {
      active->merge.top = first == nullptr ? level : active->merge.top;
      for (const FileMetaData* file : slicer.FilesIn(active->span, level)) {
        first = first != nullptr && icmp.Compare(*first, file->smallest) < 0
                    ? first
                    : &file->smallest;
        active->has_idle_file |= !file->being_compacted;
      }
    }
    if (first == nullptr) {
      active = active_.erase(active);
      continue;
    }
    // What lands over it, or in the part that is done, is no longer its
    // concern.
    if (icmp.Compare(*first, active->span.smallest) > 0) {
      active->span.smallest = *first;
    }
    const size_t last =
        boundaries_->Find(order.Bare(active->span.largest.Encode()));
    for (size_t i =
             boundaries_->Find(order.Bare(active->span.smallest.Encode()));
         i <= last; ++i) {
      now.columns[i].busy = true;
    }
    ++active;
  }
  if (cut_.size() > kMaxRememberedCuts) {
    cut_.clear();
  }
  return now;
}

bool StackWork::MayRun(const Active& active, const StackMoment& now,
                       double garbage) const {
  return active.has_idle_file &&
         (now.may_spend || !now.writing || active.in_the_way ||
          active.merge.cause == Cause::kReads ||
          (active.merge.cause == Cause::kGarbage && garbage > kMostGarbage));
}

bool StackWork::HasWork(const VersionStorageInfo& version) {
  const StackCensus& census = StacksOf(version);
  const StackMoment now = Observe(version);
  return std::any_of(active_.begin(), active_.end(),
                     [&](const Active& active) {
                       return MayRun(active, now, census.garbage);
                     }) ||
         AnyDueFile(version, matrix_, [](auto&&...) { return true; }) ||
         !DecideMerges(census.stacks, census.rules, now).empty();
}

StackWork::Active* StackWork::Begin(const Merge& merge, Inputs inputs,
                                    const Slicer& slicer) {
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(),
                              [&](const CompactionInputFiles& run) {
                                return run.level < merge.top ||
                                       run.level >= merge.into;
                              }),
               inputs.end());
  return &active_.emplace_back(Active{merge, slicer.SpanOf(inputs)});
}

void StackWork::Begin(size_t column, const Merge& merge, const StackMoment& now,
                      const VersionStorageInfo& version) {
  const StackCensus& census = StacksOf(version);
  const Stack& stack = census.stacks[column];
  if (merge.cause == Cause::kBudget) {
    MergeForRoom(stack, now.columns[column].arriving, census.rules,
                 &credits_[column]);
  } else {
    credits_[column].Forget(merge.into);
  }
  matrix_.run_rent().Forgive(column);
  Inputs inputs;
  for (const Run& run : stack) {
    CompactionInputFiles& files = inputs.emplace_back();
    files.level = run.level;
    const std::vector<FileMetaData*>& level = version.LevelFiles(run.level);
    files.files = {level[run.first_file], level[run.last_file]};
  }
  Begin(merge, std::move(inputs), Slicer(picker_, version));
}

// As in stock, a mark takes a file one run down, and age takes it to the
// bottom.
std::optional<StackJob> StackWork::DueJob(const VersionStorageInfo& version) {
  const Slicer slicer(picker_, version);
  const int last = StacksOf(version).rules.last_level;
  std::optional<StackJob> job;
  AnyDueFile(
      version, matrix_,
      [&](int level, const FileMetaData& file, CompactionReason reason) {
        const KeySpan span{file.smallest, file.largest};
        int into = reason == CompactionReason::kTtl ||
                           reason == CompactionReason::kPeriodicCompaction
                       ? last
                       : level;
        if (reason == CompactionReason::kFilesMarkedForCompaction) {
          const Inputs under = slicer.Closure(span, level, last);
          into = under.size() > 1 ? under[1].level : last;
        }
        // The file itself must go, and not one of those under it.
        auto slice = slicer.NextSlice(span, level, into, &cut_);
        if (slice && slice->inputs[0].level == level) {
          // The pieces of a file that is only cut are no longer due.
          if (slice->prepares) {
            active_.push_back({{level, into, Cause::kDue}, span});
          }
          job = {{Move::Kind::kMerge, Cause::kDue}, std::move(*slice), reason};
        }
        return job.has_value();
      });
  return job;
}

std::optional<StackJob> StackWork::Pick(const VersionStorageInfo& version,
                                        bool ahead, bool nearly_full) {
  const StackCensus& census = StacksOf(version);
  const Slicer slicer(picker_, version);
  const StackMoment now = Observe(version);
  const bool only_earned = ahead && nearly_full;
  const auto next_of = [&](const Active& active) -> std::optional<StackJob> {
    const Merge& merge = active.merge;
    const bool paid = merge.cause == Cause::kReads;
    if (!MayRun(active, now, census.garbage) ||
        (ahead && (paid ? only_earned : !now.may_spend))) {
      return std::nullopt;
    }
    auto slice = slicer.NextSlice(active.span, merge.top, merge.into, &cut_);
    if (!slice) {
      return std::nullopt;
    }
    for (const Run& run : slicer.StackOf(slice->inputs)) {
      earned_ -= paid ? 0 : static_cast<double>(run.bytes);
    }
    earned_ = std::max(earned_, -static_cast<double>(census.rules.job_bytes));
    return StackJob{{Move::Kind::kMerge, merge.cause},
                    std::move(*slice),
                    merge.cause == Cause::kGarbage
                        ? CompactionReason::kUniversalSizeAmplification
                        : CompactionReason::kUniversalSortedRunNum};
  };

  std::optional<std::pair<size_t, Merge>> for_garbage;
  for (const auto& [column, merge] :
       DecideMerges(census.stacks, census.rules, now)) {
    if (merge.cause == Cause::kGarbage) {
      for_garbage = {column, merge};
    } else if (!for_garbage || for_garbage->first != column) {
      Begin(column, merge, now, version);
    }
  }
  std::optional<StackJob> job;
  for (const bool in_the_way : {true, false}) {
    // Files can come due without end, so they go after what holds up a drain.
    if (!job && !in_the_way && !only_earned) {
      job = DueJob(version);
    }
    for (auto active = active_.begin(); !job && active != active_.end();
         ++active) {
      job = active->in_the_way == in_the_way ? next_of(*active) : std::nullopt;
    }
  }
  if (!job && for_garbage && (!ahead || now.may_spend)) {
    Begin(for_garbage->first, for_garbage->second, now, version);
    job = next_of(active_.back());
  }
  return job ? std::optional(Sized(std::move(*job), version)) : std::nullopt;
}

void StackWork::Earn(uint64_t drained, const StackCensus& census) {
  std::vector<Merge> under_way;
  for (const Active& active : active_) {
    under_way.push_back(active.merge);
  }
  const double rate =
      MergesPerDrain(census.garbage, under_way,
                     std::max(matrix_.scheduler().budget() / 2,
                              census.total_bytes / kHorizonParts));
  earned_ = std::min(
      earned_ + rate * static_cast<double>(drained),
      rate == 0 ? 0
                : std::max(rate * static_cast<double>(drained),
                           static_cast<double>(census.rules.job_bytes)));
}

std::optional<StackJob> StackWork::Drain(const Move& move,
                                         const CompactionInputFiles& cells,
                                         const VersionStorageInfo& version,
                                         const ImmutableOptions& ioptions,
                                         const MutableCFOptions& options) {
  const StackCensus& census = StacksOf(version);
  const Slicer slicer(picker_, version);
  StackRules rules = census.rules;
  rules.job_bytes = slicer.job_bytes();
  Align(census.boundaries);
  Inputs inputs = slicer.Closure(cells, rules.last_level);
  const Stack stack = slicer.StackOf(inputs);
  const ColumnHoldings& column =
      version.shale_l0->census().held.columns[move.column];
  const Arrival arrival{TotalFileSize(cells.files), column.replacing_bytes,
                        move.cause, column.repeated_bytes};
  const KeySpan span = slicer.SpanOf({cells});
  const InternalKeyComparator& icmp = matrix_.order().icmp();
  Active* merging = nullptr;
  for (Active& active : active_) {
    if (icmp.Compare(active.span.smallest, span.largest) <= 0 &&
        icmp.Compare(span.smallest, active.span.largest) <= 0 &&
        (merging == nullptr || active.merge.top < merging->merge.top)) {
      merging = &active;
    }
  }
  Credits credits = credits_[move.column];
  if (merging == nullptr && NeedsRoom(stack, arrival, rules)) {
    // Some job is at work here, and may be making it.
    if (!slicer.AreFree({inputs[0], inputs[1]}, inputs[1].level)) {
      return std::nullopt;
    }
    if (auto lowering = slicer.Lowering(inputs, ioptions, options)) {
      auto credit =
          credits_[move.column].by_level.extract(lowering->inputs[0].level);
      credits_[move.column].by_level[lowering->into] =
          credit ? credit.mapped() : 0;
      return StackJob{{Move::Kind::kLower, move.cause},
                      std::move(*lowering),
                      CompactionReason::kUniversalSortedRunNum};
    }
    if (const auto merge =
            MergeForRoom(stack, arrival.bytes, rules, &credits)) {
      credits_[move.column] = credits;
      merging = Begin(*merge, inputs, slicer);
    }
  }
  const std::optional<int> level = Land(
      stack, arrival, merging ? &merging->merge : nullptr, rules, &credits);
  if (!level) {
    if (merging != nullptr) {
      merging->in_the_way = true;
    }
    return std::nullopt;
  }
  while (inputs.back().level > *level) {
    inputs.pop_back();
  }
  if (!slicer.AreFree(inputs, *level)) {
    return std::nullopt;
  }
  credits_[move.column] = std::move(credits);
  Earn(arrival.bytes, census);
  return Sized(
      {move, {std::move(inputs), *level}}, version,
      AreSorted(cells, matrix_.order()) ? UINT64_MAX / 2 : arrival.bytes);
}

}  // namespace ROCKSDB_NAMESPACE::shale
