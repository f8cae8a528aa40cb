// Shale's settings, typed. docs/settings.md describes each and its default.

#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "rocksdb/status.h"

namespace ROCKSDB_NAMESPACE::shale {

// Starts with nothing set, which turns every tier off. New settings add
// methods and never change the layout, so compiled programs keep working.
class Settings {
 public:
  // NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
  Settings& SetL0Size(uint64_t bytes);
  Settings& SetAutoL0Size();
  Settings& SetMaxRuns(int runs);
  Settings& SetNvmDir(const std::string& path);
  Settings& SetNvmDirLimit(uint64_t bytes);
  Settings& SetNvmAllowVolatile(bool allow);
  Settings& SetNvmWal(bool in_nvm_dir);
  Settings& SetRemote(const std::string& uri);
  Settings& SetRemoteMirror(const std::string& uri);
  Settings& SetRemoteMinLevel(int level);
  Settings& SetRemoteSecretFile(const std::string& path);
  Settings& SetRemoteTimeout(std::chrono::milliseconds timeout);
  Settings& SetDisposable(bool disposable);
  // NOLINTEND(readability-inconsistent-declaration-parameter-name)

  // Adds the keys of a string such as "l0_size=1G;nvm_dir=/mnt/pmem". After an
  // error nothing has changed.
  Status Update(const std::string& text);

  // Finds a bad value. Directories and servers are checked by DB::Open.
  Status Validate() const;

  // In the form of SHALE_OPTIONS.
  std::string ToString() const;

 private:
  Settings& Set(const char* key, std::string value);

  std::map<std::string, std::string> values_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
