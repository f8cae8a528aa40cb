// Claims a DB's remote namespace on the servers that it is to use, which may
// not be those that its SHALE file names. Links name no server, so they stay.
//
//   1. SHALE names the old servers, and any new one as a stray.
//   2. The new ones are claimed, and given the files that they lack.
//   3. SHALE names the new servers, and any old one as a stray.
//   4. The strays lose the namespace, and SHALE forgets them.
//
// A crash leaves the DB whole on the servers that SHALE names. Step 4 runs
// under the new leases, so an old address that leads to a new server deletes
// nothing.

#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "shale/env/namespace_survey.h"

namespace ROCKSDB_NAMESPACE::shale {

class ServerChange {
 public:
  ServerChange(const NamespaceSurvey& survey, RemoteTier* to, Logger* log,
               ShaleFile* file)
      : survey_(survey), to_(to), log_(log), file_(file) {}

  // For `shale move`: every new server must end up with every file, and the old
  // namespace goes even if no mirror is involved.
  void SetMoving(std::function<void(uint64_t bytes)> on_copied);

  // Step 1, in memory. The caller then raises the generation and writes SHALE.
  IOStatus Plan();
  // The other steps. SHALE gets `settings` in the third.
  IOStatus Carry(const Owner& self, std::string settings);

 private:
  struct Leaver {
    RemoteServer server;
    bool named = false;  // Or else it is a stray.
    // Null if it is away, or has nothing of this DB's.
    std::shared_ptr<remote::Client> client = nullptr;
    IOStatus reached = {};
  };

  IOStatus Meet(Leaver* leaver) const;
  IOStatus CopyFrom(const Leaver& leaver, std::set<std::string>* held) const;
  IOStatus CheckNotNeeded(const Leaver& leaver,
                          const std::set<std::string>& held) const;
  IOStatus TakeFiles() const;
  IOStatus RemoveStrays();

  const NamespaceSurvey& survey_;
  RemoteTier* const to_;
  Logger* const log_;
  ShaleFile* const file_;
  bool moving_ = false;
  std::function<void(uint64_t)> on_copied_;

  bool fresh_ = false;
  bool new_host_ = false;
  bool clears_leavers_ = false;
  std::vector<Leaver> leavers_;
};

// For a DB that needs nothing more from any server. One that is away keeps it.
void RemoveStrayServers(const RemoteTier& holder, const ShaleFile& file);

}  // namespace ROCKSDB_NAMESPACE::shale
