// The server's directory:
//
//   FORMAT                      "shale-server layout 1\n"
//   namespaces/ID/META          the owner, the generation and the lease
//   namespaces/ID/data/FILE_ID  a file's bytes; the id is 16 hex digits
//   namespaces/ID/files/NAME    a symbolic link to ../data/FILE_ID
//
// Names are kept apart from bytes so that a reader can find its file again
// after a rename, a deletion or a restart. Renaming META to DESTROYED is what
// destroys a namespace. META is replaced whole, and holds
//
//   | crc32c of the rest (4) | a Meta, encoded as codec.h describes |

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shale/remote/codec.h"
#include "shale/remote/system.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

struct Meta {
  uint64_t generation = 0;
  uint64_t last_open = 0;
  uint64_t token = 0;  // Of the lease; 0 once it is released.
  std::string host;
  std::string path;
  SHALE_REMOTE_FIELDS(generation, last_open, token, host, path)
};
IOStatus ReadMeta(const std::string& space_dir, Meta* meta);
IOStatus WriteMeta(const std::string& space_dir, const Meta& meta);

// Creates `dir` or checks its format, and locks it for as long as `lock` lives.
IOStatus OpenServerDirectory(const std::string& dir, Descriptor* lock);

std::string FormatFileId(uint64_t id);
std::optional<uint64_t> ParseFileId(const std::string& text);

// Durable, parents included.
IOStatus MakeDirectories(const std::string& dir);
// A missing directory is empty.
IOStatus ListIfPresent(const std::string& dir, std::vector<std::string>* names);
IOStatus RemoveTree(const std::string& dir);
bool Exists(const std::string& path);

// The status of a call that returns 0 or sets errno.
IOStatus CheckCall(int result, const char* action, const std::string& path);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
