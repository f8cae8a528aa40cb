// The policy of stacks, which is pure functions, and the sketches that feed it.

#include <numeric>
#include <sstream>

#include "db/dbformat.h"
#include "shale/db/compaction/stacks.h"
#include "shale/table/sketch.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A script is words. `stack` starts a column, and `L3=20M` adds a run under
// those so far. Any other `name=number` is of the last run, the column or the
// family.
class StackScript {
 public:
  explicit StackScript(const std::string& text) {
    rules_ = {1, 6, 100 * kMiB, kMiB};
    std::istringstream words(text);
    for (std::string word; words >> word;) {
      Read(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
    }
    credits_.resize(stacks_.size());
    for (size_t i = 0; i < stacks_.size(); ++i) {
      now_.columns[i].credits = &credits_[i];
    }
  }

  std::string Landing() {
    const std::optional<int> level =
        Land(stacks_[0], arrival_, merging_ ? &*merging_ : nullptr, rules_,
             credits_.data());
    return level ? "L" + std::to_string(*level) : "waits";
  }

  std::string Merges() const {
    std::string text;
    for (const auto& [column, merge] : DecideMerges(stacks_, rules_, now_)) {
      text += (text.empty() ? "" : ", ") + std::to_string(column) + ": L" +
              std::to_string(merge.top) + "-L" + std::to_string(merge.into) +
              " for ";
      text += merge.cause == Cause::kBudget  ? "room"
              : merge.cause == Cause::kReads ? "reads"
                                             : "garbage";
    }
    return text;
  }

 private:
  void Read(const std::string& name, const std::string& value) {
    if (name == "stack") {
      stacks_.emplace_back();
      now_.columns.emplace_back();
    } else if (name[0] == 'L') {
      stacks_.back().push_back({name[1] - '0', Number(value)});
    } else if (name == "runs") {
      rules_.first_level = 7 - std::stoi(value);
    } else if (name == "merging") {
      merging_ = Merge{std::stoi(value), 6};
      now_.columns.back().busy = true;
    } else if (name == "for") {
      arrival_.cause = value == "reads" ? Cause::kReads : Cause::kGarbage;
    } else if (name == value) {
      now_.writing &= name == "earned";
      now_.may_spend |= name == "earned";
      now_.idle |= name == "idle";
    } else if (name == "dead" || name == "doubtful" || name == "tombstones") {
      Run& run = stacks_.back().back();
      (name == "dead"       ? run.dead
       : name == "doubtful" ? run.doubtful
                            : run.tombstones) = Number(value);
    } else {
      *std::map<std::string, uint64_t*>{
          {"drain", &arrival_.bytes},
          {"replacing", &arrival_.replacing},
          {"soon", &now_.columns.back().arriving},
          {"rent", &now_.columns.back().read_rent}}
           .at(name) = Number(value);
    }
  }

  StackRules rules_;
  std::vector<Stack> stacks_;
  std::vector<Credits> credits_;
  StackMoment now_;
  Arrival arrival_;
  std::optional<Merge> merging_;
};

std::string Landing(const std::string& script) {
  return StackScript(script).Landing();
}
std::string Merges(const std::string& script) {
  return StackScript(script).Merges();
}

TEST(StackPolicyTest, ADrainLandsOnTopAndRewritesNothing) {
  EXPECT_EQ(Landing("stack drain=10M"), "L6");
  EXPECT_EQ(Landing("stack L6=10M drain=10M"), "L5");
  EXPECT_EQ(Landing("stack L2=10M L6=1G drain=10M"), "L1");
}

TEST(StackPolicyTest, AFullStackMergesDownToTheRunThatOwesLeast) {
  EXPECT_EQ(Landing("stack runs=3 L4=10M L5=30M L6=90M drain=10M"), "L4");
  EXPECT_EQ(Landing("stack runs=3 L4=30M L5=20M L6=90M drain=10M"), "L5");
  EXPECT_EQ(Landing("stack runs=3 L4=10M L5=10M L6=10M drain=10M"), "L6");
  EXPECT_EQ(Landing("stack runs=3 L4=80M L5=70M L6=1G drain=10M"), "waits");
}

TEST(StackPolicyTest, ADrainTakesAlongWhatIsTinyOrMostlyDead) {
  EXPECT_EQ(Landing("stack L4=100K L5=200K L6=50M drain=10M"), "L5");
  EXPECT_EQ(Landing("stack L6=20M drain=20M replacing=5M"), "L5");
  EXPECT_EQ(Landing("stack L6=20M drain=20M replacing=15M"), "L6");
  EXPECT_EQ(Landing("stack L5=20M L6=20M drain=1M for=garbage"), "L6");
  EXPECT_EQ(Landing("stack L5=20M L6=1G drain=1M for=garbage"), "L4");
  EXPECT_EQ(Landing("stack L5=20M L6=1G drain=1M for=reads"), "L5");
}

TEST(StackPolicyTest, ALongMergeLeavesDrainsTheNewestRun) {
  const std::string full = "stack runs=4 L3=90M L4=300M L5=50M L6=1G ";
  EXPECT_EQ(Merges(full), "");
  EXPECT_EQ(Merges(full + "soon=10M"), "0: L4-L5 for room");
  EXPECT_EQ(Merges("stack runs=3 L4=60M L5=70M L6=50M soon=10M"),
            "0: L4-L6 for room");
  EXPECT_EQ(Merges(full + "soon=10M resting"), "");
  EXPECT_EQ(Landing(full + "merging=4 drain=10M"), "L3");
  EXPECT_EQ(Landing(full + "merging=3 drain=10M"), "waits");
  // The drain can do this one by itself, and a gap needs only a move.
  EXPECT_EQ(Merges("stack runs=3 L4=10M L5=10M L6=10M soon=10M"), "");
  EXPECT_EQ(Merges("stack runs=3 L4=90M L6=90M soon=20M"), "");
}

TEST(StackPolicyTest, ATreeWithTooManyRunsIsBroughtDownToTheLimit) {
  EXPECT_EQ(Landing("stack runs=2 L3=2M L4=5M L5=20M L6=1G drain=1M"), "L5");
}

TEST(StackPolicyTest, GarbageIsTheFamilysAndTheDeadestColumnGoesFirst) {
  const std::string some = "stack L5=10M L6=10M dead=4M ";
  const std::string more = "stack L5=10M L6=10M dead=6M ";
  EXPECT_EQ(Merges(some + more + "stack L6=20M resting"), "");
  EXPECT_EQ(Merges(some + more + "resting"), "1: L5-L6 for garbage");
  EXPECT_EQ(Merges(some + more + "merging=5 resting"), "");
  // While writes go on it waits for what drains earn, up to a point.
  EXPECT_EQ(Merges(some + more), "");
  EXPECT_EQ(Merges(some + more + "earned"), "1: L5-L6 for garbage");
  EXPECT_EQ(Merges("stack L5=10M L6=10M dead=9M"), "0: L5-L6 for garbage");
}

TEST(StackPolicyTest, GarbageIsMergedWhereItIs) {
  EXPECT_EQ(
      Merges("stack L3=10M L4=10M dead=10M L5=10M dead=10M L6=40M resting"),
      "0: L3-L5 for garbage");
  EXPECT_EQ(Merges("stack L5=10M tombstones=9M L6=20M resting"),
            "0: L5-L6 for garbage");
  EXPECT_EQ(Merges("stack L5=10M tombstones=9M resting"), "");
  EXPECT_EQ(Merges("stack L5=10M L6=10M doubtful=10M resting"), "");
  EXPECT_EQ(Merges("stack L5=10M L6=10M doubtful=10M idle"),
            "0: L5-L6 for garbage");
}

TEST(StackPolicyTest, ReadsMergeTheRunsThatTheyHavePaidFor) {
  const std::string stack = "stack L4=10M L5=10M L6=1G ";
  EXPECT_EQ(Merges(stack + "rent=30M"), "");
  EXPECT_EQ(Merges(stack + "rent=50M"), "0: L4-L5 for reads");
  EXPECT_EQ(Merges(stack + "rent=2G"), "0: L4-L6 for reads");
  EXPECT_EQ(Merges("stack L6=1M rent=2G"), "");
}

TEST(StackPolicyTest, DrainsEarnByWhatIsOwed) {
  EXPECT_EQ(MergesPerDrain(0.1, {}, kMiB), 0);
  EXPECT_LT(MergesPerDrain(0.5, {}, kMiB), MergesPerDrain(0.6, {}, kMiB));
  EXPECT_GT(MergesPerDrain(0.1, {{5, 6, Cause::kGarbage, 1}}, kMiB), 0);
  EXPECT_EQ(MergesPerDrain(0.1, {{5, 6, Cause::kBudget, 2 * kMiB}}, kMiB), 2);
}

// The drains' worth that each of `drains` equal ones writes, with new keys.
std::vector<uint64_t> Writes(int runs, int drains, double phase) {
  const StackRules rules{7 - runs, 6};
  Stack stack;
  Credits credits{{}, phase};
  std::vector<uint64_t> writes;
  for (int i = 0; i < drains; ++i) {
    Run run{Land(stack, {kMiB}, nullptr, rules, &credits).value_or(0), kMiB};
    for (; !stack.empty() && stack[0].level <= run.level;
         stack.erase(stack.begin())) {
      run.bytes += stack[0].bytes;
    }
    stack.insert(stack.begin(), run);
    EXPECT_GE(run.level, rules.first_level);
    writes.push_back(run.bytes / kMiB);
  }
  return writes;
}

// The best schedule, by Bentley and Saxe: with k runs, C(k + d, k) - 1 drains
// fit in so that none is written more than d times.
TEST(StackPolicyTest, WritesAreNearTheBestSchedules) {
  for (const auto& [runs, drains, times] :
       {std::tuple(6, 27, 2), {6, 461, 5}, {3, 83, 6}, {2, 90, 12}}) {
    const std::vector<uint64_t> writes = Writes(runs, drains, 0);
    EXPECT_LT(std::accumulate(writes.begin(), writes.end(), 0.0) / drains,
              1.2 * times)
        << runs << " runs";
  }
}

TEST(StackPolicyTest, PhasesKeepLikeColumnsFromTheirLargeMergesTogether) {
  const auto peak = [](bool phases) {
    std::vector<uint64_t> sweeps(100);
    for (int column = 0; column < 32; ++column) {
      const std::vector<uint64_t> writes =
          Writes(6, 100, phases ? column / 32.0 : 0);
      std::transform(writes.begin(), writes.end(), sweeps.begin(),
                     sweeps.begin(), std::plus());
    }
    return *std::max_element(sweeps.begin(), sweeps.end());
  };
  EXPECT_LT(2 * peak(true), peak(false));
}

Sketch SketchOf(uint64_t first, uint64_t count, uint64_t step) {
  const std::unique_ptr<InternalTblPropColl> collector(
      NewSketchCollectors(0)->CreateInternalTblPropColl(0, 1, 7));
  for (uint64_t i = 0; i < count; ++i) {
    EXPECT_OK(collector->InternalAdd(
        InternalKey(Key(first + i * step), 1, kTypeValue).Encode(), "value",
        0));
  }
  TableProperties table;
  EXPECT_OK(collector->Finish(&table.user_collected_properties));
  EXPECT_LE(table.user_collected_properties[kSketchProperty].size(), 2064U);
  Sketch sketch;
  EXPECT_OK(sketch.Read(table));
  return sketch;
}

TEST(SketchTest, TellsOverwritesFromNewKeys) {
  const Sketch even = SketchOf(0, 50'000, 2);
  const Sketch odd = SketchOf(1, 50'000, 2);
  const Sketch fourths = SketchOf(0, 25'000, 4);
  const Sketch other_fourths = SketchOf(2, 25'000, 4);
  EXPECT_LT(even.PartIn({&odd}), 0.02);
  EXPECT_NEAR(even.PartIn({&fourths, &odd}), 0.5, 0.15);
  EXPECT_EQ(even.PartIn({&fourths, &other_fourths}), 1);
  EXPECT_EQ(fourths.PartIn({&even}), 1);
  const Sketch two = SketchOf(0, 2, 1);
  EXPECT_EQ(SketchOf(0, 8, 1).PartIn({&two}), 0.25);
}

TEST(SketchTest, ANewerOrShortOneIsRefused) {
  TableProperties table;
  EXPECT_TRUE(Sketch().Read(table).IsNotFound());
  table.user_collected_properties[kSketchProperty] =
      std::string("\1\0\0\0\1", 5);
  EXPECT_TRUE(Sketch().Read(table).IsCorruption());
  table.user_collected_properties[kSketchProperty][0] = 99;
  EXPECT_TRUE(FailsWith(Sketch().Read(table), {"version 99", "newer Shale"}));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
