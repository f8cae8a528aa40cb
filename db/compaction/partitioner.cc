// Cuts a job's outputs at column boundaries, and a run at the slices of those
// under it.

#include "db/version_set.h"
#include "shale/db/compaction/fold.h"
#include "shale/db/compaction/matrix.h"
#include "shale/db/file_range.h"
#include "shale/db/read/l0_index.h"
#include "shale/hooks/compaction.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

struct CutPoint {
  Slice key;             // Without a timestamp.
  uint64_t least_file;   // A smaller one goes on past it.
  uint64_t bytes_under;  // In deeper levels, from here to the next.
};

class Cutter : public SstPartitioner {
 public:
  // A file of any size ends before it would lie over more than `most_under`.
  Cutter(const KeyOrder& order, std::shared_ptr<const Boundaries> columns,
         std::vector<CutPoint> points, uint64_t most_under,
         std::unique_ptr<SstPartitioner> users)
      : order_(order),
        columns_(std::move(columns)),
        points_(std::move(points)),
        most_under_(most_under),
        users_(std::move(users)) {}

  const char* Name() const override { return "ShaleColumns"; }

  PartitionerResult ShouldPartition(const PartitionerRequest& at) override {
    // The user's partitioner may count on seeing every key.
    bool cut = users_ && users_->ShouldPartition(at) == kRequired;
    if (!std::exchange(started_, true)) {
      while (Passes(*at.prev_user_key)) {
        under_ = points_[next_++].bytes_under;
      }
    }
    for (; Passes(*at.current_user_key); ++next_) {
      const CutPoint& point = points_[next_];
      under_ += point.bytes_under;
      cut |= at.current_output_file_size >= point.least_file ||
             under_ > most_under_;
      under_ = cut ? point.bytes_under : under_;
    }
    return cut ? kRequired : kNotRequired;
  }

  bool CanDoTrivialMove(const Slice& first, const Slice& last) override {
    return !users_ || users_->CanDoTrivialMove(first, last);
  }

 private:
  bool Passes(const Slice& user_key) const {
    return next_ < points_.size() &&
           order_.ucmp()->CompareWithoutTimestamp(
               user_key, true, points_[next_].key, false) >= 0;
  }

  const KeyOrder& order_;
  const std::shared_ptr<const Boundaries>
      columns_;  // It holds some of the keys.
  const std::vector<CutPoint> points_;
  const uint64_t most_under_;
  const std::unique_ptr<SstPartitioner> users_;
  bool started_ = false;
  size_t next_ = 0;
  uint64_t under_ = 0;
};

// Slices are counted off the largest run under the job, from the start of each
// column. So all newer runs are cut at the same keys, and no slice is tied to
// the next.
void AddSlices(const Compaction& job, const VersionStorageInfo& version,
               const StackCensus& census, const Boundaries& columns,
               std::vector<CutPoint>* points) {
  const KeyOrder& order = version.shale_l0->order();
  const size_t timestamp = order.ucmp()->timestamp_size();
  const size_t first = columns.Find(
      StripTimestampFromUserKey(job.GetSmallestUserKey(), timestamp));
  const Slice last =
      StripTimestampFromUserKey(job.GetLargestUserKey(), timestamp);
  std::vector<FileMetaData*> largest;
  for (int level = job.output_level() + 1; level < version.num_levels();
       ++level) {
    const std::vector<FileMetaData*>& files = version.LevelFiles(level);
    const auto begin = std::partition_point(
        files.begin(), files.end(), [&](const FileMetaData* file) {
          return first > 0 &&
                 FileRange(order, *file)
                     .EndsBefore(order, columns.starts()[first - 1]);
        });
    const std::vector<FileMetaData*> run(
        begin,
        std::partition_point(begin, files.end(), [&](const FileMetaData* file) {
          return !columns.Less(last, FileRange(order, *file).first);
        }));
    // Of runs of like size the oldest, which the others were cut by.
    if (2 * TotalFileSize(run) >= TotalFileSize(largest)) {
      largest = run;
    }
  }
  size_t column = SIZE_MAX;
  uint64_t slice = 0;
  for (const FileMetaData* file : largest) {
    const Slice key = order.Bare(file->smallest.Encode());
    const uint64_t size = file->fd.GetFileSize();
    const size_t own = columns.Find(key);
    if (std::exchange(column, own) != own) {
      points->push_back({key, UINT64_MAX, 0});
      const Stack& stack = census.stacks[census.boundaries->Find(key)];
      slice = SliceBytes(stack.empty() ? 0 : stack.back().bytes, census.rules);
    } else if (points->back().bytes_under + size > slice) {
      points->push_back({key, census.least_file, 0});
    }
    points->back().bytes_under += size;
  }
}

}  // namespace

std::unique_ptr<SstPartitioner> CutAtColumns(
    const Compaction& compaction, std::unique_ptr<SstPartitioner> users) {
  const Matrix* matrix = compaction.immutable_options()->shale_matrix.get();
  if (matrix == nullptr) {
    return users;
  }
  const VersionStorageInfo& version =
      *compaction.input_version()->storage_info();
  const StackCensus* stacks = version.shale_l0->census().stacks.get();
  // A manual job's files are as stock's, unless older runs lie under them.
  if (compaction.is_manual_compaction() &&
      (stacks == nullptr || compaction.output_level() == 0 ||
       compaction.output_level() >= stacks->oldest_level)) {
    return users;
  }
  std::shared_ptr<const Boundaries> columns;
  uint64_t least_file = 0;
  if (const Fold* fold = Fold::Of(compaction)) {
    columns = fold->columns();
    stacks = nullptr;
  } else if (compaction.output_level() > 0 &&
             (stacks != nullptr || compaction.start_level() == 0)) {
    columns = matrix->columns();
    least_file = matrix->sizes().MinCell() / 4;
  }
  if (columns == nullptr) {
    return users;
  }
  std::vector<CutPoint> points;
  if (stacks != nullptr) {
    AddSlices(compaction, version, *stacks, *columns, &points);
  }
  const auto slices = static_cast<ptrdiff_t>(points.size());
  for (const std::string& start : columns->starts()) {
    points.push_back({start, least_file, 0});
  }
  std::inplace_merge(points.begin(), points.begin() + slices, points.end(),
                     [&](const CutPoint& a, const CutPoint& b) {
                       return columns->Less(a.key, b.key);
                     });
  if (points.empty()) {
    return users;
  }
  return std::make_unique<Cutter>(
      matrix->order(), std::move(columns), std::move(points),
      compaction.max_compaction_bytes(), std::move(users));
}

}  // namespace ROCKSDB_NAMESPACE::shale
