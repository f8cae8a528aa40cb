// How a DB takes, keeps and leaves its namespaces.

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "shale/env/namespace_survey.h"
#include "shale/env/remote_tier.h"
#include "shale/env/shale_file.h"
#include "shale/nvm_l0/namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// Refuses a DB whose tier is missing or unreachable, or that is an outdated
// copy. Writes nothing. If `reader` is not null, it gets what keeps the DB's
// remote files readable. If it is, the survey of an owner is left to Begin.
IOStatus CheckTiers(const std::string& db_dir, const RemoteServer& wanted,
                    std::shared_ptr<RemoteTier>* reader);

// The namespaces that one writable open holds. Each is null if there is none.
struct HeldNamespaces {
  // Raises the generation. Files in a namespace that the DB does not own, or
  // whose place the settings have changed, are first copied into its directory.
  // Remote files stay where they are if the settings name no server, and go
  // from server to server if a mirror is involved.
  // REQUIRES: the DB's LOCK file is held, and both paths are canonical.
  IOStatus Begin(const std::string& db_dir, const std::string& nvm_dir,
                 const RemoteServer& server, Logger* log, ShaleFile* file);

  // Copies every tiered file into the DB directory, then removes the DB's own
  // namespaces and SHALE. Stopped anywhere, it leaves a DB that opens and that
  // can be drained again. REQUIRES: as for Begin.
  IOStatus Drain(const std::string& db_dir, const RemoteServer& server,
                 Logger* log, ShaleFile* file);

  // In move.cc. Each takes a tier's files straight to a new place, and records
  // `settings` as it switches over. Stopped anywhere, it leaves a DB that is
  // whole in one of the two places, and whose next writable open, drain or move
  // clears the other. REQUIRES: as for Begin.
  IOStatus MoveNvm(const std::string& db_dir, const RemoteServer& server,
                   const std::string& nvm_dir, const std::string& settings,
                   ShaleFile* file);
  IOStatus MoveRemote(const std::string& db_dir, const RemoteServer& server,
                      const RemoteServer& to, const std::string& settings,
                      ShaleFile* file);

  std::unique_ptr<NvmNamespace> nvm;
  std::shared_ptr<RemoteTier> remote;

  // If set, it is told of each link that has become a file.
  std::function<void(const TierLink&)> on_copied;
  // If set, it is told the size of each file that a move has copied.
  std::function<void(uint64_t)> on_moved;

 private:
  IOStatus Prepare(const std::string& db_dir, const RemoteServer& server,
                   ShaleFile* file, NamespaceSurvey* survey);
  static IOStatus FinishNvmMove(const NamespaceSurvey& survey, ShaleFile* file);
  IOStatus Evacuate(const NamespaceUse& use, Logger* log) const;
  IOStatus LeaveNvm(const NamespaceSurvey& survey, Logger* log,
                    ShaleFile* file);
  IOStatus LeaveRemote(const NamespaceSurvey& survey, bool needs_both,
                       Logger* log, ShaleFile* file) const;
};

// Removes the namespaces that are this DB's own, and then SHALE. It deletes
// nothing if a format is newer, a namespace is in use or the server cannot be
// reached. Stopped anywhere, it can be repeated. REQUIRES: the DB's LOCK file.
IOStatus DestroyTiers(const std::string& db_dir);

// The bytes that the DB at `db_dir` has in an nvm_dir.
uint64_t StoredNvmBytes(const std::string& db_dir);

}  // namespace ROCKSDB_NAMESPACE::shale
