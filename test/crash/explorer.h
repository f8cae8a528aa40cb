// Plays a scenario, then judges what crashes and errors would have made of it.
// The same scenario and seed give the same states, but for ids and times.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "shale/test/crash/workload.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

// One sync or fence in Shale's source.
struct Barrier {
  static std::optional<Barrier> Of(const Event& event);

  bool operator==(const Barrier& other) const {
    return address == other.address && fence == other.fence;
  }
  bool operator<(const Barrier& other) const {
    return std::pair(address, fence) < std::pair(other.address, other.fence);
  }

  uintptr_t address = 0;
  bool fence = false;
};

class Explorer {
 public:
  struct Tally {
    size_t cuts = 0;  // The syncs and fences in the play.
    size_t states = 0;
    size_t in_recovery = 0;  // Those of them that a second crash made.
    std::vector<std::string> bad;
  };

  Explorer(const Scenario& scenario, uint64_t seed);

  // Plays the scenario, and checks its counters. The others need this first.
  Status Record();

  // Judges about `share` of five states at each cut, and cuts some of their
  // recoveries too. No state is judged twice.
  void CutPower(double share);

  // Cuts each moment of the recoveries from the scenario's kills.
  void CutAfterKills();

  // With a name for each.
  std::map<Barrier, std::string> Barriers() const;

  // The first loss that the play would have met without `barrier`. Empty if
  // there is none in up to `limit` states that differ for the lack of it.
  std::string Omit(const Barrier& barrier, size_t limit);

  const std::vector<Call>& calls() const {
    return plays_.front().recording.calls;
  }

  // Plays again with `fault`, and judges power cuts after it.
  Recording Fail(const Fault& fault);

  const Tally& tally() const { return tally_; }

 private:
  struct Run {
    std::string name;
    Disk start;
    Recording recording;
  };

  Disk NewDisk();
  void Examine(const Disk& disk, const Cut& cut, const Run& run,
               size_t position);
  std::optional<Run> Recover(const Disk& disk, const Cut& cut, size_t position);
  void CutSome(const Run& run, size_t from, size_t count, Cut::Kind kind);
  void Omit(const Barrier& barrier, const Run& run, size_t limit);

  const Scenario& scenario_;
  const uint64_t seed_;
  std::mt19937_64 random_;
  Machine machine_;
  std::vector<Run> plays_;  // The first, then the recoveries from its kills.
  std::set<std::pair<uint64_t, size_t>> seen_;
  Tally tally_;
};

// What is being judged, for the message of an assertion that fails inside it.
const char* CurrentState();

}  // namespace ROCKSDB_NAMESPACE::shale::crash
