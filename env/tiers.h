// One writable DB's hold on its tiers: its SHALE file, its namespaces and the
// container in one. Paths are those that the POSIX file system sees.
//
// All methods are thread-safe. The router finds a Tiers by directory from Open
// to Close; files in other directories are never routed.

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rocksdb/file_system.h"
#include "shale/env/evidence.h"
#include "shale/env/held_namespaces.h"
#include "shale/env/requests.h"
#include "shale/env/shale_file.h"
#include "shale/env/twins.h"
#include "shale/nvm_l0/container.h"
#include "shale/nvm_l0/nvm_file.h"
#include "shale/nvm_l0/shutdowns.h"

namespace ROCKSDB_NAMESPACE::shale {

struct TierOptions {
  std::string settings;  // What SHALE is to record.
  std::string db_dir;
  std::vector<std::string> data_dirs;  // db_paths, cf_paths and wal_dir.
  std::string nvm_dir;                 // Canonical; empty for none.
  Container::Limits limits;
  std::string nvm_wal_dir;  // WALs made here go to nvm_dir; empty for none.
  bool map_wals = false;
  uint64_t wal_size = 0;  // What a WAL is expected to reach.
  RemoteServer remote;
  bool disposable = false;
  std::shared_ptr<Logger> log;
};

struct JobFailures {
  uint64_t count = 0;
  uint64_t forgiven = 0;  // Up to this count, they may predate a Resume.
  Status last;
};

class Tiers : public std::enable_shared_from_this<Tiers> {
 public:
  // REQUIRES: the DB's LOCK file is held.
  static IOStatus Open(const TierOptions& options, std::shared_ptr<Tiers>* out);

  // Null unless an open DB keeps files in `dir`.
  static std::shared_ptr<Tiers> Find(const std::string& dir);

  // Each returns nothing if the file belongs at `path` itself.
  std::optional<IOStatus> NewCell(const std::string& path,
                                  TableRequest* request,
                                  std::unique_ptr<FSWritableFile>* file);
  std::optional<IOStatus> NewWal(const std::string& path,
                                 std::unique_ptr<FSWritableFile>* file);
  bool TakesWalsIn(const std::string& dir) const {
    return dir == options_.nvm_wal_dir;
  }

  // REQUIRES: the options name a server.
  IOStatus NewRemoteTable(const std::string& path,
                          std::unique_ptr<FSWritableFile>* file);

  // Null if the DB has no remote namespace.
  const std::shared_ptr<RemoteTier>& remote() const {
    return namespaces_.remote;
  }

  IOStatus Map(const std::string& path, Mapping* mapping);

  // Gives up the file that a removed link pointed to, if it is this DB's.
  void Release(const TierLink& link);

  // The same for a writer, who should not wait while a WAL is zeroed. The next
  // flush or tick does it.
  void ReleaseSoon(TierLink link);

  // Makes the names of new cells durable, in nvm_dir and then in `link_dir`.
  // RocksDB's own sync of that is skipped in recovery, and on btrfs.
  IOStatus SyncCells(const std::string& link_dir);

  // Recovery will write a MANIFEST of only the tables that it finds. That says
  // nothing of the others, so look for them now.
  void ExpectNewManifest(bool old_one_is_gone);

  // Deletes the files without a link that `recovered` proves dead. Nothing may
  // be being created meanwhile.
  void CollectOrphans(const Recovered& recovered);

  // Deletes the WALs that it had to keep, once a later one has been retired.
  void CollectWalsBefore(uint64_t first_live_wal);

  Twins& twins() { return twins_; }

  void LimitCells(uint64_t bytes);  // For a new l0_size.
  void TrimFreeList();
  // No flush is expected that could reuse the cells.
  void DropFreeCells();
  void Close();

  Container::Usage usage() const;
  uint64_t spilled_files() const { return *spills_; }

  // For hooks/stoppage.h, under the DB mutex.
  JobFailures failed_jobs;
  JobFailures failed_flushes;

 private:
  explicit Tiers(const TierOptions& options);

  IOStatus AddDirectory(const std::string& dir);
  void Register(const std::string& dir);
  void ReplaceUnreleased(std::optional<TierLink> link);
  bool Owns(const std::string& target) const;
  std::optional<IOStatus> Link(const std::string& path, const IOStatus& created,
                               std::unique_ptr<NvmFile> nvm,
                               std::unique_ptr<FSWritableFile>* file);

  const TierOptions options_;
  const std::string db_dir_;  // Canonical.
  const std::shared_ptr<std::atomic<uint64_t>> spills_;
  std::shared_ptr<Container> container_;  // Fixed after Open; may be null.
  Twins twins_{db_dir_};

  std::mutex mutex_;
  ShaleFile file_;
  HeldNamespaces namespaces_;  // Its remote part is fixed after Open.
  std::optional<ShutdownRecord> shutdowns_;  // Of its NVM part, until Close.
  std::string witness_;                      // Of a disposable DB, until Close.
  std::set<std::string> registered_;
  std::optional<TierLink> unreleased_;
  bool manifest_may_omit_tables_ = false;
  std::vector<std::string> doubtful_wals_;  // All older than first_wal_.
  uint64_t first_wal_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
