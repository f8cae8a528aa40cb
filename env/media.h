// What persistent memory may have done to a DB's files: lost stores at an
// unsafe shutdown, or gone bad under them. A load from a bad block is a SIGBUS,
// so an open looks before anything is mapped.

#pragma once

#include <vector>

#include "shale/env/ownership.h"

namespace ROCKSDB_NAMESPACE::shale {

struct MediaDamage {
  // Writes nothing. It reads the files only if their device has a bad block.
  IOStatus Find(const NamespaceUse& nvm);

  // Empty if there is none.
  std::string Describe(const NamespaceUse& nvm) const;

  bool unsafe_shutdown = false;
  std::vector<TierLink> poisoned;
  // The end pages of WALs that are themselves sound, and can do without.
  std::vector<std::string> poisoned_ends;
};

// An IOError if there is any.
IOStatus CheckMedia(const Owner& self, const NamespaceUse& nvm);

}  // namespace ROCKSDB_NAMESPACE::shale
