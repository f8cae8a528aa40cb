// A directory tree, held in memory.

#pragma once

#include <map>
#include <string>

#include "shale/test/crash/event.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

struct Entry {
  bool operator==(const Entry& other) const {
    return type == other.type && bytes == other.bytes;
  }

  Type type = Type::kFile;
  std::string bytes;  // Or a symlink's target.
};

// By path below the root, such as "/db/CURRENT".
using Image = std::map<std::string, Entry>;

Image ReadImage(const std::string& root);

// Directories right below `root` that stay are not made anew, since a DB is
// known by its directory's inode.
void WriteImage(const Image& image, const std::string& root);

uint64_t Fingerprint(const Image& image);

// Of `path` itself, and not of what it links to; 0 if there is none.
Inode InodeOf(const std::string& path);

}  // namespace ROCKSDB_NAMESPACE::shale::crash
