#include "shale/test/limits/process.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace ROCKSDB_NAMESPACE::shale {

AddressSpace MappingsOf(const std::string& part) {
  AddressSpace found;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(part) != std::string::npos) {
      size_t dash = 0;
      const uint64_t begin = std::stoull(line, &dash, 16);
      ++found.mappings;
      found.bytes += std::stoull(line.substr(dash + 1), nullptr, 16) - begin;
    }
  }
  return found;
}

size_t DescriptorsOf(const std::string& part) {
  size_t count = 0;
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    const std::string path = std::filesystem::read_symlink(fd, closed);
    count += path.find(part) != std::string::npos ? 1 : 0;
  }
  return count;
}

ScopedRlimit::ScopedRlimit(int resource, rlim_t value) : resource_(resource) {
  getrlimit(resource_, &old_);
  const rlimit changed = {std::min(value, old_.rlim_max), old_.rlim_max};
  setrlimit(resource_, &changed);
}

}  // namespace ROCKSDB_NAMESPACE::shale
