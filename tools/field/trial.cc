#include "shale/tools/field/trial.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <ctime>
#include <future>
#include <stdexcept>
#include <thread>

#include "rocksdb/listener.h"
#include "rocksdb/perf_context.h"
#include "shale/tools/field/footprint.h"
#include "shale/tools/field/store.h"

namespace ROCKSDB_NAMESPACE::field {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kSamplePeriod{0.1};

double CpuSeconds(clockid_t clock = CLOCK_PROCESS_CPUTIME_ID) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) +
         static_cast<double>(time.tv_nsec) / 1e9;
}

}  // namespace

class Trial::TableCounter : public EventListener {
 public:
  void OnTableFileCreated(const TableFileCreationInfo& info) override {
    const bool compacted = info.reason == TableFileCreationReason::kCompaction;
    (compacted ? compaction_bytes : flush_bytes) += info.file_size;
    ++created;
  }

  void OnBlobFileCreated(const BlobFileCreationInfo& info) override {
    const bool compacted = info.reason == BlobFileCreationReason::kCompaction;
    (compacted ? compaction_bytes : flush_bytes) += info.total_blob_bytes;
  }

  uint64_t bytes() const { return flush_bytes + compaction_bytes; }

  std::atomic<uint64_t> created{0};
  std::atomic<uint64_t> flush_bytes{0};
  std::atomic<uint64_t> compaction_bytes{0};
};

void Check(const Status& status) {
  if (!status.ok()) {
    throw std::runtime_error(status.ToString());
  }
}

Trial::Trial(Setup setup)
    : setup_(std::move(setup)), tables_(std::make_shared<TableCounter>()) {}

Trial::~Trial() = default;

void Trial::Run(const std::function<void(Trial&)>& program) {
  SetPerfLevel(PerfLevel::kEnableCount);
  PerfContext& perf = *get_perf_context();
  perf.Reset();
  const Clock::time_point start = Clock::now();
  const double cpu_before = CpuSeconds();
  {
    std::future<void> sampler;
    std::promise<void> running;  // Ends the sampler as it goes out of scope.
    if (!setup_.lockstep) {
      sampler = std::async(std::launch::async, [&, end = running.get_future()] {
        while (end.wait_for(kSamplePeriod) == std::future_status::timeout) {
          Sample();
        }
      });
    }
    program(*this);
    for (const auto& store : stores_) {
      store->Settle();
    }
  }
  figures_["wall_seconds"] = Seconds(Clock::now() - start).count();
  figures_["cpu_seconds"] = CpuSeconds() - cpu_before - sampling_cpu_;
  figures_["read_seconds"] = Seconds(read_time_).count();
  Sample();
  const std::map<std::string, uint64_t> counts = {
      {"reads", reads_},
      {"entries_skipped", perf.internal_key_skipped_count},
      {"tombstones_skipped", perf.internal_delete_skipped_count},
      {"merge_operands",
       perf.internal_merge_count + perf.internal_merge_point_lookup_count},
      {"filter_passes", perf.bloom_sst_hit_count},
      {"filter_rejections", perf.bloom_sst_miss_count},
      {"files", TableFiles(setup_.dir)},
      {"peak_files", peak_files_},
      {"peak_mappings", peak_mappings_},
      {"peak_nvm_bytes", peak_nvm_bytes_},
      {"flush_bytes", tables_->flush_bytes},
      {"compaction_bytes", tables_->compaction_bytes},
      {"space", Space()},
  };
  figures_.insert(counts.begin(), counts.end());
}

void Trial::Idle(double seconds) {
  const double cpu_before = CpuSeconds();
  const uint64_t bytes_before = tables_->bytes();
  std::this_thread::sleep_for(Seconds(seconds));
  figures_["idle_cpu_seconds"] = CpuSeconds() - cpu_before;
  const std::map<std::string, uint64_t> counts = {
      {"idle_written_bytes", tables_->bytes() - bytes_before},
      {"idle_files", TableFiles(setup_.dir)},
      {"idle_space", Space()},
  };
  figures_.insert(counts.begin(), counts.end());
}

void Trial::Verify() {
  for (const auto& store : stores_) {
    store->Verify();
  }
}

uint64_t Trial::Space() const {
  return AllocatedBytes(setup_.dir) + AllocatedBytes(setup_.nvm_dir);
}

Figures Trial::ShaleStats() const {
  Figures sums;
  for (const auto& store : stores_) {
    std::map<std::string, std::string> stats;
    store->db().GetMapProperty("shale.stats", &stats);
    for (const auto& [name, value] : stats) {
      sums[name] += std::stod(value);
    }
  }
  return sums;
}

uint64_t Trial::Scaled(uint64_t count) const {
  return std::max(1LL, std::llround(static_cast<double>(count) * setup_.scale));
}

Options Trial::NewOptions(uint64_t memtable) const {
  Options options = setup_.options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  options.listeners.push_back(tables_);
  // A WAL's unused 70 MB would hide as much garbage, and take long to zero on
  // tmpfs.
  options.allow_fallocate = false;
  options.write_buffer_size = std::max(Scaled(memtable), 64 * kKiB);
  options.arena_block_size = std::clamp<uint64_t>(
      Scaled(kMiB), 4 * kKiB, options.write_buffer_size / 8);
  options.target_file_size_base = options.write_buffer_size;
  options.max_bytes_for_level_base = 4 * options.write_buffer_size;
  return options;
}

Store& Trial::Open(const Options& options, const Layout& layout) {
  const std::string name = "/db" + std::to_string(stores_.size());
  Options placed = options;
  if (setup_.wal_on_nvm) {
    placed.wal_dir = setup_.nvm_dir + name;
  }
  return *stores_.emplace_back(
      std::make_unique<Store>(this, setup_.dir + name, placed, layout));
}

void Trial::Answer(const Slice& answer) {
  answers_ =
      answers_ * 31 + std::hash<std::string_view>()(answer.ToStringView());
}

void Trial::Peak(const std::string& name, double value) {
  figures_[name] = std::max(figures_[name], value);
}

void Trial::SampleNewTables() {
  if (tables_->created > sampled_tables_ + peak_files_ / 32) {
    Sample();
  }
}

void Trial::Sample() {
  const double before = CpuSeconds(CLOCK_THREAD_CPUTIME_ID);
  sampled_tables_ = tables_->created;
  peak_files_ = std::max(peak_files_, TableFiles(setup_.dir));
  peak_mappings_ = std::max(peak_mappings_, Mappings());
  peak_nvm_bytes_ = std::max(peak_nvm_bytes_, AllocatedBytes(setup_.nvm_dir));
  sampling_cpu_ += CpuSeconds(CLOCK_THREAD_CPUTIME_ID) - before;
}

}  // namespace ROCKSDB_NAMESPACE::field
