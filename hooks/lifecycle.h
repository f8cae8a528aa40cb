// The hooks that delete files in the tiers.

#pragma once

#include <string>

#include "options/db_options.h"

namespace ROCKSDB_NAMESPACE {

class VersionSet;

namespace shale {

// A writable open is about to read the MANIFEST, which it has just made if
// `new_db`.
void OnRecovering(const ImmutableDBOptions& options, bool new_db);

// Recovery succeeded, and has made the WAL `new_wal`. REQUIRES: the DB mutex.
void OnOpened(const ImmutableDBOptions& options, VersionSet* versions,
              uint64_t new_wal);

// The MANIFEST has retired the WALs below `first_live_wal`.
void OnPurge(const ImmutableDBOptions& options, uint64_t first_live_wal);

// DestroyDB calls it with the LOCK file held, before it deletes anything.
Status Destroy(const ImmutableDBOptions& options, const std::string& dbname);

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
