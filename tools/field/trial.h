// One run of one program: its DBs, and what they cost.
//
// A program runs on the calling thread. It throws if a call fails or an answer
// is wrong.

#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "rocksdb/options.h"

namespace ROCKSDB_NAMESPACE::field {

constexpr uint64_t kKiB = 1 << 10;
constexpr uint64_t kMiB = 1 << 20;

class Store;
struct Layout;

struct Setup {
  std::string dir;  // The DBs are made below it.
  // The trial's own directory on the fast device, or empty. It is measured;
  // Shale's settings or `wal_on_nvm` put files there.
  std::string nvm_dir;
  bool wal_on_nvm = false;
  // Multiplies the operations, the data and the memtables alike.
  double scale = 1;
  // Background work ends before the next operation starts, so that counts do
  // not depend on the machine's load.
  bool lockstep = false;
  // What the programs' options start from.
  Options options = {};
};

// By name. docs/benchmarks.md defines them.
using Figures = std::map<std::string, double>;

void Check(const Status& status);

class Trial {
 public:
  explicit Trial(Setup setup);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  // Runs `program` and waits for compaction. Its DBs stay open.
  void Run(const std::function<void(Trial&)>& program);
  void Idle(double seconds);
  // Compares all that the DBs hold with what was written. It adds to no cost.
  void Verify();

  // Of all tiers together, now.
  uint64_t Space() const;
  const Figures& figures() const { return figures_; }
  // A hash of every answer, which no engine may change.
  uint64_t answers() const { return answers_; }
  // `shale.stats`, summed over the DBs. Stock has none.
  Figures ShaleStats() const;

  // The rest is for programs.

  const Setup& setup() const { return setup_; }
  uint64_t Scaled(uint64_t count) const;
  uint64_t Random(uint64_t below) { return random_() % below; }

  // The setup's, with memtables, SSTs and levels in their usual
  // proportions. `memtable` is at scale 1.
  Options NewOptions(uint64_t memtable = 64 * kMiB) const;
  Store& Open(const Options& options, const Layout& layout);

  // Calls `read`, and counts it among the reads.
  template <typename Function>
  void Read(const Function& read) {
    const Clock::time_point start = Clock::now();
    read();
    read_time_ += Clock::now() - start;
    ++reads_;
  }
  void Answer(const Slice& answer);

  // A figure of the program's own.
  double& Figure(const std::string& name) { return figures_[name]; }
  void Peak(const std::string& name, double value);

  // Samples the peaks, if new tables may have raised that of the files by 3%.
  void SampleNewTables();

 private:
  using Clock = std::chrono::steady_clock;
  class TableCounter;

  void Sample();

  const Setup setup_;
  const std::shared_ptr<TableCounter> tables_;
  std::vector<std::unique_ptr<Store>> stores_;
  std::mt19937_64 random_{1};
  Figures figures_;
  uint64_t answers_ = 0;
  uint64_t reads_ = 0;
  Clock::duration read_time_{};

  // Written by one thread at a time: the sampler while it runs, which it does
  // not in lockstep.
  uint64_t sampled_tables_ = 0;
  uint64_t peak_files_ = 0;
  uint64_t peak_mappings_ = 0;
  uint64_t peak_nvm_bytes_ = 0;
  double sampling_cpu_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::field
