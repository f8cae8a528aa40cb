// How a DB directory stands towards the namespaces that its SHALE file names.
// Taking a survey writes nothing.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shale/env/ownership.h"
#include "shale/env/remote_tier.h"

namespace ROCKSDB_NAMESPACE::shale {

struct NamespaceSurvey {
  // `wanted` is the server that the settings name, if any. It must answer, and
  // is asked for the namespace first: a server may have changed its address.
  // But if it leaves out a server of the DB's mirror, that mirror is asked
  // first.
  IOStatus Take(const std::string& db_dir, const ShaleFile& file,
                const RemoteServer& wanted);

  // The first step of that: `self`, and the standing of `nvm` by its OWNER.
  IOStatus ReadOwner(const std::string& db_dir, const ShaleFile& file);

  // Reads the SHALE file too. A DB without one holds nothing in any tier. With
  // `unless_owner`, no links are read of a DB that owns all that it names.
  IOStatus TakeAfresh(const std::string& db_dir, const RemoteServer& wanted,
                      bool unless_owner);

  // An error if some link cannot be followed, or its file trusted.
  IOStatus Verdict() const;

  // The files of `holding`, which is `nvm` or `remote`, that nothing links to.
  // REQUIRES: it is not missing, and its server is open for reading.
  IOStatus FindOrphans(const NamespaceUse& use,
                       std::vector<std::string>* names) const;

  // An error if such a file may be live, or its link in a directory that has
  // been moved or is unmounted, so that the namespace must not be removed.
  IOStatus CheckAllLinksFound(const NamespaceUse& use) const;

  // An error if a repair would leave out a file whose link is in such a
  // directory. The next open would then delete it.
  IOStatus CheckRepairable(const NamespaceUse& use) const;

  // An error if a namespace that is not found seems unused only for that
  // reason, so that its name must not be forgotten.
  IOStatus CheckForgettable(const NamespaceUse& use) const;

  Owner self;
  NamespaceUse nvm;
  NamespaceUse remote;
  std::string remote_id;
  bool remote_has_writer = false;
  std::shared_ptr<RemoteTier> wanted_server;
  std::shared_ptr<RemoteTier> holding_server;  // Null if `remote` is missing.

 private:
  IOStatus FindRemote(const ShaleFile& file, const RemoteServer& wanted);
  IOStatus Ask(const std::shared_ptr<RemoteTier>& server,
               const ShaleFile& file);
  IOStatus CheckOrphans(const NamespaceUse& use, bool trust_bare_dirs,
                        const char* otherwise) const;

  std::vector<std::string> link_dirs_;
  bool repairing_ = false;
};

}  // namespace ROCKSDB_NAMESPACE::shale
