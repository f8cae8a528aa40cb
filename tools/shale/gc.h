// shale gc: the namespaces in an nvm_dir or on a server.
//
// Nothing can tell a removed DB from one that was moved, is unmounted or lives
// on another host. So only namespaces that are named are deleted, and those
// that env/disposable.h proves to be of a removed DB.

#pragma once

#include <string>
#include <vector>

#include "shale/tools/shale/status.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

struct NamespaceStatus {
  enum class State {
    kOpen,       // It has a writer.
    kClosed,     // Its DB is where it last was.
    kElsewhere,  // Its DB was on another host, or cannot be examined.
    kAbandoned,  // Its DB was on this host, and is not there now.
    kDeleted,
  };

  std::string id;
  Owner owner;
  Amount amount;
  State state = State::kElsewhere;
};
const char* StateName(NamespaceStatus::State state);

// Lists the namespaces of `place`, an nvm_dir or a server's URI, and deletes
// those in `ids`. Deletes none if one of them is unknown, open or closed. With
// `disposable` it also reclaims what an open would.
Status CollectGarbage(const std::string& place, const std::string& secret_file,
                      const std::vector<std::string>& ids, bool disposable,
                      std::vector<NamespaceStatus>* namespaces);

}  // namespace ROCKSDB_NAMESPACE::shale::admin
