#include "shale/db/compaction/rent.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// What a compaction takes, in nanoseconds.
constexpr uint64_t kJobNanos = 2'000'000;
constexpr uint64_t kEntryNanos = 300;
constexpr uint64_t kByteNanos = 1;

// Loose files are drained if that rewrites at most so many times their bytes,
// and else folded. Stock's limit is 20.
constexpr uint64_t kMaxRewrite = 8;

// Cutting wide files is not worth a job where they tie less than so many of the
// smallest cells together.
constexpr uint64_t kMinTiedCells = 32;

// In multiples of the trigger: stock's defaults slow writers there.
constexpr uint64_t kMaxPile = 5;

// What an idle family may keep, of the bytes that it needs: in L0, and in the
// base level. Together they stay under a half.
constexpr double kIdleSpareInL0 = 0.15;
constexpr double kIdleSpareInBase = 0.25;
constexpr uint64_t kNegligibleBytes = 32 << 10;

// With no fixed budget, what a family may keep for each live byte, in all
// levels: once writes rest, while they go on, and on a full disk. The deadest
// column goes first, so a drain finds more than that.
constexpr double kSettledWaste = 0.32;
constexpr double kWritingWaste = 0.66;
constexpr double kLeastWaste = 0.1;

// L0 may have this part of that, however much is dead below it.
constexpr double kWasteOfL0 = 0.15;

// While writes rest nothing refills a column, and compaction threads are idle.
// With no fixed budget, the time of readers then counts so many times.
constexpr uint64_t kRestingRent = 4;

uint64_t Waste(const ColumnHoldings& column) {
  return column.repeated_bytes + column.replacing_bytes;
}

uint64_t Sum(const std::vector<uint64_t>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), uint64_t{0});
}

bool Exceeds(uint64_t spare, uint64_t total, double part_of_rest) {
  return spare > kNegligibleBytes &&
         static_cast<double>(spare) >
             part_of_rest * static_cast<double>(total - std::min(spare, total));
}

// The drain at least halves what it takes. It waits for stock's trigger, so
// that a wrong estimate makes it no more eager than stock.
bool IsMostlyDead(const Holdings& held, const ColumnHoldings& column) {
  return 2 * column.dead_bytes >= column.bytes + column.base_bytes &&
         (held.rows >= held.trigger ||
          column.dead_bytes >= held.level_base / held.columns.size());
}

// Past twice the trigger they are not being folded, and each pays for itself.
bool HasTooManyLooseFiles(const Holdings& held, const ColumnHoldings& column) {
  const uint64_t unfolded =
      column.loose_files - std::min(column.loose_files, 2 * held.trigger);
  const uint64_t others = column.bytes - column.loose_bytes + column.base_bytes;
  return column.plain_files >= kMaxPile * held.trigger ||
         (column.loose_files >= held.trigger &&
          others <= std::max(kMaxRewrite * column.loose_bytes,
                             unfolded * held.min_cell / 4));
}

std::optional<Cause> OwnCause(const Holdings& held,
                              const ColumnHoldings& column,
                              const Moment::Column& now, bool writing) {
  if (now.due != Moment::Due::kNo) {
    return Cause::kDue;
  }
  if (HasTooManyLooseFiles(held, column)) {
    return Cause::kLooseFiles;
  }
  if (IsMostlyDead(held, column)) {
    return Cause::kGarbage;
  }
  if (now.read_rent >= RentToDrain(held, column, writing)) {
    return Cause::kReads;
  }
  return std::nullopt;
}

class Planner {
 public:
  Planner(const Holdings& held, const Moment& now) : held_(held), now_(now) {
    for (size_t i = 0; i < held.columns.size(); ++i) {
      if (held.columns[i].weight > 0 && !now.columns[i].busy) {
        free_.push_back(i);
      }
    }
  }

  std::vector<Move> Plan() && {
    if (WorthCutting(held_.buried)) {
      Cut(held_.buried, Cause::kLooseFiles);
    }
    if (now_.nearly_full) {
      DrainForBudget();
    }
    for (const size_t i : free_) {
      if (const auto cause = OwnCause(held_, held_.columns[i], now_.columns[i],
                                      now_.writing)) {
        Drain(i, *cause);
      }
    }
    FoldTop();
    if (!now_.nearly_full) {
      DrainForBudget();
    }
    if (held_.open_ended) {
      DrainForSpace();
    }
    if (now_.idle) {
      DrainForIdleness();
    }
    Sink();
    return std::move(moves_);
  }

 private:
  // A wide file can only be drained with all that is under it.
  bool WorthCutting(const LooseRows& rows) const {
    const uint64_t bytes = Sum(rows.sizes);
    const uint64_t others = held_.l0_bytes - std::min(held_.l0_bytes, bytes);
    const uint64_t tied = (others + held_.base_bytes) /
                          std::max<size_t>(held_.columns.size(), 1) *
                          rows.columns;
    return now_.may_fold && rows.first_wide < rows.sizes.size() &&
           tied > std::max(kMaxRewrite * bytes, kMinTiedCells * held_.min_cell);
  }

  void Fold(size_t position, size_t files, bool cut, Cause cause) {
    Move& move = moves_.emplace_back(Move{Move::Kind::kFold, cause});
    move.position = position;
    move.files = files;
    move.cut = cut;
  }

  // It starts at a wide row, so each cut leaves one fewer.
  void Cut(const LooseRows& rows, Cause cause) {
    size_t end = rows.first_wide + 1;
    for (uint64_t bytes = rows.sizes[end - 1]; end < rows.sizes.size(); ++end) {
      bytes += rows.sizes[end];
      if (bytes > held_.max_fold) {
        break;
      }
    }
    Fold(rows.position + rows.first_wide, end - rows.first_wide, /*cut=*/true,
         cause);
  }

  // A row joins only newer ones that outweigh it, so a byte is folded a
  // logarithmic number of times.
  void FoldTop() {
    const LooseRows& rows = held_.top;
    const size_t least = std::max<uint64_t>(held_.trigger, 2);
    size_t files = 0;
    uint64_t bytes = 0;
    for (const uint64_t size : rows.sizes) {
      const bool deep = rows.sizes.size() - files > 2 * least;
      if (bytes + size > held_.max_fold ||
          (files >= 2 && !deep &&
           size > std::max(bytes, held_.min_cell / 16))) {
        break;
      }
      ++files;
      bytes += size;
    }
    if (now_.may_fold && files >= least) {
      Fold(rows.position, files,
           rows.first_wide < files && bytes >= rows.columns * held_.min_cell,
           Cause::kLooseFiles);
    }
  }

  void Drain(size_t i, Cause cause) {
    const ColumnHoldings& column = held_.columns[i];
    const bool with_wide = 2 * column.wide_bytes > column.bytes ||
                           now_.columns[i].due == Moment::Due::kWideFile;
    if (with_wide && WorthCutting(held_.top)) {
      Cut(held_.top, cause);
      return;
    }
    Move& move = moves_.emplace_back(Move{Move::Kind::kDrain, cause});
    move.column = i;
    move.with_wide = with_wide;
  }

  template <class Measure>
  void DrainBy(Cause cause, const Measure& measure) {
    std::vector<size_t> ranked = free_;
    std::stable_sort(ranked.begin(), ranked.end(), [&](size_t a, size_t b) {
      return measure(held_.columns[a]) > measure(held_.columns[b]);
    });
    for (const size_t i : ranked) {
      if (measure(held_.columns[i]) > 0) {
        Drain(i, cause);
      }
    }
  }

  void DrainForBudget() {
    if (now_.over_budget) {
      DrainBy(Cause::kBudget, [](const ColumnHoldings& c) { return c.weight; });
    }
  }

  // It waits for stock's trigger, as long as there is room and writes may come.
  void DrainForSpace() {
    uint64_t waste = 0;
    for (const size_t i : free_) {
      waste += Waste(held_.columns[i]);
    }
    const auto live = static_cast<double>(held_.live_bytes);
    const double usual = (now_.writing ? kWritingWaste : kSettledWaste) * live;
    const double most = std::clamp(static_cast<double>(now_.garbage_room),
                                   kLeastWaste * live, usual);
    const double dead_below =
        static_cast<double>(held_.l0_bytes + held_.base_bytes +
                            held_.deeper_bytes) -
        live - static_cast<double>(held_.waste_bytes);
    if ((held_.rows >= held_.trigger || now_.idle || most < usual) &&
        waste > kNegligibleBytes &&
        static_cast<double>(waste) >
            std::max(most - std::max(dead_below, 0.0), kWasteOfL0 * most)) {
      DrainBy(Cause::kSpace, [](const ColumnHoldings& c) {
        return static_cast<double>(Waste(c)) /
               static_cast<double>(Price(c.bytes, c.entries));
      });
    }
  }

  void DrainForIdleness() {
    uint64_t spare = 0;
    for (const size_t i : free_) {
      spare += held_.columns[i].spare_bytes;
    }
    if (Exceeds(spare, held_.l0_bytes + held_.base_bytes + held_.deeper_bytes,
                held_.open_ended ? kSettledWaste : kIdleSpareInL0)) {
      DrainBy(Cause::kIdleness, [](const ColumnHoldings& c) {
        return static_cast<double>(c.spare_bytes) /
               static_cast<double>(Price(c));
      });
    }
  }

  // The base level is wider than stock's, so it could keep more garbage.
  void Sink() {
    const uint64_t total = held_.base_bytes + held_.deeper_bytes;
    const auto replaced = static_cast<uint64_t>(
        now_.base_overwrites * static_cast<double>(held_.base_may_replace));
    if (held_.base_hides > held_.level_base / 2 &&
        2 * held_.base_hides >= total) {
      moves_.push_back({Move::Kind::kSink, Cause::kGarbage});
    } else if (now_.idle &&
               Exceeds(held_.base_hides + replaced, total, kIdleSpareInBase)) {
      moves_.push_back({Move::Kind::kSink, Cause::kIdleness});
    }
  }

  const Holdings& held_;
  const Moment& now_;
  std::vector<size_t> free_;  // The columns with files, that no job has.
  std::vector<Move> moves_;
};

}  // namespace

uint64_t Price(uint64_t bytes, uint64_t entries) {
  return kJobNanos + kEntryNanos * entries + kByteNanos * bytes;
}

uint64_t Price(const ColumnHoldings& column) {
  return Price(column.bytes + column.base_bytes,
               column.entries + column.base_entries);
}

uint64_t RentToDrain(const Holdings& held, const ColumnHoldings& column,
                     bool writing) {
  return Price(column) / (held.open_ended && !writing ? kRestingRent : 1);
}

std::vector<Move> Decide(const Holdings& held, const Moment& now) {
  return Planner(held, now).Plan();
}

}  // namespace ROCKSDB_NAMESPACE::shale
