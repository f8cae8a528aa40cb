// Keeps RepairDB from taking files for lost because it cannot reach their tier,
// or the directory with their links.
//
// Repair begins by replacing the MANIFEST with an empty one, and an open would
// then delete every table. So SHALE marks the DB until the repair has ended.

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "rocksdb/file_system.h"

namespace ROCKSDB_NAMESPACE::shale {

class RemoteTier;

class RepairGuard {
 public:
  // REQUIRES: the DB's LOCK file is held.
  Status Begin(FileSystem* fs, const std::string& dbname);

  // Whether a table's scan failed for want of the server, which ends the
  // repair.
  bool Interrupts(const Status& scan);
  const Status& interruption() const { return interruption_; }

  // The new MANIFEST is complete.
  Status End() const;

 private:
  std::optional<std::string> marked_dir_;
  std::shared_ptr<RemoteTier> remote_;  // Its calls ride out a restart.
  Status interruption_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
