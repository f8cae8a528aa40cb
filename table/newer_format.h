// The refusal of a table that a later Shale wrote.

#pragma once

#include <string>

#include "rocksdb/status.h"

namespace ROCKSDB_NAMESPACE::shale {

// `what` ends before the word "version", as in "7.sst has a guide of".
inline Status NewerFormat(const std::string& what, uint64_t version,
                          uint64_t known) {
  return Status::NotSupported(what + " version " + std::to_string(version) +
                              ", and this Shale reads up to " +
                              std::to_string(known) + "; use a newer Shale");
}

}  // namespace ROCKSDB_NAMESPACE::shale
