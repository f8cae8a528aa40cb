#include "shale/env/settings_file_system.h"

#include "shale/hooks/file_system.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {

std::optional<Status> FileSystemFromUri(const std::string& uri,
                                        std::shared_ptr<FileSystem>* result) {
  const std::string scheme = "shale://";
  if (!StartsWith(uri, scheme)) {
    return std::nullopt;
  }
  *result = std::make_shared<SettingsFileSystem>(FileSystem::Default(),
                                                 uri.substr(scheme.size()));
  return Status::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale
