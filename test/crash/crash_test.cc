// Power cuts and failing calls. By default each test takes a sample.
//
//   SHALE_SOAK=1            all of it
//   SHALE_TEST_SEED=7       other batches, and other states
//   SHALE_CRASH_SCENARIO=   one scenario, by name

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "shale/test/crash/explorer.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

constexpr size_t kSoakStates = 10'000;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

std::vector<int> ErrorsOf(const std::string& function) {
  if (function == "sendmsg" || function == "recv") {
    return {ECONNRESET};
  }
  for (const char* takes_space :
       {"open", "mkdir", "symlink", "rename", "pwrite", "posix_fallocate",
        "fsync", "fdatasync", "msync", "madvise"}) {
    if (function == takes_space) {
      return {EIO, ENOSPC};
    }
  }
  return {EIO};
}

// Where failing calls have found bugs.
bool IsInEverySample(const Call& call) {
  const std::string text = call.function + " " + Describe(call.site);
  for (const char* part :
       {"IfLinked", "WriteAt < SpillingFile::Append",
        "Persist < CellFile::Sync", "LinkSyncingFile::Sync < WalWriter",
        "SpillingFile::FinishSpill", "lstat remote::MakeDirectories",
        "SyncDirectory < NvmNamespace::Remove",
        "SyncDirectory < ReplaceFile < remote::WriteMeta",
        "SyncDirectory < HeldNamespaces::Drain"}) {
    if (text.find(part) != std::string::npos) {
      return true;
    }
  }
  return false;
}

class CrashTest : public testing::Test {
 protected:
  CrashTest() {
    unsetenv("SHALE_OPTIONS");  // NOLINT(concurrency-mt-unsafe)
    setvbuf(stdout, nullptr, _IOLBF, 0);
    signal(SIGABRT, [](int) {
      static_cast<void>(
          !write(STDERR_FILENO, CurrentState(), strlen(CurrentState())));
    });
  }

  // Gives each scenario's explorer to `explore`, and fails for each bad state.
  void ForEachScenario(
      const std::function<void(const Scenario&, Explorer&)>& explore) {
    for (const Scenario& scenario : Scenarios()) {
      if (!only_.empty() && only_ != scenario.name) {
        continue;
      }
      Explorer explorer(scenario, seed_);
      const Status recorded = explorer.Record();
      EXPECT_OK(recorded) << scenario.name;
      if (recorded.ok()) {
        explore(scenario, explorer);
      }
      for (const std::string& bad : explorer.tally().bad) {
        ADD_FAILURE() << bad;
      }
      states_ += explorer.tally().states;
    }
  }

  const bool soak_ = !Variable("SHALE_SOAK").empty();
  const std::string only_ = Variable("SHALE_CRASH_SCENARIO");
  uint64_t seed_ = std::stoull("0" + Variable("SHALE_TEST_SEED"));
  size_t states_ = 0;
};

TEST_F(CrashTest, NoPowerCutBreaksAPromise) {
  do {
    ForEachScenario([&](const Scenario& scenario, Explorer& explorer) {
      explorer.CutPower(soak_ ? 1 : 0.1);
      explorer.CutAfterKills();
      const Explorer::Tally& tally = explorer.tally();
      printf(
          "%-12s seed %zu: %4zu cuts, %5zu states, %4zu in recovery, %zu bad\n",
          scenario.name.c_str(), size_t{seed_}, tally.cuts, tally.states,
          tally.in_recovery, tally.bad.size());
      EXPECT_GT(tally.states, 10U);
    });
    ++seed_;
  } while (soak_ && only_.empty() && states_ < kSoakStates && !HasFailure());
  printf("%zu states in all\n", states_);
}

// The sample above seldom cuts a recovery that has just written a row.
TEST_F(CrashTest, RowThatRecoveryWritesToTheDiskSurvivesASecondCut) {
  const auto& all = Scenarios();
  const auto scenario = std::find_if(all.begin(), all.end(), [](const auto& s) {
    return s.name == "l0_on_disk";
  });
  ASSERT_NE(scenario, all.end());
  Explorer explorer(*scenario, seed_);
  ASSERT_OK(explorer.Record());
  explorer.CutPower(1);
  EXPECT_GT(explorer.tally().in_recovery, 50U);
  for (const std::string& bad : explorer.tally().bad) {
    ADD_FAILURE() << bad;
  }
}

TEST_F(CrashTest, EachSyncAndFenceIsMissedWhenItIsRemoved) {
#ifdef NDEBUG
  GTEST_SKIP() << "inlining makes many call sites of one";
#endif
  std::map<Barrier, std::string> names;
  std::map<Barrier, std::string> losses;
  ForEachScenario([&](const Scenario&, Explorer& explorer) {
    for (const auto& [barrier, name] : explorer.Barriers()) {
      names.emplace(barrier, name);
      if (losses[barrier].empty()) {
        losses[barrier] = explorer.Omit(barrier, 300);
      }
    }
  });
  for (const auto& [barrier, name] : names) {
    printf("%s\n    %s\n", name.c_str(), losses[barrier].c_str());
    EXPECT_TRUE(!only_.empty() || !losses[barrier].empty()) << name;
  }
  printf("%zu syncs and fences, %zu states\n", names.size(), states_);
  EXPECT_GT(names.size(), only_.empty() ? 25U : 0U);
}

TEST_F(CrashTest, EachCallMayFail) {
  std::mt19937_64 random(seed_);
  std::set<CallSite> sites;
  std::array<size_t, 4> outcomes{};
  ForEachScenario([&](const Scenario&, Explorer& explorer) {
    for (const Call& last : explorer.calls()) {
      if (!sites.insert(last.site).second) {
        continue;
      }
      for (const int error : ErrorsOf(last.function)) {
        Fault fault = {last, error};
        fault.call.occurrence = random() % (last.occurrence + 1);
        if (random() % 6 == 0 || soak_ || IsInEverySample(last)) {
          const Recording recording = explorer.Fail(fault);
          outcomes[recording.recovery] += recording.fault ? 1 : 0;
        }
      }
    }
  });
  printf(
      "%zu call sites, %zu states. Faults: %zu absorbed, %zu reported and "
      "retried, %zu with Resume, %zu with a new open\n",
      sites.size(), states_, outcomes[Recording::kNoError],
      outcomes[Recording::kRetried], outcomes[Recording::kResumed],
      outcomes[Recording::kReopened]);
  for (const size_t count : outcomes) {
    EXPECT_TRUE(!only_.empty() || count > 0);
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::crash
