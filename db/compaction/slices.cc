#include "shale/db/compaction/slices.h"

#include <algorithm>

#include "db/version_set.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/compaction/scheduler.h"
#include "shale/db/file_range.h"
#include "shale/db/read/l0_index.h"
#include "shale/hooks/placement.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A pick gives up after so many slices that other jobs are in the way of.
constexpr size_t kMaxTries = 64;

}  // namespace

Slicer::Slicer(const CompactionPicker& picker,
               const VersionStorageInfo& version)
    : picker_(picker),
      version_(version),
      census_(*version.shale_l0->census().stacks),
      job_bytes_(std::min(census_.rules.job_bytes,
                          version.shale_matrix->scheduler().RoomForJob())) {}

KeySpan Slicer::SpanOf(const Inputs& inputs) const {
  KeySpan span;
  picker_.GetRange(inputs, &span.smallest, &span.largest,
                   Compaction::kInvalidLevel);
  return span;
}

std::vector<FileMetaData*> Slicer::FilesIn(const KeySpan& span,
                                           int level) const {
  std::vector<FileMetaData*> files;
  version_.GetOverlappingInputs(level, &span.smallest, &span.largest, &files);
  return files;
}

Inputs Slicer::Closure(KeySpan span, int top, int into) const {
  const InternalKeyComparator& order = *version_.InternalComparator();
  Inputs inputs;
  for (int level = top; level <= into; ++level) {
    CompactionInputFiles run;
    run.level = level;
    // A key's versions may go on in the next file.
    for (size_t before = SIZE_MAX; run.size() != before;) {
      before = run.size();
      run.files = FilesIn(span, level);
      if (run.empty()) {
        break;
      }
      if (order.Compare(run.files.front()->smallest, span.smallest) < 0) {
        span.smallest = run.files.front()->smallest;
      }
      if (order.Compare(run.files.back()->largest, span.largest) > 0) {
        span.largest = run.files.back()->largest;
      }
    }
    if (!run.empty()) {
      inputs.push_back(std::move(run));
    }
  }
  return inputs;
}

Inputs Slicer::Closure(const CompactionInputFiles& cells, int into) const {
  Inputs inputs = Closure(SpanOf({cells}), 1, into);
  inputs.insert(inputs.begin(), cells);
  return inputs;
}

bool Slicer::AreFree(const Inputs& inputs, int into) const {
  for (const CompactionInputFiles& run : inputs) {
    if (std::any_of(
            run.files.begin(), run.files.end(),
            [](const FileMetaData* file) { return file->being_compacted; })) {
      return false;
    }
  }
  const KeySpan span = SpanOf(inputs);
  for (int level = std::min(inputs[0].level + 1, into); level <= into;
       ++level) {
    if (picker_.RangeOverlapWithCompaction(span.smallest.user_key(),
                                           span.largest.user_key(), level)) {
      return false;
    }
  }
  return true;
}

Stack Slicer::StackOf(const Inputs& inputs) const {
  Stack stack;
  for (const CompactionInputFiles& files : inputs) {
    if (files.level == 0) {
      continue;
    }
    const size_t first =
        version_.GetFileLocation(files[0]->fd.GetNumber()).GetPosition();
    Run& run = stack.emplace_back(Run{files.level});
    for (size_t i = first; i < first + files.size(); ++i) {
      run.Add(census_.files[files.level][i]);
    }
  }
  return stack;
}

uint64_t Slicer::BytesOf(const Inputs& inputs) const {
  uint64_t bytes = 0;
  for (const Run& run : StackOf(inputs)) {
    bytes += run.bytes;
  }
  return bytes;
}

Inputs Slicer::Leading(const std::vector<FileMetaData*>& files, int top,
                       int into, uint64_t most) const {
  const auto of = [&](size_t count) {
    return Closure({files[0]->smallest, files[count - 1]->largest}, top, into);
  };
  Inputs best = of(1);
  // Gallops ahead, then closes in.
  for (size_t count = 1, step = 1, growth = 2;
       step > 0 && count < files.size();) {
    const size_t more = std::min(count + step, files.size());
    if (Inputs wider = of(more);
        BytesOf(wider) <= most && AreFree(wider, into)) {
      best = std::move(wider);
      count = more;
      step *= growth;
    } else {
      growth = 1;
      step /= 2;
    }
  }
  return best;
}

std::optional<Slicing> Slicer::NextSlice(const KeySpan& span, int top, int into,
                                         std::set<std::string>* cut) const {
  const uint64_t most = job_bytes_;
  size_t tries = 0;
  for (int level = top; level < std::max(into, top + 1); ++level) {
    std::vector<FileMetaData*> seeds = FilesIn(span, level);
    for (auto seed = seeds.begin(); seed != seeds.end() && tries < kMaxTries;
         ++seed) {
      if ((*seed)->being_compacted) {
        continue;
      }
      ++tries;
      Inputs inputs = Leading({seed, seeds.end()}, top, into, most);
      if (BytesOf(inputs) > most) {
        if (auto slice = Prepare(std::move(inputs), into, cut)) {
          return slice;
        }
      } else if (AreFree(inputs, into)) {
        // Whatever else lies over the older files would have them rewritten
        // again.
        Inputs wider = Closure(SpanOf(inputs), top, into);
        const bool fits = BytesOf(wider) <= most && AreFree(wider, into);
        return Slicing{std::move(fits ? wider : inputs), into};
      }
    }
  }
  return std::nullopt;
}

// Some newer file is too wide. The newer runs merge as far down as fits, or the
// newest is rewritten alone, and so come out in slices.
std::optional<Slicing> Slicer::Prepare(Inputs inputs, int into,
                                       std::set<std::string>* cut) const {
  const FileMetaData& seed = *inputs[0][0];
  inputs = Closure({seed.smallest, seed.largest}, inputs[0].level, into);
  if (!AreFree(inputs, into)) {
    return std::nullopt;
  }
  Inputs upper = inputs;
  while (upper.size() > 1 && BytesOf(upper) > job_bytes_) {
    upper.pop_back();
  }
  const std::string name =
      seed.smallest.user_key().ToString() + seed.largest.user_key().ToString();
  if (upper.size() == 1 && inputs.size() > 1 &&
      (inputs[1].size() == 1 || !cut->insert(name).second)) {
    upper.push_back(inputs[1]);
  }
  if (upper.size() == inputs.size()) {
    return Slicing{std::move(inputs), into};
  }
  const int level = upper.back().level;
  return AreFree(upper, level)
             ? std::optional(Slicing{std::move(upper), level, true})
             : std::nullopt;
}

std::optional<Slicing> Slicer::Lowering(const Inputs& inputs,
                                        const ImmutableOptions& ioptions,
                                        const MutableCFOptions& options) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int from = inputs[i].level;
    const int deepest = i + 1 < inputs.size() ? inputs[i + 1].level - 1
                                              : census_.rules.last_level;
    if (from == 0 || deepest <= from) {
      continue;
    }
    const auto compression = [&](int level) {
      return GetCompressionType(&version_, options, level,
                                version_.base_level());
    };
    int into = deepest;
    while (into > from && (compression(into) != compression(from) ||
                           MustRewrite(ioptions, options, from, into))) {
      --into;
    }
    // If it must be rewritten, that is a job like any other.
    Slicing move =
        into > from
            ? Slicing{{inputs[i]}, into}
            : Slicing{Leading(inputs[i].files, from, deepest, job_bytes_),
                      deepest};
    return AreFree(move.inputs, move.into) ? std::optional(std::move(move))
                                           : std::nullopt;
  }
  return std::nullopt;
}

bool TakesTheOlderCells(const Compaction& job,
                        const VersionStorageInfo& version) {
  if (job.start_level() > 0 || job.output_level() == 0) {
    return true;
  }
  const KeyOrder& order = version.shale_l0->order();
  const std::vector<FileMetaData*>& inputs = *job.inputs(0);
  const std::set<const FileMetaData*> taken(inputs.begin(), inputs.end());
  for (const FileMetaData* file : version.LevelFiles(0)) {
    const auto lies_over = [&](const FileMetaData* input) {
      return input->epoch_number > file->epoch_number &&
             FileRange(order, *input).Overlaps(order, FileRange(order, *file));
    };
    if (taken.count(file) == 0 &&
        std::any_of(inputs.begin(), inputs.end(), lies_over)) {
      return false;
    }
  }
  return true;
}

bool KeptTheOrder(Compaction* job, const VersionStorageInfo& version) {
  const KeyOrder& order = version.shale_l0->order();
  const VersionStorageInfo& picked = *job->input_version()->storage_info();
  for (const CompactionInputFiles& run : *job->inputs()) {
    for (const FileMetaData* input : run.files) {
      for (int level = run.level + 1; level <= job->output_level(); ++level) {
        std::vector<FileMetaData*> near;
        version.GetOverlappingInputs(level, &input->smallest, &input->largest,
                                     &near);
        // What came later may span an input's keys, but has none of them.
        for (const FileMetaData* file : near) {
          if (picked.GetFileLocation(file->fd.GetNumber()).GetLevel() ==
                  level &&
              FileRange(order, *input)
                  .Overlaps(order, FileRange(order, *file))) {
            return false;
          }
        }
      }
    }
  }
  return true;
}

}  // namespace ROCKSDB_NAMESPACE::shale
