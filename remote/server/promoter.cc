// The promoter thread of a Cache; cache.h has its rules.

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "shale/remote/server/cache.h"
#include "shale/remote/server/policy.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// Evicted slots serve nobody until they are loaded, so batches are small.
size_t BatchSize(uint64_t frames) {
  return std::clamp<size_t>(frames / 64, 64, 512);
}

// Less than this counts as no heat at all.
constexpr float kColdestHeat = 0.05F;

// With very many units, ranking stretches the period rather than take more
// than this share of it.
constexpr int kPeriodsPerRanking = 20;

}  // namespace

void Cache::Promote() {
  Lock lock(mutex_);
  Deadline next_period = After(options_.period);
  bool unsettled = false;
  while (!stopping_) {
    if (Expired(next_period)) {
      const Deadline start = Clock::now();
      if (accesses_ > 0 && options_.residency == Residency::kHottest) {
        AgeLocked();
        unsettled = true;
      }
      next_period = After(std::max<Clock::duration>(
          options_.period, (Clock::now() - start) * kPeriodsPerRanking));
    }
    if (!unsettled && new_files_.empty()) {
      wake_promoter_.wait_until(lock, next_period);
    }
    if (unsettled) {
      unsettled = SwapHotUnits(lock);
    }
    if (!new_files_.empty()) {
      LoadNewFile(lock);
    }
  }
}

void Cache::AgeLocked() {
  const float decay = HeatDecay(std::exchange(accesses_, 0), frames_);
  for (const auto& [blob, file] : files_) {
    for (Unit& unit : file->units) {
      const float heat = unit.heat * decay + std::exchange(unit.accesses, 0.F);
      unit.heat = heat < kColdestHeat ? 0 : heat;
    }
  }
}

// The bytes are still in the page cache, so take them from there, then drop
// them from it.
void Cache::LoadNewFile(Lock& lock) {
  const std::shared_ptr<File> file = std::move(new_files_.front());
  new_files_.pop_front();
  lock.unlock();
  const Descriptor fd(open(file->blob->path.c_str(), O_RDONLY | O_CLOEXEC));
  lock.lock();
  if (!fd.valid()) {
    return;
  }
  std::vector<Load> loads;
  if (options_.residency != Residency::kNothing) {
    for (uint32_t unit = 0; unit < file->units.size(); ++unit) {
      const auto length = static_cast<uint32_t>(UnitLength(file->size, unit));
      if (file->units[unit].placement == kNotResident) {
        if (const auto granule = allocator_.Allocate(SizeClassFor(length))) {
          loads.push_back({file, file->version, unit, length, *granule});
        }
      }
    }
  }
  Execute(lock, {}, loads, fd.get());
  lock.unlock();
  posix_fadvise(fd.get(), 0, 0, POSIX_FADV_DONTNEED);
  lock.lock();
}

// Returns whether there may be more to do.
bool Cache::SwapHotUnits(Lock& lock) {
  std::vector<RankedUnit> ranked;
  std::vector<std::pair<const std::shared_ptr<File>*, uint32_t>> owners;
  for (const auto& [blob, file] : files_) {
    for (uint32_t index = 0; index < file->units.size(); ++index) {
      const Unit& unit = file->units[index];
      if (unit.placement != kNotResident || unit.heat > 0) {
        ranked.push_back(
            {unit.heat, SizeClassFor(UnitLength(file->size, index)), {}});
        if (unit.placement != kNotResident) {
          ranked.back().granule = GranuleOf(unit.placement);
        }
        owners.emplace_back(&file, index);
      }
    }
  }
  const Plan plan = PlanResidency(ranked, BatchSize(frames_), &allocator_);
  std::vector<Slot> evicted;
  for (const size_t i : plan.evictions) {
    evicted.push_back(
        {*ranked[i].granule * kGranuleSize, SlotSize(ranked[i].size_class)});
    UnpublishLocked(**owners[i].first, owners[i].second);
  }
  metrics_->evictions_total += evicted.size();
  std::vector<Load> loads;
  for (const Plan::Load& load : plan.loads) {
    const auto [file, unit] = owners[load.unit];
    loads.push_back({*file, (*file)->version, unit,
                     static_cast<uint32_t>(UnitLength((*file)->size, unit)),
                     load.granule});
  }
  Execute(lock, evicted, loads, /*fd=*/-1);
  return loads.size() == BatchSize(frames_);
}

// Reads from `fd`, or by direct IO if that is -1.
void Cache::Execute(Lock& lock, const std::vector<Slot>& evicted,
                    const std::vector<Load>& loads, int fd) {
  if (loads.empty()) {
    return;
  }
  lock.unlock();
  copiers_.AwaitReaders();
  for (const Slot& slot : evicted) {
    FillWithMagic(pool_.data() + slot.offset, slot.size, magic_);
  }
  lock.lock();
  AwaitAcknowledgments(lock);
  for (const Load& load : loads) {
    File& file = *load.file;
    IOStatus s;
    if (!stopping_ && file.version == load.version) {
      lock.unlock();
      s = Fill(load, fd);
      lock.lock();
    }
    if (stopping_ || file.version != load.version) {
      allocator_.Free(load.granule);
    } else if (s.ok()) {
      PublishLocked(load);
    } else {
      allocator_.Free(load.granule);
      file.units[load.unit].heat = 0;
      ++metrics_->disk_errors_total;
    }
    metrics_->resident_bytes = allocator_.used_bytes();
  }
}

void Cache::AwaitAcknowledgments(Lock& lock) {
  const uint64_t epoch = epoch_;
  const Deadline deadline = After(options_.acknowledge_timeout);
  while (!stopping_) {
    const bool late = Expired(deadline);
    bool waiting = false;
    for (Subscriber* subscriber : subscribers_) {
      if (subscriber->must_acknowledge &&
          subscriber->acknowledged <
              std::min(subscriber->last_eviction, epoch)) {
        // A laggard still counts until its queue pairs are gone.
        waiting = true;
        if (late && !std::exchange(subscriber->disconnected, true)) {
          ++metrics_->lagging_sessions_total;
          subscriber->disconnect();
        }
      }
    }
    if (!waiting) {
      return;
    }
    wake_promoter_.wait_until(lock, late ? After(options_.period) : deadline);
  }
}

IOStatus Cache::Fill(const Load& load, int fd) {
  std::shared_ptr<Descriptor> direct;
  if (fd < 0) {
    SHALE_REMOTE_TRY(descriptors_->Get(load.file->blob, &direct));
    fd = direct->get();
  }
  char* slot = pool_.data() + load.granule * kGranuleSize;
  SHALE_REMOTE_TRY(ReadBlob(*load.file->blob, fd,
                            {load.unit * kUnitSize, load.length, slot}));
  // Readers copy whole words, and old magic here would look like an eviction.
  memset(slot + load.length, 0, RoundUp(load.length, kWordSize) - load.length);
  return IOStatus::OK();
}

void Cache::PublishLocked(const Load& load) {
  constexpr uint64_t kSerials = (1ULL << (64 - kGranuleBits)) - 1;
  const Placement placement =
      (loads_++ % kSerials + 1) << kGranuleBits | load.granule;
  SetTag(placement, placement);
  load.file->units[load.unit].placement = placement;
  for (const auto& [subscriber, handle] : load.file->watchers) {
    subscriber->changes[{handle, load.unit}] = placement;
  }
  ++metrics_->promotions_total;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
