// The hooks that delete files in the tiers.

#include <map>
#include <set>

#include "db/version_set.h"
#include "file/filename.h"
#include "shale/db/instance.h"
#include "shale/env/requests.h"
#include "shale/hooks/lifecycle.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

Tiers* TiersOf(const ImmutableDBOptions& options) {
  return options.shale_db == nullptr ? nullptr : options.shale_db->tiers.get();
}

// A directory that cannot be listed has none.
std::set<uint64_t> NumbersIn(FileSystem* fs, const std::string& dir,
                             FileType wanted) {
  std::vector<std::string> names;
  fs->GetChildren(dir, IOOptions(), &names, nullptr).PermitUncheckedError();
  std::set<uint64_t> numbers;
  for (const std::string& name : names) {
    uint64_t number = 0;
    FileType type{};
    if (ParseFileName(name, &number, &type) && type == wanted) {
      numbers.insert(number);
    }
  }
  return numbers;
}

// Without paranoid_checks, RocksDB opens a DB whose tables are not all there.
bool FindsAllTables(FileSystem* fs, VersionSet* versions) {
  std::map<std::string, std::set<uint64_t>> by_dir;
  for (ColumnFamilyData* cfd : *versions->GetColumnFamilySet()) {
    const std::vector<DbPath>& paths = cfd->ioptions()->cf_paths;
    const VersionStorageInfo& version = *cfd->current()->storage_info();
    for (int level = 0; level < version.num_levels(); ++level) {
      for (const FileMetaData* file : version.LevelFiles(level)) {
        const std::string& dir =
            paths[std::min<size_t>(file->fd.GetPathId(), paths.size() - 1)]
                .path;
        const auto [listing, fresh] = by_dir.try_emplace(dir);
        if (fresh) {
          listing->second = NumbersIn(fs, dir, kTableFile);
        }
        if (listing->second.count(file->fd.GetNumber()) == 0) {
          return false;
        }
      }
    }
  }
  return true;
}

}  // namespace

void OnRecovering(const ImmutableDBOptions& options, bool new_db) {
  Tiers* tiers = TiersOf(options);
  if (tiers != nullptr && (new_db || options.best_efforts_recovery)) {
    tiers->ExpectNewManifest(/*old_one_is_gone=*/new_db);
  }
}

void OnOpened(const ImmutableDBOptions& options, VersionSet* versions,
              uint64_t new_wal) {
  Tiers* tiers = TiersOf(options);
  if (tiers == nullptr) {
    return;
  }
  Recovered recovered;
  recovered.found_all_tables = FindsAllTables(options.fs.get(), versions);
  recovered.new_wal = new_wal;
  std::set<uint64_t> wals =
      NumbersIn(options.fs.get(), options.GetWalDir(), kWalFile);
  wals.erase(new_wal);
  if (!wals.empty()) {
    recovered.retired = *wals.rbegin() < versions->min_log_number_to_keep()
                            ? versions->LastSequence()
                            : 0;
  }
  tiers->CollectOrphans(recovered);
}

void OnPurge(const ImmutableDBOptions& options, uint64_t first_live_wal) {
  if (Tiers* tiers = TiersOf(options)) {
    tiers->CollectWalsBefore(first_live_wal);
  }
}

Status Destroy(const ImmutableDBOptions& options, const std::string& dbname) {
  std::optional<std::string> dir;
  const IOStatus s = ResolveDirectory(options.fs.get(), dbname, &dir);
  return s.ok() && dir ? DestroyTiers(*dir) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
