// Reclaims the namespaces of disposable DBs whose directories were removed.
//
// That a path leads nowhere proves nothing: the directory may have been
// renamed, or be unmounted or out of this process's sight. So a disposable DB
// has a file with two hard links: DISPOSABLE in its directory, and a *witness*
// further up the same file system. A witness with one link proves a removal.
// Whoever cannot see the witness reclaims nothing.
//
// docs/formats.md says where witnesses are, and what they hold.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "shale/base/record.h"
#include "shale/env/remote_tier.h"

namespace ROCKSDB_NAMESPACE::shale {

// Both REQUIRE the DB's LOCK file. A mark holds for the generation in `file`.
IOStatus MarkDisposable(const std::string& db_dir, const ShaleFile& file);
IOStatus UnmarkDisposable(const std::string& db_dir);
bool IsMarkedDisposable(const std::string& db_dir);

// Empty unless the DB is marked.
std::string WitnessOf(const std::string& db_dir);

// For one pass over one nvm_dir or server.
class Reclaimer {
 public:
  // Each goes on past a namespace that it cannot delete. `spared` names one
  // to leave.
  IOStatus SweepNvm(const std::string& nvm_dir, const std::string& spared = "");
  IOStatus SweepServer(const std::string& uri, remote::Client* client);

  // The ids of those that it has deleted.
  const std::vector<std::string>& reclaimed() const { return reclaimed_; }

 private:
  struct Witness {
    std::string path;
    Record record;
  };

  // Null unless the namespace may be reclaimed, once it has no writer. Strikes
  // `place` from the witnesses that the namespace has outlived.
  const Witness* FindProof(const std::string& id, const Owner& owner,
                           const std::string& place);
  const std::vector<Witness>& LoneWitnessesIn(const std::string& dir);
  void NoteReclaimed(const std::string& id, const std::string& place,
                     const Witness& witness);
  static void StrikePlace(const std::string& place, const Witness& witness);

  std::map<std::string, std::vector<Witness>> by_dir_;
  std::vector<std::string> reclaimed_;
};

// A failure here is only logged.
// `own` is the path of the opening DB's namespace. If that DB is a copy of a
// removed one, it has yet to take its files from there.
void ReclaimAtOpen(const std::string& nvm_dir, const std::string& own,
                   Logger* log);
void ReclaimAtOpen(const RemoteTier& tier, Logger* log);

// The same with connections of its own, and no log.
void ReclaimFrom(const RemoteServer& server);

}  // namespace ROCKSDB_NAMESPACE::shale
