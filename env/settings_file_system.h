// A file system that only carries settings to the DBs that are opened on it.

#pragma once

#include <string>

#include "rocksdb/file_system.h"

namespace ROCKSDB_NAMESPACE::shale {

class SettingsFileSystem : public FileSystemWrapper {
 public:
  SettingsFileSystem(const std::shared_ptr<FileSystem>& base,
                     std::string settings)
      : FileSystemWrapper(base), settings_(std::move(settings)) {}

  static const char* kClassName() { return "ShaleFileSystem"; }
  const char* Name() const override { return kClassName(); }

  Status RegisterDbPaths(const std::vector<std::string>& paths) override {
    return target()->RegisterDbPaths(paths);
  }
  Status UnregisterDbPaths(const std::vector<std::string>& paths) override {
    return target()->UnregisterDbPaths(paths);
  }

  const std::string& settings() const { return settings_; }

 private:
  const std::string settings_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
