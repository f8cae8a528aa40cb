#include "shale/remote/server/policy.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <utility>

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr float kSamplesPerFrame = 64;
constexpr float kFastestDecay = 0.8F;

// A swap costs a megabyte of IO, so the gain must stand clear of the sampling
// noise, which grows as the root of a count.
bool WorthSwapping(float gain, float loss) {
  return gain > 1.05F * loss + 1.25F * std::sqrt(loss) + 1;
}

// Heats with indexes, the lowest on top.
using Entry = std::pair<float, size_t>;
using ColdestFirst =
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>>;

class Planner {
 public:
  Planner(const std::vector<RankedUnit>& units, FrameAllocator* allocator)
      : units_(units),
        allocator_(allocator),
        frames_(allocator->frames()),
        next_in_frame_(units.size(), kNone) {
    std::array<std::vector<Entry>, kSizeClasses> residents;
    for (size_t i = 0; i < units.size(); ++i) {
      const RankedUnit& unit = units[i];
      if (unit.granule) {
        Frame& frame = frames_[*unit.granule / kGranulesPerFrame];
        frame.heat += unit.heat;
        next_in_frame_[i] = std::exchange(frame.first_unit, i);
        residents[unit.size_class].emplace_back(unit.heat, i);
      } else if (unit.heat > 0) {
        waiting_[unit.size_class].emplace_back(unit.heat, i);
      }
    }
    for (uint32_t c = 0; c < kSizeClasses; ++c) {
      residents_[c] = ColdestFirst({}, std::move(residents[c]));
    }
    std::vector<Entry> used;
    for (size_t i = 0; i < frames_.size(); ++i) {
      if (frames_[i].first_unit != kNone) {
        used.emplace_back(frames_[i].heat, i);
      }
    }
    used_frames_ = ColdestFirst({}, std::move(used));
  }

  Plan Run(size_t max_loads) {
    for (std::vector<Entry>& waiting : waiting_) {
      const size_t kept =
          std::min(waiting.size(), max_loads + kGranulesPerFrame);
      std::partial_sort(waiting.begin(),
                        waiting.begin() + static_cast<ptrdiff_t>(kept),
                        waiting.end(), std::greater<>());
      waiting.resize(kept);
      std::reverse(waiting.begin(), waiting.end());
    }
    for (std::optional<uint32_t> c = HottestClass();
         c && plan_.loads.size() < max_loads; c = HottestClass()) {
      std::optional<uint32_t> granule = allocator_->Allocate(*c);
      if (!granule && MakeRoom(*c)) {
        granule = allocator_->Allocate(*c);
      }
      if (granule) {
        frames_[*granule / kGranulesPerFrame].has_load = true;
        plan_.loads.push_back({waiting_[*c].back().second, *granule});
        waiting_[*c].pop_back();
      } else {
        waiting_[*c].clear();  // The rest of the class is colder still.
      }
    }
    return std::move(plan_);
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Frame {
    float heat = 0;
    size_t first_unit = kNone;
    bool has_load = false;  // This plan has already changed it.
  };

  std::optional<uint32_t> HottestClass() const {
    std::optional<uint32_t> best;
    float best_density = 0;
    for (uint32_t c = 0; c < kSizeClasses; ++c) {
      if (!waiting_[c].empty()) {
        const float density =
            waiting_[c].back().first / static_cast<float>(1U << c);
        if (!best || density > best_density) {
          best = c;
          best_density = density;
        }
      }
    }
    return best;
  }

  void Evict(size_t unit) {
    allocator_->Free(*units_[unit].granule);
    plan_.evictions.push_back(unit);
  }

  // Tries first whichever way loses less.
  bool MakeRoom(uint32_t size_class) {
    ColdestFirst& slots = residents_[size_class];
    while (!slots.empty() && FrameOf(slots.top().second).first_unit == kNone) {
      slots.pop();  // It went with its frame.
    }
    while (!used_frames_.empty() &&
           frames_[used_frames_.top().second].has_load) {
      used_frames_.pop();
    }
    const bool frame_first = !slots.empty() && !used_frames_.empty() &&
                             used_frames_.top().first < slots.top().first;
    return frame_first ? EvictFrame(size_class) || EvictSlot(size_class)
                       : EvictSlot(size_class) || EvictFrame(size_class);
  }

  const Frame& FrameOf(size_t unit) const {
    return frames_[*units_[unit].granule / kGranulesPerFrame];
  }

  // Evicts the coldest unit of the class, if the next in line is clearly
  // hotter.
  bool EvictSlot(uint32_t size_class) {
    ColdestFirst& slots = residents_[size_class];
    if (slots.empty() ||
        !WorthSwapping(waiting_[size_class].back().first, slots.top().first)) {
      return false;
    }
    Evict(slots.top().second);
    slots.pop();
    return true;
  }

  // Empties the coldest frame, if the units that would fill it are together
  // clearly hotter.
  bool EvictFrame(uint32_t size_class) {
    const std::vector<Entry>& waiting = waiting_[size_class];
    const size_t slots =
        std::min<size_t>(waiting.size(), kGranulesPerFrame >> size_class);
    float gain = 0;
    for (size_t i = 1; i <= slots; ++i) {
      gain += waiting[waiting.size() - i].first;
    }
    if (used_frames_.empty() ||
        !WorthSwapping(gain, used_frames_.top().first)) {
      return false;
    }
    Frame& frame = frames_[used_frames_.top().second];
    used_frames_.pop();
    for (size_t unit = std::exchange(frame.first_unit, kNone); unit != kNone;
         unit = next_in_frame_[unit]) {
      Evict(unit);
    }
    return true;
  }

  const std::vector<RankedUnit>& units_;
  FrameAllocator* const allocator_;
  std::vector<Frame> frames_;
  std::vector<size_t> next_in_frame_;
  std::array<std::vector<Entry>, kSizeClasses> waiting_;  // The hottest last.
  std::array<ColdestFirst, kSizeClasses> residents_;
  ColdestFirst used_frames_;
  Plan plan_;
};

}  // namespace

float HeatDecay(uint64_t accesses_in_period, uint64_t frames) {
  return std::max(kFastestDecay,
                  std::exp(-static_cast<float>(accesses_in_period) /
                           (kSamplesPerFrame * static_cast<float>(frames))));
}

Plan PlanResidency(const std::vector<RankedUnit>& units, size_t max_loads,
                   FrameAllocator* allocator) {
  return Planner(units, allocator).Run(max_loads);
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
