// The compaction picker of a column family with a matrix. It carries out the
// moves of db/rent.h, and leaves the rest to stock's picker.
// REQUIRES: the DB mutex.

#pragma once

#include <map>
#include <optional>
#include <vector>

#include "db/compaction/compaction_picker_level.h"
#include "shale/db/column_choice.h"

namespace ROCKSDB_NAMESPACE::shale {

struct ColumnJob {
  std::vector<CompactionInputFiles> inputs;
  std::vector<FileMetaData*> grandparents;
  int output_level = 0;
  CompactionReason reason = CompactionReason::kLevelL0FilesNum;
  double score = 0;
};

class ColumnPicker : public LevelCompactionPicker {
 public:
  // `cfd` has its Family, and owns this picker.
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

  // Stock's picker, called back from PickCompaction, makes the Compaction.
  std::optional<ColumnJob> TakeJob() { return std::exchange(job_, {}); }

 private:
  // What the policy wants, and the reason to give for a column that is due.
  struct Plan {
    std::vector<Move> moves;
    std::map<size_t, CompactionReason> due;
  };

  Plan MakePlan(const VersionStorageInfo& version) const;
  std::optional<Move> ChooseJob(const MutableCFOptions& options,
                                VersionStorageInfo* version, int spare_threads);
  std::optional<ColumnJob> JobFor(const Move& move,
                                  const MutableCFOptions& options,
                                  VersionStorageInfo* version);
  std::optional<ColumnJob> SinkJob(const MutableCFOptions& options,
                                   VersionStorageInfo* version);
  std::optional<ColumnJob> Complete(const CompactionInputFiles& upper,
                                    int output_level,
                                    const MutableCFOptions& options,
                                    VersionStorageInfo* version);
  bool DeeperLevelsFirst(const VersionStorageInfo& version) const;

  ColumnFamilyData* const cfd_;
  const std::shared_ptr<Family> family_;
  std::optional<ColumnJob> job_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
