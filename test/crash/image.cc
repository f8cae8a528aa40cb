#include "shale/test/crash/image.h"

#include <sys/stat.h>

#include <filesystem>

#include "shale/test/harness.h"
#include "util/hash.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

namespace fs = std::filesystem;

Image ReadImage(const std::string& root) {
  Image image;
  for (const auto& file : fs::recursive_directory_iterator(root)) {
    Entry& entry = image[file.path().native().substr(root.size())];
    if (file.is_symlink()) {
      entry = {Type::kSymlink, fs::read_symlink(file.path())};
    } else if (file.is_directory()) {
      entry.type = Type::kDirectory;
    } else {
      entry.bytes = ReadFile(file.path());
    }
  }
  return image;
}

void WriteImage(const Image& image, const std::string& root) {
  for (const auto& top : fs::directory_iterator(root)) {
    if (top.is_directory() &&
        image.count(top.path().native().substr(root.size())) > 0) {
      for (const auto& file : fs::directory_iterator(top)) {
        fs::remove_all(file);
      }
    } else {
      fs::remove_all(top);
    }
  }
  for (const auto& [path, entry] : image) {
    if (entry.type == Type::kDirectory) {
      fs::create_directory(root + path);
    } else if (entry.type == Type::kSymlink) {
      fs::create_symlink(entry.bytes, root + path);
    } else {
      WriteFile(root + path, entry.bytes);
    }
  }
}

uint64_t Fingerprint(const Image& image) {
  uint64_t hash = 0;
  for (const auto& [path, entry] : image) {
    hash = Hash64(path.data(), path.size(), hash);
    hash = Hash64(entry.bytes.data(), entry.bytes.size(), hash + 1);
  }
  return hash;
}

Inode InodeOf(const std::string& path) {
  struct stat file {};
  return lstat(path.c_str(), &file) == 0 ? file.st_ino : 0;
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
