// One thing that the code under test did to a file or a directory.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shale/test/crash/call_site.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

using Inode = uint64_t;

enum class Type { kFile, kDirectory, kSymlink };

struct Event {
  enum Kind {
    kCreate,  // `inode` of `type` gets `name` in `dir`; a symlink has `data`.
    kLink,    // `inode` gets one more name.
    kUnlink,  // `dir` loses `name`.
    kRename,  // `old_name` in `old_dir` becomes `name` in `dir`.
    kResize,  // To `size`.
    kWrite,   // `data` at `offset`, into the page cache.
    kPlainStore,  // Into the CPU's cache, which keeps it as long as it likes.
    kStore,       // Non-temporal: durable at the next fence of `thread`.
    kFence,
    kSync,        // Of a directory, or a file's length and `size` at `offset`.
    kFailedSync,  // The kernel forgets that those bytes are not on the disk.
  };

  explicit Event(Kind event_kind, Inode file = 0)
      : kind(event_kind), inode(file) {}

  bool persists() const { return kind == kSync || kind == kFence; }

  Kind kind;
  Inode inode;
  Type type = Type::kFile;
  Inode dir = 0;
  Inode old_dir = 0;
  std::string name;
  std::string old_name;
  std::string data;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t thread = 0;
  CallSite site;  // Of a sync or a fence, if Shale's own code made it.
};

using Trace = std::vector<Event>;

}  // namespace ROCKSDB_NAMESPACE::shale::crash
