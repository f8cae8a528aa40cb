// What a DB has on its disk and in its tiers. Taking one writes nothing, and
// the DB may be open meanwhile.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "rocksdb/env.h"
#include "rocksdb/types.h"
#include "shale/env/namespace_survey.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

// Which DB a command is for.
struct Target {
  std::string db_dir;
  // Asked first for the DB's namespace, in case the server has moved. Of a
  // mirrored DB, each URI that is given replaces the one on record.
  RemoteServer server;
  // Any wal_dir, db_paths and cf_paths that no SHALE file names.
  std::vector<std::string> data_dirs;
};

// Told of the bytes done, out of a total, on long work. May be empty.
using Progress = std::function<void(uint64_t done, uint64_t total)>;

enum class Tier { kDisk, kNvm, kRemote };
constexpr Tier kTiers[] = {Tier::kDisk, Tier::kNvm, Tier::kRemote};
const char* TierName(Tier tier);

// A table, a blob file or a WAL.
struct StoredFile {
  std::string path;
  Tier tier = Tier::kDisk;
  uint64_t bytes = 0;
  Status status;  // Why it has no size.
};

struct Inventory {
  // Fails only if `target` is no DB, or its SHALE file cannot be read.
  Status Take(const Target& target);

  // Null if no directory has it.
  const StoredFile* Find(FileType type, uint64_t number) const;

  std::string db_dir;   // Canonical.
  bool tiered = false;  // Whether it has a SHALE file.
  ShaleFile shale_file;
  RemoteServer server;  // What to give a survey as the wanted one.
  NamespaceSurvey survey;
  Status reached;  // Whether the survey could be taken.
  Status usable;   // Whether an open would accept the tiers.
  std::map<std::pair<FileType, uint64_t>, StoredFile> files;

 private:
  Status ChooseDirectories(const Target& target);
  Status ChooseServers(const Target& target);
  Status AddFiles(const std::string& dir);
  Status CheckReachable();
};

// Keeps every writer out of a DB, as an open does.
class DbLock {
 public:
  DbLock() = default;
  DbLock(const DbLock&) = delete;
  DbLock& operator=(const DbLock&) = delete;
  ~DbLock();

  // Busy if the DB is open.
  Status Take(const std::string& db_dir);

 private:
  FileLock* lock_ = nullptr;
};

}  // namespace ROCKSDB_NAMESPACE::shale::admin
