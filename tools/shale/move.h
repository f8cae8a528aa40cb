// shale move: takes a closed DB's tier to another nvm_dir or other servers.

#pragma once

#include <optional>

#include "shale/tools/shale/status.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

struct Destination {
  std::string place;   // An nvm_dir or a server's URI.
  std::string mirror;  // A second URI, or empty.
  // Nothing for the one that the DB has, and empty for none.
  std::optional<std::string> secret_file;
};

struct Moved {
  Amount copied;
  std::string settings;  // Those that the DB now records.
};

Status Move(const Target& target, const Destination& to,
            const Progress& progress, Moved* moved);

}  // namespace ROCKSDB_NAMESPACE::shale::admin
