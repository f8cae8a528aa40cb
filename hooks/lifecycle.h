// The life of a DB. It has an Instance when it has settings, and without one
// these do nothing.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "options/db_options.h"
#include "rocksdb/db.h"

namespace ROCKSDB_NAMESPACE {

class ColumnFamilyData;
class ColumnFamilySet;
class InstrumentedMutex;
class VersionSet;

namespace shale {

// Finds bad settings before a writable open has created anything.
Status CheckOpen(const DBOptions& options, const std::string& dbname);

// Gives the DB its Instance. A writable open must hold the LOCK file.
Status Attach(const ImmutableDBOptions& options, const std::string& dbname,
              const std::vector<ColumnFamilyDescriptor>& families,
              bool read_only);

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

// Called every few seconds, without the DB mutex.
void OnTick(const ImmutableDBOptions& options);

// Between these, both called without the DB mutex, Shale's thread may call
// `schedule` under it for a family that has something to compact.
Status StartUpkeep(const ImmutableDBOptions& options,
                   InstrumentedMutex* db_mutex, ColumnFamilySet* families,
                   std::function<void(ColumnFamilyData*)> schedule);
void StopUpkeep(const ImmutableDBOptions& options);

// Called before the LOCK file is released.
void OnClose(const ImmutableDBOptions& options);

// Answer "shale.stats". They return false for any other property.
bool GetStats(const ImmutableDBOptions& options, const Slice& property,
              InstrumentedMutex* db_mutex,
              std::map<std::string, std::string>* value);
bool GetStats(const ImmutableDBOptions& options, const Slice& property,
              InstrumentedMutex* db_mutex, std::string* value);

}  // namespace shale
}  // namespace ROCKSDB_NAMESPACE
