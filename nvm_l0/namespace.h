// One DB's directory in an nvm_dir:
//
//   shale-<16 hex digits>/LOCK     locked by the one writer
//                         OWNER    who that is; a Record
//                         DEVICE   see shutdowns.h
//                         <generation>-<count>.sst, .log and .end

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shale/base/fork_guard.h"
#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale {

struct Owner {
  std::string host;
  std::string db_path;
  // Survives a rename of the DB directory, and not a copy.
  std::string identity;
  uint64_t generation = 0;  // Rises with each writable open.
  uint64_t last_open = 0;   // Unix time.
};

// 32 random hex digits.
std::string NewNamespaceId();

class NvmNamespace {
 public:
  static constexpr std::string_view kPrefix = "shale-";

  explicit NvmNamespace(std::string path) : path_(std::move(path)) {}
  ~NvmNamespace();

  static std::string NewPath(const std::string& nvm_dir);

  // Whether `path` names a file in any DB's namespace.
  static bool Holds(const std::string& path);

  const std::string& path() const { return path_; }

  // PathNotFound if there is no such namespace, or its OWNER is gone or empty.
  IOStatus ReadOwner(Owner* owner) const;

  // Held until this object or its process goes, whatever the process has
  // forked. Busy if another writer has it.
  IOStatus Lock();

  // Takes no lock, so it cannot make a writer's open fail.
  bool HasWriter() const;

  // Creates the namespace if need be, locks it and records `owner`.
  IOStatus Claim(const Owner& owner);

  // Deletes the namespace and all in it, durably.
  IOStatus Remove();

 private:
  const std::string path_;
  Descriptor lock_;
  std::optional<ForkGuard> guard_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
