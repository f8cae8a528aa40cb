#include "shale/base/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A container may see only the end of its group's path, mounted at the top. The
// walk gets there too. "max" is no number, and so no limit.
uint64_t LowestAbove(const std::string& mount, std::string group,
                     std::initializer_list<const char*> files) {
  uint64_t lowest = UINT64_MAX;
  for (size_t end = group.size(); end != std::string::npos;
       end = group.rfind('/')) {
    group.resize(end);
    for (const char* file : files) {
      if (uint64_t limit = 0; std::ifstream(mount + group + file) >> limit) {
        lowest = std::min(lowest, limit);
      }
    }
  }
  return lowest;
}

}  // namespace

// Each line is ID:CONTROLLERS:PATH, and version 2 lists no controllers.
uint64_t CgroupMemoryLimit(const std::string& root) {
  const std::string mount = root + "/sys/fs/cgroup";
  std::ifstream lines(root + "/proc/self/cgroup");
  uint64_t limit = UINT64_MAX;
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
       std::getline(lines, group);) {
    if (controllers.empty()) {
      limit = std::min(
          limit, LowestAbove(mount, group, {"/memory.max", "/memory.high"}));
    } else if (controllers.find("memory") != std::string::npos) {
      limit = std::min(limit, LowestAbove(mount + "/memory", group,
                                          {"/memory.limit_in_bytes"}));
    }
  }
  return limit;
}

uint64_t AnonymousMemory() {
  uint64_t size = 0;
  uint64_t resident = 0;
  uint64_t backed = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> backed;
  return (resident - std::min(resident, backed)) * getpagesize();
}

}  // namespace ROCKSDB_NAMESPACE::shale
