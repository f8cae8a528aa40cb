#include "shale/db/compaction/stack_census.h"

#include <sys/resource.h>

#include <algorithm>

#include "db/version_set.h"
#include "shale/db/file_range.h"
#include "shale/db/scale.h"
#include "util/hash.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Slices are kept few in a large family, since each run has a file for each.
constexpr uint64_t kMaxSlices = 768;
constexpr uint64_t kMaxPieces = 2048;

uint64_t Mix(uint64_t hash, uint64_t number) {
  return Hash64(reinterpret_cast<const char*>(&number), sizeof(number), hash);
}

uint64_t PartOf(uint64_t whole, double part) {
  return static_cast<uint64_t>(static_cast<double>(whole) *
                               std::min(part, 1.0));
}

void AddShare(const Run& file, size_t position, uint64_t columns,
              Stack* stack) {
  if (stack->empty() || stack->back().level != file.level) {
    stack->push_back({file.level});
    stack->back().first_file = position;
  }
  stack->back().last_file = position;
  stack->back().Add(file, columns);
}

// A range tombstone knows how much it covers, and not in which runs.
void Bury(uint64_t bytes, int under_level, Stack* stack) {
  for (auto run = stack->rbegin();
       run != stack->rend() && run->level > under_level; ++run) {
    const uint64_t buried =
        std::min(bytes, run->bytes - std::min(run->bytes, run->dead));
    run->dead += buried;
    bytes -= buried;
  }
}

// Finer slices would take more descriptors than stock's tree may have needed.
void SizeSlices(uint64_t files, uint64_t target_file, StackCensus* census) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  const bool crowded = files > descriptors.rlim_cur / 4;
  const uint64_t total = census->total_bytes;
  uint64_t& job = census->rules.job_bytes;
  job = std::max(
      job, kLeastGrowth *
               std::min(crowded ? total : total / kMaxSlices, 2 * target_file));
  if (const uint64_t forced = Scale::OfProcess().job_bytes) {
    job = forced;
  }
  census->rules.drain_bytes = crowded ? 0 : census->rules.drain_bytes;
  census->least_file =
      crowded ? target_file
              : std::min(std::max(census->rules.tiny_run, total / kMaxPieces),
                         job / kMostGrowth);
}

}  // namespace

int DeepestLevel(const VersionStorageInfo& version) {
  int level = version.num_levels() - 1;
  while (level >= 0 && version.LevelFiles(level).empty()) {
    --level;
  }
  return level;
}

void SketchBook::Load(const VersionStorageInfo& version, const Loader& load) {
  const std::lock_guard lock(mutex_);
  for (int level = 1; level < version.num_levels(); ++level) {
    for (const FileMetaData* file : version.LevelFiles(level)) {
      if (entries_.count(file->fd.GetNumber()) > 0) {
        continue;
      }
      if (const auto table = load(*file)) {
        std::optional<Sketch>& sketch = entries_[file->fd.GetNumber()].sketch;
        if (!sketch.emplace().Read(*table).ok()) {
          sketch.reset();
        }
        last_ = nullptr;
      }
    }
  }
}

// A sketch that stops short of `hash` cannot tell, so the keys that it does
// list stand for more.
std::optional<double> SketchBook::KeysLike(const VersionStorageInfo& version,
                                           const Slice& internal_key,
                                           uint32_t hash, uint32_t limit) {
  const KeyOrder& order = version.shale_l0->order();
  const Slice key = order.Bare(internal_key);
  const std::lock_guard lock(mutex_);
  for (int level = 1; level < version.num_levels(); ++level) {
    const std::vector<FileMetaData*>& run = version.LevelFiles(level);
    const auto file = std::partition_point(
        run.begin(), run.end(), [&](const FileMetaData* it) {
          return FileRange(order, *it).EndsBefore(order, key);
        });
    if (file == run.end() ||
        order.CompareBare(key, FileRange(order, **file).first) < 0) {
      continue;
    }
    // One that is unknown here has just been compacted away.
    const auto entry = entries_.find((*file)->fd.GetNumber());
    if (entry == entries_.end() || !entry->second.sketch) {
      return std::nullopt;
    }
    if (const Sketch& sketch = *entry->second.sketch; sketch.Lists(hash)) {
      return (1.0 + UINT32_MAX) / (1.0 + std::min(limit, sketch.limit));
    }
  }
  return 0;
}

// `newer_bytes` is about how much of the `newer` files lies over this one.
Run SketchBook::Weigh(const FileMetaData& file,
                      const std::vector<const FileMetaData*>& newer,
                      double newer_bytes, const Terms& terms) {
  const auto sketch_of = [&](const FileMetaData& it) -> const Sketch* {
    const auto entry = entries_.find(it.fd.GetNumber());
    return entry == entries_.end() || !entry->second.sketch
               ? nullptr
               : &*entry->second.sketch;
  };
  const Sketch* own = sketch_of(file);
  std::vector<const Sketch*> sketches;
  uint64_t hash = 0;
  double deletions = 0;
  for (const FileMetaData* other : newer) {
    if (const Sketch* sketch = sketch_of(*other)) {
      sketches.push_back(sketch);
      hash = Mix(hash, other->fd.GetNumber());
    }
    deletions += static_cast<double>(other->num_deletions);
  }
  const auto size = static_cast<double>(file.fd.GetFileSize());
  const double entries = std::max(static_cast<double>(file.num_entries), 1.0);

  // Without sketches, whatever is newer may be an overwrite. That is believed
  // of what the family has written itself, and only doubted of a tree that it
  // found.
  const double may =
      newer_bytes / size +
      (newer.empty() ? 0
                     : deletions / entries / static_cast<double>(newer.size()));
  double dead = 0;
  if (own != nullptr) {
    Entry& entry = entries_[file.fd.GetNumber()];
    if (std::exchange(entry.newer, hash) != hash) {
      entry.replaced = own->PartIn(sketches);
    }
    dead = entry.replaced;
  }
  if ((own == nullptr || !terms.sketches_tell) && !sketches.empty()) {
    dead = std::max(dead, may * static_cast<double>(sketches.size()) /
                              static_cast<double>(newer.size()));
  }
  Run run;
  run.bytes =
      file.fd.GetFileSize() +
      (own == nullptr ? 0 : PartOf(own->blob_bytes, terms.blobs_rewritten));
  run.entries = file.num_entries;
  run.dead = PartOf(run.bytes, dead);
  if (sketches.size() < newer.size()) {
    run.doubtful = PartOf(run.bytes - run.dead, may - std::min(may, dead));
  }
  const auto keys = static_cast<double>(file.raw_key_size);
  run.tombstones = PartOf(
      file.fd.GetFileSize(),
      static_cast<double>(file.num_deletions) / entries * keys /
          std::max(keys + static_cast<double>(file.raw_value_size), 1.0));
  return run;
}

std::shared_ptr<const StackCensus> SketchBook::Take(
    const VersionStorageInfo& version, const KeyOrder& order,
    const Terms& terms) {
  const int levels = version.num_levels();
  uint64_t hash =
      Mix(terms.rules.job_bytes + terms.rules.first_level, terms.target_file);
  size_t files = 0;
  for (int level = 1; level < levels; ++level) {
    files += version.LevelFiles(level).size();
    for (const FileMetaData* file : version.LevelFiles(level)) {
      hash = Mix(hash + level, file->fd.GetNumber());
    }
  }
  const std::lock_guard lock(mutex_);
  if (last_ != nullptr && hash == last_hash_ &&
      last_->boundaries == terms.boundaries) {
    return last_;
  }
  auto census = std::make_shared<StackCensus>();
  const Boundaries& columns = *(census->boundaries = terms.boundaries);
  census->rules = terms.rules;
  census->stacks.resize(columns.size());
  census->files.resize(levels);
  struct Cover {
    size_t column;
    int level;
    uint64_t bytes;
  };
  std::vector<Cover> covers;
  uint64_t deletions = 0;
  const int deepest = DeepestLevel(version);

  for (int level = 1; level < levels; ++level) {
    const std::vector<FileMetaData*>& run = version.LevelFiles(level);
    // For each file, the newer ones over it; and for each of those, how many it
    // is over.
    std::vector<std::vector<const FileMetaData*>> newer(run.size());
    std::vector<double> newer_bytes(run.size());
    for (int above = 1; above < level && !run.empty(); ++above) {
      size_t begin = 0;
      for (const FileMetaData* file : version.LevelFiles(above)) {
        const FileRange range(order, *file);
        while (begin < run.size() &&
               FileRange(order, *run[begin]).EndsBefore(order, range.first)) {
          ++begin;
        }
        size_t end = begin;
        while (end < run.size() &&
               !range.EndsBefore(order, FileRange(order, *run[end]).first)) {
          ++end;
        }
        for (size_t i = begin; i < end; ++i) {
          newer[i].push_back(file);
          newer_bytes[i] += static_cast<double>(file->fd.GetFileSize()) /
                            static_cast<double>(end - begin);
        }
      }
    }
    size_t first = 0;
    for (size_t i = 0; i < run.size(); ++i) {
      Run& file = census->files[level].emplace_back(
          Weigh(*run[i], newer[i], newer_bytes[i], terms));
      file.level = level;
      const FileRange range(order, *run[i]);
      while (first + 1 < columns.size() &&
             !columns.Less(range.first, columns.starts()[first])) {
        ++first;
      }
      size_t end = first + 1;
      while (end < columns.size() &&
             !range.EndsBefore(order, columns.starts()[end - 1])) {
        ++end;
      }
      for (size_t column = first; column < end; ++column) {
        AddShare(file, i, end - first, &census->stacks[column]);
        if (const uint64_t hidden = run[i]->compensated_range_deletion_size) {
          covers.push_back({column, level, hidden / (end - first)});
        }
      }
      const double dead =
          static_cast<double>(file.dead) / static_cast<double>(file.bytes + 1);
      census->total_bytes += run[i]->fd.GetFileSize();
      census->dead_bytes +=
          dead * static_cast<double>(run[i]->fd.GetFileSize());
      census->replaced_keys += dead * static_cast<double>(file.entries);
      deletions += level < deepest ? run[i]->num_deletions : 0;
    }
    if (!run.empty()) {
      census->upper_levels += census->oldest_level > 0 ? 1 : 0;
      for (const Run& file : census->files[census->oldest_level]) {
        census->upper_entries += file.entries;
      }
      census->oldest_level = level;
    }
  }
  for (const Cover& cover : covers) {
    Bury(cover.bytes, cover.level, &census->stacks[cover.column]);
  }
  census->replaced_keys =
      terms.sketches_tell
          ? std::max(census->replaced_keys - static_cast<double>(deletions),
                     0.0)
          : 0;
  for (const Stack& stack : census->stacks) {
    census->deepest = std::max(census->deepest, stack.size());
  }
  census->garbage = Garbage(census->stacks);
  SizeSlices(files, terms.target_file, census.get());

  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry = version.GetFileLocation(entry->first).IsValid()
                ? std::next(entry)
                : entries_.erase(entry);
  }
  last_hash_ = hash;
  return last_ = std::move(census);
}

}  // namespace ROCKSDB_NAMESPACE::shale
