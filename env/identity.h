// What tells a directory from every copy of it, and survives a rename:
//
//   INODE, INODE@BIRTH_SECONDS.NANOSECONDS or INODE#FILE_HANDLE
//
// The inode number alone would not do, since a new directory often gets that of
// a removed one. The device number may change at a reboot.

#pragma once

#include <string>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale {

struct DirectoryIdentity {
  enum class Kind {
    kLocal,
    // With layers on several file systems, a directory's inode number lasts
    // only while it is cached. Its birth time is that of its copy-up.
    kOverlay,
    // Only some clients tell a birth time. A file handle has the inode's
    // generation instead.
    kNfs,
  };

  IOStatus Read(const std::string& dir);

  std::string ToString() const;

  // Whether `recorded` was this directory's ToString, now or in any release.
  bool Matches(const std::string& recorded) const;

  Kind kind = Kind::kLocal;
  std::string inode;
  std::string birth;   // Empty, or from the "@" on.
  std::string handle;  // Empty, or from the "#" on.
};

}  // namespace ROCKSDB_NAMESPACE::shale
