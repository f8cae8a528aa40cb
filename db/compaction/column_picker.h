// The compaction picker of a column family with a matrix. It carries out the
// moves of rent.h. Under L0 it goes by stack_work.h, or in a leveled tree
// leaves the work to stock's picker. REQUIRES: the DB mutex.

#pragma once

#include <map>
#include <optional>
#include <vector>

#include "db/compaction/compaction_picker_level.h"
#include "shale/db/compaction/column_choice.h"
#include "shale/db/compaction/stack_work.h"

namespace ROCKSDB_NAMESPACE::shale {

struct ChosenJob;

class ColumnPicker : public LevelCompactionPicker {
 public:
  // `cfd` has its Matrix, and owns this picker.
  explicit ColumnPicker(ColumnFamilyData* cfd);
  ~ColumnPicker() override;

  // Whether it has something of its own to do.
  bool HasMoves(const VersionStorageInfo& version) const;

  bool NeedsCompaction(const VersionStorageInfo* version) const override;

  Compaction* PickCompaction(const std::string& name,
                             const MutableCFOptions& options,
                             const MutableDBOptions& db_options,
                             const std::vector<SequenceNumber>& snapshots,
                             const SnapshotChecker* snapshot_checker,
                             VersionStorageInfo* version,
                             LogBuffer* log_buffer) override;

  Compaction* CompactRange(const std::string& name,
                           const MutableCFOptions& options,
                           const MutableDBOptions& db_options,
                           VersionStorageInfo* version, int input_level,
                           int output_level,
                           const CompactRangeOptions& range_options,
                           const InternalKey* begin, const InternalKey* end,
                           InternalKey** compaction_end, bool* manual_conflict,
                           uint64_t max_file_num_to_ignore,
                           const std::string& trim_ts) override;

 private:
  // What the policy wants, and the reason to give for a column that is due.
  struct Plan {
    std::vector<Move> moves;
    std::map<size_t, CompactionReason> due;
  };

  struct Choice;

  Plan MakePlan(const VersionStorageInfo& version) const;
  std::optional<Choice> Choose(const MutableCFOptions& options,
                               VersionStorageInfo* version, int spare_threads);
  std::optional<Choice> JobFor(const Move& move,
                               const MutableCFOptions& options,
                               VersionStorageInfo* version);
  std::optional<ChosenJob> SinkJob(const MutableCFOptions& options,
                                   VersionStorageInfo* version);
  std::optional<ChosenJob> Complete(const CompactionInputFiles& upper,
                                    int output_level,
                                    const MutableCFOptions& options,
                                    VersionStorageInfo* version);
  bool DeeperLevelsFirst(const VersionStorageInfo& version) const;

  ColumnFamilyData* const cfd_;
  const std::shared_ptr<Matrix> matrix_;
  mutable StackWork stack_work_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
