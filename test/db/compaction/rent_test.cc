// The policies of rent, cell sizes and pools, which are pure functions.

#include "shale/db/compaction/rent.h"

#include <numeric>
#include <sstream>

#include "shale/db/compaction/pool.h"
#include "shale/db/flush/cell_sizes.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kGiB = kMiB << 10;

// A script is words. `column` starts a column, and `top` and `buried` a list of
// sizes. A `name=number` sets a count of the last column or of the family.
class Script {
 public:
  explicit Script(const std::string& text) {
    held_.min_cell = 256 * kKiB;
    held_.level_base = 256 * kMiB;
    std::istringstream words(text);
    for (std::string word; words >> word;) {
      Read(word);
    }
    for (ColumnHoldings& column : held_.columns) {
      column.weight = column.bytes;
      held_.l0_bytes += column.bytes;
      held_.waste_bytes += column.repeated_bytes + column.replacing_bytes;
      held_.base_bytes += column.base_bytes;
    }
    held_.top.columns = held_.buried.columns = held_.columns.size();
    held_.buried.position = 9;
    if (held_.columns.size() == 1) {
      held_.top.first_wide = SIZE_MAX;
    }
  }

  std::string Moves() const {
    static constexpr const char* kCauses[] = {
        "budget", "due", "reads", "garbage", "loose", "idle", "space"};
    std::string text;
    for (const Move& move : Decide(held_, now_)) {
      text += text.empty() ? "" : ", ";
      if (move.kind == Move::Kind::kFold) {
        text += (move.cut ? "cut " : "fold ") + std::to_string(move.files) +
                " at " + std::to_string(move.position);
      } else if (move.kind == Move::Kind::kDrain) {
        text += "drain " + std::to_string(move.column) +
                (move.with_wide ? " wide" : "");
      } else {
        text += "sink";
      }
      text += std::string(" for ") + kCauses[static_cast<int>(move.cause)];
    }
    return text;
  }

 private:
  void Read(const std::string& word) {
    const size_t equals = word.find('=');
    if (equals != std::string::npos) {
      *Count(word.substr(0, equals)) = Number(word.substr(equals + 1));
    } else if (word == "column") {
      held_.columns.emplace_back();
      now_.columns.emplace_back();
    } else if (word == "top" || word == "buried") {
      rows_ = word == "top" ? &held_.top : &held_.buried;
    } else if (word == "due" || word == "wide_due") {
      now_.columns.back().due =
          word == "due" ? Moment::Due::kCell : Moment::Due::kWideFile;
    } else if (word == "folding") {
      now_.may_fold = false;
    } else if (word == "resting") {
      now_.writing = false;
    } else if (word == "new_keys") {
      now_.base_overwrites = 0;
    } else if (std::isdigit(word[0]) != 0 || word[0] == '(') {
      // A size in brackets is of a narrow or an ingested file.
      if (word.back() != ')') {
        rows_->first_wide = std::min(rows_->first_wide, rows_->sizes.size());
      }
      rows_->sizes.push_back(
          Number(word.back() == ')' ? word.substr(1, word.size() - 2) : word));
    } else {
      *std::map<std::string, bool*>{{"busy", &now_.columns.back().busy},
                                    {"over", &now_.over_budget},
                                    {"full", &now_.nearly_full},
                                    {"auto", &held_.open_ended},
                                    {"idle", &now_.idle}}
           .at(word) = true;
    }
  }

  uint64_t* Count(const std::string& name) {
    ColumnHoldings& column = held_.columns.back();
    return std::map<std::string, uint64_t*>{
        {"bytes", &column.bytes},
        {"wide", &column.wide_bytes},
        {"base", &column.base_bytes},
        {"dead", &column.dead_bytes},
        {"spare", &column.spare_bytes},
        {"repeated", &column.repeated_bytes},
        {"replacing", &column.replacing_bytes},
        {"live", &held_.live_bytes},
        {"room", &now_.garbage_room},
        {"loose", &column.loose_files},
        {"loose_bytes", &column.loose_bytes},
        {"plain", &column.plain_files},
        {"rent", &now_.columns.back().read_rent},
        {"rows", &held_.rows},
        {"deeper", &held_.deeper_bytes},
        {"hides", &held_.base_hides},
        {"replaces", &held_.base_may_replace},
        {"max_fold", &held_.max_fold}}
        .at(name);
  }

  Holdings held_;
  Moment now_;
  LooseRows* rows_ = nullptr;
};

std::string Moves(const std::string& script) { return Script(script).Moves(); }

TEST(RentTest, TheBudgetTakesTheFullestColumnThatIsFree) {
  const std::string l0 =
      "column bytes=5M  column bytes=9M busy  column  column bytes=7M ";
  EXPECT_EQ(Moves(l0), "");
  EXPECT_EQ(Moves(l0 + "over"), "drain 3 for budget, drain 0 for budget");
}

TEST(RentTest, DueColumnsGoFirstUnlessL0IsNearlyFull) {
  const std::string l0 = "column bytes=9M  column bytes=1M due ";
  EXPECT_EQ(Moves(l0), "drain 1 for due");
  EXPECT_EQ(Moves(l0 + "over"),
            "drain 1 for due, drain 0 for budget, drain 1 for budget");
  EXPECT_EQ(Moves(l0 + "over full"),
            "drain 0 for budget, drain 1 for budget, drain 1 for due");
}

TEST(RentTest, ReadsDrainAColumnOnceTheyHavePaidItsPrice) {
  EXPECT_EQ(Moves("column bytes=4M base=20M rent=25M"), "");
  EXPECT_EQ(Moves("column bytes=4M base=20M rent=26M"), "drain 0 for reads");
  EXPECT_EQ(Moves("column bytes=4M base=90M rent=26M"), "");
  EXPECT_EQ(Moves("column rent=1G"), "");
  EXPECT_EQ(Moves("column bytes=24M rent=7M auto"), "");
  EXPECT_EQ(Moves("column bytes=24M rent=7M auto resting"),
            "drain 0 for reads");
}

TEST(RentTest, GarbageDrainsAColumnThatItWouldHalve) {
  EXPECT_EQ(Moves("column bytes=30M base=10M dead=19M rows=8"), "");
  EXPECT_EQ(Moves("column bytes=30M base=10M dead=20M rows=8"),
            "drain 0 for garbage");
  EXPECT_EQ(Moves("column bytes=30M dead=30M rows=3"), "")
      << "stock would wait too";
  EXPECT_EQ(Moves("column bytes=1K base=300M dead=300M rows=1"),
            "drain 0 for garbage");
}

TEST(RentTest, WithNoBudgetTheMostWastefulColumnDrainsForSpace) {
  const std::string l0 =
      "column bytes=70M repeated=15M  column bytes=80M repeated=35M "
      "rows=9 live=100M ";
  const std::string both = "drain 1 for space, drain 0 for space";
  EXPECT_EQ(Moves(l0 + "resting"), "") << "a budget bounds it";
  EXPECT_EQ(Moves(l0 + "auto"), "");
  EXPECT_EQ(Moves(l0 + "auto resting"), both);
  EXPECT_EQ(Moves(l0 + "auto resting busy"), "") << "that job will do";
  EXPECT_EQ(Moves(l0 + "auto resting rows=3"), "") << "stock would wait too";
  EXPECT_EQ(Moves(l0 + "auto room=40M rows=3"), both);
}

TEST(RentTest, GarbageUnderL0LeavesItLessButNotNothing) {
  const std::string l0 = "column bytes=20M rows=9 auto resting live=100M ";
  EXPECT_EQ(Moves(l0 + "replacing=15M deeper=95M"), "");
  EXPECT_EQ(Moves(l0 + "replacing=15M deeper=120M"), "drain 0 for space");
  EXPECT_EQ(Moves(l0 + "replacing=4M deeper=150M"), "");
}

TEST(RentTest, LooseRowsDrainAtTheTriggerWhileThatIsCheapAndElseFold) {
  const std::string four =
      "column bytes=40K loose=4 loose_bytes=40K top 10K 10K 10K 10K ";
  EXPECT_EQ(Moves("column bytes=30K loose=3 loose_bytes=30K top 10K 10K 10K"),
            "");
  EXPECT_EQ(Moves(four + "base=320K"),
            "drain 0 for loose, fold 4 at 0 for loose");
  EXPECT_EQ(Moves(four + "base=1M"), "fold 4 at 0 for loose");
  EXPECT_EQ(Moves(four + "base=1M folding"), "");
}

TEST(RentTest, FilesThatDoNotFoldDrainInTheEnd) {
  EXPECT_EQ(Moves("column bytes=50K loose=50 loose_bytes=50K base=4M"), "");
  EXPECT_EQ(Moves("column bytes=80K loose=80 loose_bytes=80K base=4M"),
            "drain 0 for loose");
  EXPECT_EQ(Moves("column bytes=1M loose=20 plain=20 loose_bytes=1M base=9G"),
            "drain 0 for loose");
}

TEST(RentTest, AFoldLeavesRowsThatOutweighIt) {
  EXPECT_EQ(Moves("column bytes=1M top 20K 20K 20K 200K"), "");
  EXPECT_EQ(Moves("column bytes=1M top 20K 20K 20K 20K 200K"),
            "fold 4 at 0 for loose");
  EXPECT_EQ(Moves("column bytes=1M top 20K 20K 20K 20K 80K 160K"),
            "fold 6 at 0 for loose");
  EXPECT_EQ(Moves("column bytes=1M top 20K 20K 20K 20K 80K max_fold=100K"),
            "fold 4 at 0 for loose");
}

TEST(RentTest, AFoldIsCutOnceItsCellsWouldBeLargeEnough) {
  const std::string l0 = "column bytes=50M  column bytes=50M ";
  EXPECT_EQ(Moves(l0 + "top 99K 99K 99K 99K"), "fold 4 at 0 for loose");
  EXPECT_EQ(Moves(l0 + "top 128K 128K 128K 128K"), "cut 4 at 0 for loose");
}

TEST(RentTest, WideFilesAreCutWhereTheyWouldTieMuchTogether) {
  const std::string large = "column bytes=50M  column bytes=50M ";
  EXPECT_EQ(Moves(large + "buried 1K 1K"), "cut 2 at 9 for loose");
  EXPECT_EQ(Moves(large + "buried 30M"), "");
  EXPECT_EQ(Moves(large + "wide_due top 1K"), "cut 1 at 0 for due");
  EXPECT_EQ(Moves(large + "due top 1K"), "drain 1 for due");
  EXPECT_EQ(Moves(large + "wide_due top (1K) 2M max_fold=1M"),
            "cut 1 at 1 for due");
  EXPECT_EQ(Moves(large + "wide_due top (1K)"), "drain 1 wide for due");
  EXPECT_EQ(Moves("column bytes=1M  column bytes=1M wide_due top 1K"),
            "drain 1 wide for due");
}

TEST(RentTest, AnIdleFamilyGivesUpWhatMayBeSpare) {
  const std::string l0 =
      "column bytes=9M spare=2M  column bytes=9M spare=9M  column bytes=9M ";
  EXPECT_EQ(Moves(l0), "");
  EXPECT_EQ(Moves(l0 + "idle"), "drain 1 for idle, drain 0 for idle");
  EXPECT_EQ(Moves(l0 + "idle deeper=60M"), "");
  EXPECT_EQ(Moves("column bytes=9K spare=9K idle"), "");
}

TEST(RentTest, TheBaseLevelSinksItsGarbage) {
  const std::string tree = "column base=800M deeper=1G ";
  EXPECT_EQ(Moves(tree + "replaces=800M"), "");
  EXPECT_EQ(Moves(tree + "replaces=800M idle"), "sink for idle");
  EXPECT_EQ(Moves(tree + "replaces=800M idle new_keys"), "");
  EXPECT_EQ(Moves(tree + "hides=1000M"), "sink for garbage");
}

// Rows of one size arrive, and are folded as the policy says.
TEST(RentTest, FoldsKeepFewFilesAndRewriteLittle) {
  for (const uint64_t row : {kKiB, 30 * kKiB, 500 * kKiB, 4 * kMiB}) {
    Holdings held;
    held.columns.resize(64);
    held.min_cell = 256 * kKiB;
    held.top.columns = 64;
    held.top.first_wide = 0;
    Moment now;
    now.columns.resize(64);
    std::vector<uint64_t>& sizes = held.top.sizes;
    uint64_t rewritten = 0;
    constexpr uint64_t kRows = 20'000;
    for (uint64_t i = 0; i < kRows; ++i) {
      sizes.insert(sizes.begin(), row);
      for (const Move& move : Decide(held, now)) {
        const auto end = sizes.begin() + static_cast<ptrdiff_t>(move.files);
        const uint64_t bytes = std::accumulate(sizes.begin(), end, uint64_t{0});
        rewritten += bytes;
        sizes.erase(sizes.begin(), move.cut ? sizes.end() : end);
        sizes.insert(sizes.begin(), move.cut ? 0 : 1, bytes);
      }
      ASSERT_LE(sizes.size(), 12U) << row;
    }
    EXPECT_LE(rewritten, kRows * row * (row < 100 * kKiB ? 12 : 4)) << row;
  }
}

size_t ColumnsFor(uint64_t row, uint64_t share, uint64_t held = 0,
                  Medium medium = Medium::kMemory) {
  return CellSizes(share, 256 * kKiB, medium)
      .FairColumns({row, share, held, 64 * kMiB});
}

TEST(CellSizesTest, ColumnsFollowRowsSharesAndHoldings) {
  EXPECT_EQ(ColumnsFor(63 * kMiB, kGiB), 64U);
  EXPECT_EQ(ColumnsFor(64 * kMiB, 8 * kGiB), 32U);
  EXPECT_EQ(ColumnsFor(64 * kMiB, kGiB, 0, Medium::kDisk), 16U);
  EXPECT_EQ(ColumnsFor(8 * kMiB, 128 * kMiB), 16U);
  EXPECT_EQ(ColumnsFor(8 * kMiB, 128 * kMiB, 0, Medium::kDisk), 8U);
  EXPECT_EQ(ColumnsFor(600 * kKiB, kGiB), 1U);
  EXPECT_EQ(ColumnsFor(2 * kMiB, 4 * kMiB), 1U) << "a small share";
  EXPECT_EQ(ColumnsFor(kKiB, kGiB, 4 * kGiB), 8U) << "tiny rows, much data";
}

TEST(CellSizesTest, TinyRowsBetweenLargeOnesChangeLittle) {
  uint64_t typical = CellSizes::TypicalRow(0, 64 * kMiB);
  for (int i = 0; i < 100; ++i) {
    typical = CellSizes::TypicalRow(typical, 10 * kKiB);
  }
  EXPECT_GT(typical, 60 * kMiB);
  EXPECT_GT(CellSizes::TypicalRow(10 * kKiB, 64 * kMiB), 60 * kMiB);
}

TEST(CellSizesTest, TheBudgetBoundsTheNumberOfCells) {
  const CellSizes sizes(kGiB, 256 * kKiB, Medium::kMemory);
  EXPECT_EQ(sizes.Weight(kMiB, 4), kMiB);
  EXPECT_EQ(sizes.Weight(kMiB, 4100), kGiB);
}

TEST(PoolTest, NobodyGivesWayWhileThereIsRoomAndThenTheIdleDo) {
  constexpr uint64_t kRoom = 1000;
  EXPECT_EQ(ShareOf(kRoom, {100, 0, 1}, {100, 0, 1}), kRoom) << "alone";
  EXPECT_EQ(ShareOf(kRoom, {400, 0, 1}, {450, 0, 100}), 700U);
  EXPECT_EQ(ShareOf(kRoom, {400, 0, 1}, {900, 0, 100}), 250U);
  EXPECT_EQ(ShareOf(kRoom, {500, 0, 99}, {900, 0, 100}), 990U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
