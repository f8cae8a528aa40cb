#include "shale/tools/field/footprint.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <unordered_set>

namespace ROCKSDB_NAMESPACE::field {
namespace {

namespace fs = std::filesystem;

// Files come and go meanwhile.
template <typename Visit>
void Walk(const fs::path& dir, const Visit& visit) {
  std::error_code error;
  for (fs::directory_iterator entry(dir, error), end; entry != end;
       entry.increment(error)) {
    if (!entry->is_symlink(error) && entry->is_directory(error)) {
      Walk(entry->path(), visit);
    } else {
      visit(entry->path());
    }
  }
}

}  // namespace

uint64_t AllocatedBytes(const std::string& dir) {
  uint64_t bytes = 0;
  std::unordered_set<ino_t> seen;
  Walk(dir, [&](const fs::path& path) {
    struct stat info {};
    if (path.filename().native().rfind("LOG", 0) != 0 &&
        lstat(path.c_str(), &info) == 0 && seen.insert(info.st_ino).second) {
      bytes += info.st_blocks * 512;
    }
  });
  return bytes;
}

uint64_t TableFiles(const std::string& dir) {
  uint64_t files = 0;
  Walk(dir, [&](const fs::path& path) { files += path.extension() == ".sst"; });
  return files;
}

uint64_t Mappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

}  // namespace ROCKSDB_NAMESPACE::field
