// Writes one flush as a row of cells.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "db/builder.h"
#include "db/version_edit.h"

namespace ROCKSDB_NAMESPACE {

class ColumnFamilyData;
class ReadOnlyMemTable;

namespace shale {

// The epoch number of a flush's first cell; the others follow it.
// REQUIRES: the DB mutex.
uint64_t ReserveEpochs(ColumnFamilyData* cfd);

struct FlushedTable;

class RowWriter {
 public:
  // `memtables` are those that BuildTable will read, where they are known.
  explicit RowWriter(ColumnFamilyData* cfd,
                     const autovector<ReadOnlyMemTable*>* memtables = nullptr)
      : cfd_(cfd), memtables_(memtables) {}

  // Takes the place of upstream's BuildTable, and only calls that if the
  // family has no matrix. `*meta` describes the last cell afterwards, and
  // the other results the whole row. A failed row leaves no cell behind.
  Status BuildTable(
      const std::string& dbname, VersionSet* versions,
      const ImmutableDBOptions& db_options,
      const TableBuilderOptions& tboptions, const FileOptions& file_options,
      TableCache* table_cache, InternalIterator* iter,
      std::vector<std::unique_ptr<FragmentedRangeTombstoneIterator>>
          range_del_iters,
      FileMetaData* meta, std::vector<BlobFileAddition>* blob_file_additions,
      const std::vector<SequenceNumber>& snapshots,
      SequenceNumber earliest_snapshot,
      SequenceNumber earliest_write_conflict_snapshot,
      SequenceNumber job_snapshot, SnapshotChecker* snapshot_checker,
      bool paranoid_file_checks, InternalStats* internal_stats,
      IOStatus* io_status, const std::shared_ptr<IOTracer>& io_tracer,
      BlobFileCreationReason blob_creation_reason,
      UnownedPtr<const SeqnoToTimeMapping> seqno_to_time_mapping,
      EventLogger* event_logger, int job_id, TableProperties* table_properties,
      Env::WriteLifeTimeHint write_hint, const std::string* full_history_ts_low,
      BlobFileCompletionCallback* blob_callback, Version* version,
      uint64_t* num_input_entries, uint64_t* memtable_payload_bytes = nullptr,
      uint64_t* memtable_garbage_bytes = nullptr);

  // Adds the other cells to an edit that has the last, then widens the size
  // and sequence numbers in `*meta` to the row's, for statistics and listeners.
  void AddOtherCells(VersionEdit* edit, FileMetaData* meta) const;

 private:
  void AddCell(FlushedTable cell, FlushedTable* row);

  // Makes the cells ready for the MANIFEST if `s` is OK, or else deletes them.
  Status Commit(Status s, const TableBuilderOptions& row_options,
                const ImmutableDBOptions& db_options, TableCache* table_cache,
                int job_id);

  ColumnFamilyData* const cfd_;
  const autovector<ReadOnlyMemTable*>* const memtables_;
  std::vector<FileMetaData> cells_;
  std::string link_dir_;  // Empty unless the cells were routed.
};

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
