// A DB's live files, read straight from its MANIFEST. Opening the DB would need
// its comparator, and this does not.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "db/version_edit.h"

namespace ROCKSDB_NAMESPACE::shale {

// Gives each record of a MANIFEST or WAL to `visit`. A last record that was cut
// short is no error.
Status ReadLog(const std::string& path, uint64_t number,
               const std::function<Status(const Slice&)>& visit);

class Manifest {
 public:
  struct Table {
    int level = 0;
    FileMetaData meta;
  };

  struct Family {
    std::string name;
    std::string comparator;
    uint64_t log_number = 0;
    std::map<uint64_t, Table> tables;
    std::map<uint64_t, BlobFileAddition> blobs;
    std::map<uint64_t, uint64_t> dead_blobs;  // How many, by file.
  };

  Status Read(const std::string& db_dir);

  // Adds `edits` to what was read, atomically. REQUIRES: the DB's LOCK.
  Status Extend(const std::vector<VersionEdit>& edits) const;

  const std::map<uint32_t, Family>& families() const { return families_; }

  bool HasTable(uint64_t number) const;

  // Recovery replays the WALs from this number on.
  uint64_t FirstLiveWal() const;

  SequenceNumber last_sequence() const { return last_sequence_; }

 private:
  void Apply(const VersionEdit& edit);
  void DropUnusedBlobs();

  std::string path_;
  std::vector<std::string> records_;
  std::map<uint32_t, Family> families_;
  uint64_t min_log_to_keep_ = 0;
  SequenceNumber last_sequence_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
