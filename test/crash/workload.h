// Plays a script on a machine, and notes at each moment what has been promised.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "shale/test/crash/machine.h"
#include "shale/test/crash/recorder.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

struct Promise {
  struct Writes {
    std::set<size_t> kept;  // These batches outlive any crash.
    size_t begun = 0;       // Those from here on were never written.
  };

  Writes db;
  std::optional<Writes> checkpoint;
  std::string places;     // What the next open is to be given.
  std::string moving_to;  // The places of a move that is under way.
  bool mirrored = false;  // Whether every table has been on both servers.
  bool draining = false;
  bool drained = false;
  bool destroying = false;  // From then on, no batch is promised.
  bool appending = false;   // Whether a WAL may be in the middle of a write.
  bool torn = false;        // Whether one was at an earlier crash.
};

// All that happened in one play.
struct Recording {
  const Promise& PromiseAt(size_t position) const {
    return std::prev(promises.upper_bound(position))->second;
  }

  Trace trace;
  std::vector<Call> calls;
  std::optional<size_t> fault;  // Where it struck.
  Batches batches;
  std::map<size_t, Promise> promises = {{0, {}}};  // By position in the trace.
  enum { kNoError, kRetried, kResumed, kReopened } recovery = kNoError;
};

// Goes on from the batches and the promise that `recording` has. If a step
// fails after a fault, it does what a user would, and the step must then work.
// It ends a few steps after a fault, with the machine stopped.
Status Play(const std::string& script, uint64_t seed, Machine* machine,
            Recorder* recorder, Recording* recording);

}  // namespace ROCKSDB_NAMESPACE::shale::crash
