#include "shale/test/crash/workload.h"

#include "shale/base/posix.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

constexpr int kStepsAfterFault = 3;

class Player {
 public:
  Player(uint64_t seed, Machine* machine, Recorder* recorder,
         Recording* recording)
      : random_(seed),
        machine_(*machine),
        recorder_(*recorder),
        recording_(*recording),
        promise_(recording->PromiseAt(0)),
        acknowledged_(promise_.db.kept) {}

  Status Step(const std::string& step) {
    Status s = Try(step);
    if (s.ok() || IsViolation(s) || !recorder_.struck() ||
        recording_.recovery > Recording::kRetried) {
      return s;
    }
    // A server does not look again at a namespace that it could not load.
    if (s.IsCorruption() && db() == nullptr) {
      machine_.Stop();
    }
    s = Recover();
    return s.ok() ? Try(step) : s;
  }

 private:
  DB* db() const { return machine_.db(); }

  void Note() { recording_.promises[recorder_.position()] = promise_; }

  Status KeepAllIf(Status s) {
    if (s.ok()) {
      promise_.db.kept = acknowledged_;
      Note();
    }
    return s;
  }

  Status Try(const std::string& step) {
    if (StartsWith(step, "open:")) {
      return Open(step.substr(step.find(':') + 1));
    }
    if (StartsWith(step, "move:")) {
      return Move(step.substr(step.find(':') + 1));
    }
    if (step == "write") {
      Status s;
      for (uint64_t left = 3 + random_() % 2; s.ok() && left > 0; --left) {
        s = Write(random_() % 3000, left == 2);
      }
      return s;
    }
    if (step == "tiny" || step == "fill") {
      const bool tiny = step == "tiny";
      recording_.batches.AddSpread(tiny ? 10 : 1000, tiny ? 2 : 48);
      return WriteLast(false);
    }
    if (step == "stripe") {
      recording_.batches.AddSpread(2500, 3, ++stripes_);
      const Status s = WriteLast(false);
      return s.ok() ? Flush(/*compact=*/true) : s;
    }
    if (step == "big") {
      return Write(110'000, true);
    }
    if (step == "sync") {
      return KeepAllIf(db()->SyncWAL());
    }
    if (step == "flush" || step == "compact") {
      return Flush(step == "compact");
    }
    if (step == "read") {
      return recording_.batches.Verify(db(), machine_.families(), acknowledged_,
                                       promise_.db.begun);
    }
    if (step == "checkpoint") {
      return MakeCheckpoint();
    }
    if (step == "drain") {
      promise_.draining = true;
      Note();
      Status s = machine_.Drain();
      if (s.ok()) {
        promise_.draining = false;
        promise_.drained = true;
        promise_.places.clear();
        Note();
      }
      return s;
    }
    if (step == "destroy") {
      const Status s = machine_.Close();
      promise_.destroying = true;
      Note();
      return s.ok() ? machine_.Destroy() : s;
    }
    return step == "collect" ? machine_.Collect() : Violation("no such step");
  }

  Status Move(const std::string& places) {
    promise_.moving_to = places;
    Note();
    Status s = machine_.Move(places);
    if (s.ok()) {
      promise_.places = std::exchange(promise_.moving_to, "");
      Note();
    }
    return s;
  }

  Status Open(const std::string& places) {
    promise_.places = places;
    promise_.moving_to.clear();
    promise_.mirrored = places.find("mirror") != std::string::npos &&
                        (promise_.mirrored || promise_.db.begun == 0);
    promise_.draining = false;
    promise_.drained = promise_.drained && places.empty();
    promise_.appending = true;
    Note();
    Status s = machine_.Open(places);
    promise_.appending = false;
    Note();
    return s.ok() && !db()->GetDBOptions().avoid_flush_during_recovery
               ? KeepAllIf(s)
               : s;
  }

  Status Write(size_t value_size, bool sync) {
    recording_.batches.Add(value_size, &random_);
    return WriteLast(sync);
  }

  Status WriteLast(bool sync) {
    const size_t number = promise_.db.begun++;
    promise_.appending = true;
    Note();
    WriteBatch batch;
    WriteOptions options;
    options.sync = sync;
    Status s = recording_.batches.Encode(number, machine_.families(), &batch);
    if (s.ok()) {
      s = db()->Write(options, &batch);
    }
    promise_.appending = false;
    Note();
    if (s.ok()) {
      acknowledged_.insert(number);
    }
    if (sync) {
      s = KeepAllIf(s);
    }
    if (machine_.jobs().MayRun() && random_() % 2 == 0) {
      machine_.jobs().RunOne();
    }
    return s;
  }

  Status Flush(bool compact) {
    machine_.marks_cells = compact;
    Status s = KeepAllIf(db()->Flush(FlushOptions(), machine_.families()));
    machine_.marks_cells = false;
    machine_.jobs().RunAll();
    return s;
  }

  Status MakeCheckpoint() {
    promise_.checkpoint.reset();
    Note();
    Status s = machine_.ReplaceCheckpoint();
    // RocksDB leaves the checkpoint's own name to its user.
    if (s.ok()) {
      s = Env::Default()->GetFileSystem()->NewDirectory(
          machine_.root(), IOOptions(), &root_, nullptr);
    }
    if (s.ok()) {
      s = root_->Fsync(IOOptions(), nullptr);
    }
    if (s.ok()) {
      promise_.checkpoint = promise_.db;
      Note();
    }
    return s;
  }

  // RocksDB's own rules make some errors fatal, such as any but NoSpace from a
  // local file. Those take a new open.
  Status Recover() {
    recording_.recovery = Recording::kRetried;
    if (db() == nullptr) {
      return Status::OK();
    }
    recording_.recovery = Recording::kResumed;
    Status s = db()->Resume();
    if (s.severity() < Status::kFatalError) {
      return s;
    }
    recording_.recovery = Recording::kReopened;
    machine_.Close().PermitUncheckedError();
    return Open(std::string(promise_.places));
  }

  std::mt19937_64 random_;
  uint64_t stripes_ = 0;
  Machine& machine_;
  Recorder& recorder_;
  Recording& recording_;
  Promise promise_;
  std::set<size_t> acknowledged_;
  std::unique_ptr<FSDirectory> root_;
};

}  // namespace

Status Play(const std::string& script, uint64_t seed, Machine* machine,
            Recorder* recorder, Recording* recording) {
  Player player(seed, machine, recorder, recording);
  Status s;
  int steps_left = kStepsAfterFault;
  for (const std::string& step : StringSplit(script, ' ')) {
    s = player.Step(step);
    if (!s.ok()) {
      s = Violation("the step '" + step + "' failed: " + s.ToString());
    }
    if (!s.ok() || (recorder->struck() && steps_left-- == 0)) {
      break;
    }
  }
  machine->Stop();
  recorder->Stop();
  recording->trace = recorder->trace();
  recording->calls = recorder->calls();
  recording->fault = recorder->struck();
  if (s.ok() && recorder->disk().After({Cut::kKeepAll, 0, {}}) !=
                    ReadImage(machine->root())) {
    return Violation("the recorder has missed a change");
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
