#include "shale/test/crash/explorer.h"

#include <linux/magic.h>

#include <algorithm>

#include "shale/test/crash/judge.h"
#include "util/hash.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

constexpr std::array<Cut::Kind, 5> kCuts = {
    Cut::kLoseAll, Cut::kKeepAll, Cut::kRandom, Cut::kRandom, Cut::kRandom};

std::string current_state;

bool OnlyPassesItOn(const std::string& function) {
  return function == "SyncFile" || function == "SyncDirectory" ||
         StartsWith(function, "WritableMapping::");
}

bool IsCut(const Trace& trace, size_t position) {
  return position == trace.size() || trace[position].persists();
}

std::string Name(const Cut& cut, const Trace& trace, size_t position) {
  constexpr std::array<const char*, 6> kNames = {
      "all lost",     "a kill",       "some lost",
      "its own lost", "its own torn", "its own torn and the rest lost"};
  return std::string(kNames[cut.kind]) + " at " + std::to_string(position) +
         (position == trace.size() ? " (the end)"
          : trace[position].site.empty()
              ? " (RocksDB's sync)"
              : " (" + Describe(trace[position].site) + ")");
}

}  // namespace

const char* CurrentState() { return current_state.c_str(); }

std::optional<Barrier> Barrier::Of(const Event& event) {
  for (const uintptr_t address : event.site) {
    if (!OnlyPassesItOn(FunctionAt(address))) {
      return Barrier{address, event.kind == Event::kFence};
    }
  }
  return std::nullopt;
}

Explorer::Explorer(const Scenario& scenario, uint64_t seed)
    : scenario_(scenario),
      seed_(Hash64(scenario.name.data(), scenario.name.size(), seed)),
      random_(seed_),
      machine_(scenario) {
  plays_.push_back(
      {scenario.name + ", seed " + std::to_string(seed), NewDisk(), {}});
}

Disk Explorer::NewDisk() {
  return {machine_.root(), scenario_.file_system == BTRFS_SUPER_MAGIC};
}

Status Explorer::Record() {
  current_state = plays_[0].name;
  Disk disk = plays_[0].start;
  Recorder recorder(disk);
  recorder.ListCalls();
  Status s =
      Play(scenario_.script, seed_, &machine_, &recorder, &plays_[0].recording);
  for (const std::string& counter : scenario_.counters) {
    if (s.ok() && (machine_.stats().count(counter) == 0 ||
                   machine_.stats().at(counter) == 0)) {
      s = Violation(counter + " stayed at 0");
    }
  }
  std::set<std::string> kills(scenario_.kills.begin(), scenario_.kills.end());
  const Trace& trace = recorder.trace();
  for (size_t position = 0; s.ok() && position < trace.size(); ++position) {
    const auto barrier = Barrier::Of(trace[position]);
    if (barrier && kills.erase(FunctionAt(barrier->address)) > 0) {
      if (auto run = Recover(disk, {Cut::kKeepAll, 0, {}}, position)) {
        plays_.push_back(std::move(*run));
      }
    }
    tally_.cuts += trace[position].persists() ? 1 : 0;
    disk.Apply(trace[position]);
  }
#ifndef NDEBUG  // Otherwise it may have been inlined.
  if (s.ok() && !kills.empty()) {
    return Violation(*kills.begin() + " made no sync");
  }
#endif
  return s;
}

void Explorer::Examine(const Disk& disk, const Cut& cut, const Run& run,
                       size_t position) {
  const Image image = disk.After(cut);
  const Recording& recording = run.recording;
  Promise promise = recording.PromiseAt(position);
  // A server that fails a call is left out for a while.
  promise.mirrored = promise.mirrored && !recording.fault;
  if (!seen_.emplace(Fingerprint(image), promise.db.kept.size()).second) {
    return;
  }
  current_state = run.name + ", " + Name(cut, recording.trace, position);
  ++tally_.states;
  tally_.in_recovery += &run == plays_.data() ? 0 : 1;
  const Status s = Judge(image, recording.batches, promise, &machine_);
  if (!s.ok()) {
    tally_.bad.push_back(current_state + ": " +
                         (IsViolation(s) ? s.getState() : s.ToString()));
  }
}

void Explorer::CutPower(double share) {
  std::bernoulli_distribution chosen(share);
  const Run& run = plays_[0];
  const Trace& trace = run.recording.trace;
  Disk disk = run.start;
  for (size_t position = 0; position <= trace.size(); ++position) {
    for (const Cut::Kind kind : kCuts) {
      if (!IsCut(trace, position) || !chosen(random_)) {
        continue;
      }
      const Cut cut = {kind, random_(), {}};
      const size_t bad = tally_.bad.size();
      Examine(disk, cut, run, position);
      // After a kill, what the last process left unsynced is still at stake.
      if (bad == tally_.bad.size() &&
          random_() % (kind == Cut::kKeepAll ? 2 : 16) == 0) {
        if (const auto second = Recover(disk, cut, position)) {
          CutSome(*second, 0, 2, Cut::kRandom);
        }
      }
    }
    if (position < trace.size()) {
      disk.Apply(trace[position]);
    }
  }
}

void Explorer::CutAfterKills() {
  for (size_t i = 1; i < plays_.size(); ++i) {
    for (const Cut::Kind kind : {Cut::kLoseAll, Cut::kRandom}) {
      CutSome(plays_[i], 0, plays_[i].recording.trace.size(), kind);
    }
  }
}

std::optional<Explorer::Run> Explorer::Recover(const Disk& disk, const Cut& cut,
                                               size_t position) {
  const Recording& first = plays_[0].recording;
  current_state = plays_[0].name + ", " + Name(cut, first.trace, position);
  machine_.Reset(disk.After(cut));
  Run run = {current_state, cut.kind == Cut::kKeepAll ? disk : NewDisk(), {}};
  run.start.Outlive(machine_.root());
  const Promise& promise = first.PromiseAt(position);
  run.recording.promises[0] = promise;
  run.recording.promises[0].torn = promise.appending;
  run.recording.batches = first.batches;
  run.recording.batches.KeepFirst(promise.db.begun);
  const std::string script =
      promise.destroying           ? "destroy collect"
      : !promise.moving_to.empty() ? "move:" + promise.moving_to +
                                         " open:" + promise.moving_to + " write"
      : promise.draining ? "drain collect open: write"
                         : "open:" + promise.places + " write";
  Recorder recorder(run.start);
  const Status s =
      Play(script, random_(), &machine_, &recorder, &run.recording);
  if (!s.ok()) {
    tally_.bad.push_back(run.name + ": " + s.getState());
    return std::nullopt;
  }
  return run;
}

// At `count` random cuts from `from` on, and at the end.
void Explorer::CutSome(const Run& run, size_t from, size_t count,
                       Cut::Kind kind) {
  const Trace& trace = run.recording.trace;
  std::vector<size_t> cuts;
  for (size_t position = from; position < trace.size(); ++position) {
    if (IsCut(trace, position)) {
      cuts.push_back(position);
    }
  }
  std::vector<size_t> chosen;
  std::sample(cuts.begin(), cuts.end(), std::back_inserter(chosen), count,
              random_);
  chosen.push_back(trace.size());
  Disk disk = run.start;
  size_t applied = 0;
  for (const size_t position : chosen) {
    while (applied < position) {
      disk.Apply(trace[applied++]);
    }
    const bool last = position == trace.size();
    Examine(disk, {last ? Cut::kLoseAll : kind, random_(), {}}, run, position);
  }
}

std::map<Barrier, std::string> Explorer::Barriers() const {
  std::map<Barrier, std::string> barriers;
  for (const Run& run : plays_) {
    Disk disk = run.start;
    for (const Event& event : run.recording.trace) {
      disk.Apply(event);
      if (const auto barrier = Barrier::Of(event)) {
        const std::string what =
            barrier->fence ? "fence" : "sync of " + disk.NameOf(event.inode);
        barriers.emplace(*barrier, FunctionAt(barrier->address) + ": " + what);
      }
    }
  }
  return barriers;
}

std::string Explorer::Omit(const Barrier& barrier, size_t limit) {
  for (const Run& run : plays_) {
    Omit(barrier, run, limit);
    if (!tally_.bad.empty()) {
      return std::exchange(tally_.bad, {}).front();
    }
  }
  return "";
}

void Explorer::Omit(const Barrier& barrier, const Run& run, size_t limit) {
  Disk with = run.start;
  Disk without = run.start;
  Cut cut = {Cut::kLoseVictims, 0, {}};
  const Trace& trace = run.recording.trace;
  const size_t end = tally_.states + limit;
  for (size_t position = 0;; ++position) {
    if (IsCut(trace, position) && !cut.victims.empty()) {
      const auto examine = [&](Cut::Kind kind) {
        Examine(without, {kind, random_(), cut.victims}, run, position);
      };
      if (without.After(cut) != with.After(cut)) {
        examine(Cut::kLoseVictims);
        examine(Cut::kTearVictims);
      } else if (without.After({}) != with.After({})) {
        // Only the loss of a directory's removal brings the victims back.
        for (int i = 0; i < 8; ++i) {
          examine(Cut::kTearVictimsLoseRest);
        }
      }
    }
    if (position == trace.size() || !tally_.bad.empty() ||
        tally_.states >= end) {
      return;
    }
    const Event& event = trace[position];
    if (Barrier::Of(event) == barrier) {
      cut.victims.merge(without.Covered(event));
    } else {
      without.Apply(event);
    }
    with.Apply(event);
  }
}

Recording Explorer::Fail(const Fault& fault) {
  current_state = plays_[0].name + ", " + errnoStr(fault.error) + " from " +
                  fault.call.function + " " +
                  std::to_string(fault.call.occurrence) + " in " +
                  Describe(fault.call.site);
  // A WAL may spill, and one with ordinary writes may be torn.
  machine_.options().wal_recovery_mode = WALRecoveryMode::kPointInTimeRecovery;
  machine_.Reset(machine_.first_image());
  Run run = {current_state, NewDisk(), {}};
  Recorder recorder(run.start);
  recorder.Inject(fault);
  const Status s =
      Play(scenario_.script, seed_, &machine_, &recorder, &run.recording);
  if (!s.ok()) {
    tally_.bad.push_back(run.name + ": " + s.getState());
  } else if (run.recording.fault) {
    CutSome(run, *run.recording.fault, 1, Cut::kRandom);
  }
  return std::move(run.recording);
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
