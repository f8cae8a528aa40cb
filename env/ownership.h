// Which DB directory a namespace belongs to, after users have moved, copied and
// restored directories as they please.
//
// The namespace records its owner's identity, which a rename keeps and a copy
// does not, and a generation, which each writable open raises: first in SHALE,
// then in the namespace. A directory whose generation is behind links to files
// that may be gone. A copy that is not behind may read, and never write, them.

#pragma once

#include <string>
#include <vector>

#include "shale/env/shale_file.h"
#include "shale/env/tier_link.h"
#include "shale/nvm_l0/namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// How the DB at `db_dir` signs a namespace.
IOStatus DescribeOwner(const std::string& db_dir, uint64_t generation,
                       Owner* owner);

enum class Standing {
  kMissing,  // There is no such namespace.
  kOwner,
  kCopy,
  kBehind,
};

Standing StandingOf(const Owner& self, const Owner& recorded);

// Names in a new SHALE file the NVM namespace that this very directory owns and
// links to, if there is one. A restore that keeps the WALs deletes the old
// file.
void RecallNamespace(const Owner& self, ShaleFile* file);

// What a DB directory has in one namespace.
struct NamespaceUse {
  std::string place;        // What the targets of its links start with.
  std::string description;  // For messages.
  std::vector<TierLink> links;
  Owner recorded;
  Standing standing = Standing::kMissing;
};

// An error if its links cannot be followed.
IOStatus CheckUsable(const Owner& self, const NamespaceUse& use);

}  // namespace ROCKSDB_NAMESPACE::shale
