// Cuts a compaction's outputs at column boundaries.

#include "shale/db/compaction/fold.h"
#include "shale/db/compaction/matrix.h"
#include "shale/hooks/compaction.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class ColumnPartitioner : public SstPartitioner {
 public:
  // A file of under `min_bytes` goes on into the next column.
  ColumnPartitioner(std::shared_ptr<const Boundaries> columns,
                    uint64_t min_bytes, std::unique_ptr<SstPartitioner> users)
      : columns_(std::move(columns)),
        min_bytes_(min_bytes),
        users_(std::move(users)) {}

  const char* Name() const override { return "ShaleColumns"; }

  PartitionerResult ShouldPartition(const PartitionerRequest& at) override {
    // The user's partitioner may count on seeing every key.
    const bool users_cut = users_ && users_->ShouldPartition(at) == kRequired;
    if (!column_) {
      column_ = columns_->Find(Bare(*at.prev_user_key));
    }
    const Slice key = Bare(*at.current_user_key);
    if (*column_ + 1 == columns_->size() ||
        columns_->Less(key, columns_->starts()[*column_])) {
      return users_cut ? kRequired : kNotRequired;
    }
    column_ = columns_->Find(key);
    return users_cut || at.current_output_file_size >= min_bytes_
               ? kRequired
               : kNotRequired;
  }

  bool CanDoTrivialMove(const Slice& first, const Slice& last) override {
    return !users_ || users_->CanDoTrivialMove(first, last);
  }

 private:
  Slice Bare(const Slice& user_key) const {
    return StripTimestampFromUserKey(user_key,
                                     columns_->comparator()->timestamp_size());
  }

  const std::shared_ptr<const Boundaries> columns_;
  const uint64_t min_bytes_;
  const std::unique_ptr<SstPartitioner> users_;
  std::optional<size_t> column_;  // That of the previous key.
};

}  // namespace

std::unique_ptr<SstPartitioner> CutAtColumns(
    const Compaction& compaction, std::unique_ptr<SstPartitioner> users) {
  const Matrix* matrix = compaction.immutable_options()->shale_matrix.get();
  if (matrix == nullptr || compaction.start_level() > 0 ||
      compaction.is_manual_compaction()) {
    return users;
  }
  std::shared_ptr<const Boundaries> columns;
  uint64_t min_bytes = 0;
  if (compaction.output_level() > 0) {
    columns = matrix->columns();
    min_bytes = matrix->sizes().MinCell() / 4;
  } else if (const Fold* fold = Fold::Of(compaction)) {
    columns = fold->columns();
  }
  if (columns == nullptr || columns->size() == 1) {
    return users;
  }
  return std::make_unique<ColumnPartitioner>(std::move(columns), min_bytes,
                                             std::move(users));
}

}  // namespace ROCKSDB_NAMESPACE::shale
