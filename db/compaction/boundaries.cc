#include "shale/db/compaction/boundaries.h"

#include <algorithm>
#include <cmath>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// In fair shares. The gap between the two keeps noise from moving boundaries.
constexpr double kSplitAbove = 2.0;
constexpr double kMergeBelow = 0.75;

// One kind of load, in fair shares.
class Density {
 public:
  Density(const Boundaries& order, std::vector<Sample> samples,
          double fair_bytes)
      : order_(order), samples_(std::move(samples)), fair_bytes_(fair_bytes) {
    std::sort(samples_.begin(), samples_.end(),
              [&](const Sample& a, const Sample& b) {
                return order.Less(a.key, b.key);
              });
    bytes_before_.push_back(0);
    for (const Sample& sample : samples_) {
      bytes_before_.push_back(bytes_before_.back() + sample.bytes);
    }
  }

  // A null bound is open.
  double Between(const std::string* lower, const std::string* upper) const {
    return Shares(Begin(lower), End(upper));
  }

  // Appends the keys that cut an overfull range into fair parts, each of at
  // least `min_samples`.
  void Split(const std::string* lower, const std::string* upper,
             size_t min_samples, std::vector<std::string>* starts) const {
    const size_t begin = Begin(lower);
    const size_t end = End(upper);
    const double total = Shares(begin, end);
    const double parts = std::min(std::round(total),
                                  std::floor(static_cast<double>(end - begin) /
                                             static_cast<double>(min_samples)));
    if (total <= kSplitAbove || parts < 2) {
      return;
    }
    const double part = total / parts;
    double due = part;
    for (size_t i = begin + 1; i < end; ++i) {
      const double passed = Shares(begin, i);
      if (passed >= due && total - passed >= part / 2 &&
          order_.Less(samples_[i - 1].key, samples_[i].key)) {
        starts->push_back(samples_[i].key);
        due = std::max(due + part, passed + part / 2);
      }
    }
  }

 private:
  size_t Rank(const std::string& key) const {
    return std::partition_point(
               samples_.begin(), samples_.end(),
               [&](const Sample& s) { return order_.Less(s.key, key); }) -
           samples_.begin();
  }
  size_t Begin(const std::string* lower) const {
    return lower == nullptr ? 0 : Rank(*lower);
  }
  size_t End(const std::string* upper) const {
    return upper == nullptr ? samples_.size() : Rank(*upper);
  }
  double Shares(size_t begin, size_t end) const {
    return static_cast<double>(bytes_before_[end] - bytes_before_[begin]) /
           std::max(fair_bytes_, 1.0);
  }

  const Boundaries& order_;
  std::vector<Sample> samples_;
  std::vector<uint64_t> bytes_before_;
  const double fair_bytes_;
};

const std::string* At(const std::vector<std::string>& starts, size_t i) {
  return i < starts.size() ? &starts[i] : nullptr;
}

std::vector<std::string> SplitAll(const std::vector<std::string>& starts,
                                  const Density& density, size_t min_samples) {
  std::vector<std::string> result;
  const std::string* lower = nullptr;
  for (size_t i = 0; i <= starts.size(); ++i) {
    const std::string* upper = At(starts, i);
    density.Split(lower, upper, min_samples, &result);
    if (upper != nullptr) {
      result.push_back(*upper);
    }
    lower = upper;
  }
  return result;
}

}  // namespace

size_t Boundaries::Find(const Slice& key) const {
  return std::partition_point(
             starts_.begin(), starts_.end(),
             [&](const std::string& start) { return !Less(key, start); }) -
         starts_.begin();
}

Boundaries Adapt(const Boundaries& columns, Load load) {
  const auto fair = [&](uint64_t bytes) {
    return static_cast<double>(bytes) / static_cast<double>(load.fair_columns);
  };
  uint64_t written = 0;
  for (const Sample& sample : load.writes) {
    written += sample.bytes;
  }
  const Density writes(columns, std::move(load.writes), fair(written));
  const Density base(columns, std::move(load.base_files),
                     fair(load.base_capacity));
  // The fullest column holds twice the average.
  const Density cells(columns, std::move(load.cells),
                      fair(2 * load.l0_capacity));

  std::vector<std::string> starts = columns.starts();
  starts = SplitAll(starts, writes, kSamplesPerColumn / 2);
  starts = SplitAll(starts, base, 1);

  // Only a tree far past its budget needs a second, bolder pass.
  double limit = kMergeBelow;
  do {
    std::vector<std::string> kept;
    for (size_t i = 0; i < starts.size(); ++i) {
      const std::string* lower = kept.empty() ? nullptr : &kept.back();
      const std::string* upper = At(starts, i + 1);
      if (std::max({writes.Between(lower, upper), base.Between(lower, upper),
                    cells.Between(lower, upper)}) >= limit) {
        kept.push_back(std::move(starts[i]));
      }
    }
    starts = std::move(kept);
    limit *= 2;
  } while (starts.size() >= kMaxColumns);
  return Boundaries(columns.comparator(), std::move(starts));
}

void WriteWindow::Add(const std::vector<Sample>& row, size_t fair_columns) {
  if (row.empty()) {
    return;
  }
  rows_.push_back(row);
  size_ += row.size();
  while (size_ - rows_.front().size() >= kSamplesPerColumn * fair_columns) {
    size_ -= rows_.front().size();
    rows_.pop_front();
  }
}

std::vector<Sample> WriteWindow::samples() const {
  std::vector<Sample> all;
  for (const auto& row : rows_) {
    all.insert(all.end(), row.begin(), row.end());
  }
  return all;
}

}  // namespace ROCKSDB_NAMESPACE::shale
