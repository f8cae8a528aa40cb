#include "shale/base/home.h"

#include <unistd.h>

#include <cstdlib>

namespace ROCKSDB_NAMESPACE::shale {

std::string ExpandHome(const std::string& path) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never sets a variable.
  const char* home = std::getenv("HOME");
  return path.substr(0, path.find('/')) == "~" && home != nullptr &&
                 *home != '\0' && access("~", F_OK) != 0
             ? home + path.substr(1)
             : path;
}

}  // namespace ROCKSDB_NAMESPACE::shale
