#include "shale/nvm_l0/backing.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "shale/base/posix.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr size_t kMaxKernelText = 16 << 20;

std::string KernelText(const std::string& path) {
  std::string text;
  ReadSmallFile(path, kMaxKernelText, &text).PermitUncheckedError();
  return text;
}

uint32_t FileSystemOf(const std::string& path) {
  struct statfs fs {};
  return statfs(path.c_str(), &fs) == 0 ? static_cast<uint32_t>(fs.f_type) : 0;
}

// mountinfo spells a space, a comma and the like as "\" and three octal digits.
std::string FromOctalEscapes(std::string text) {
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos; ++at) {
    const long code = std::strtol(text.substr(at + 1, 3).c_str(), nullptr, 8);
    text.replace(at, 4, 1, static_cast<char>(code));
  }
  return text;
}

struct MountEntry {
  std::string source;
  std::string options;
};

// A line is "ID ... - TYPE SOURCE OPTIONS"; see proc(5).
MountEntry MountOf(const std::string& path) {
  struct statx info {};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_MNT_ID, &info) != 0 ||
      (info.stx_mask & STATX_MNT_ID) == 0) {
    return {};
  }
  const std::string id = std::to_string(info.stx_mnt_id) + " ";
  for (const std::string& line :
       StringSplit(KernelText("/proc/self/mountinfo"), '\n')) {
    if (StartsWith(line, id)) {
      const auto fields = StringSplit(line, ' ');
      return {FromOctalEscapes(fields[fields.size() - 2]), fields.back()};
    }
  }
  return {};
}

// Where what is written to `path` goes. Inside a container, the upper directory
// of its root is out of sight.
std::string WrittenTo(const std::string& path) {
  if (FileSystemOf(path) == OVERLAYFS_SUPER_MAGIC) {
    const std::string key = "upperdir=";
    for (const std::string& option : StringSplit(MountOf(path).options, ',')) {
      if (StartsWith(option, key + "/")) {
        return FromOctalEscapes(option.substr(key.size()));
      }
    }
  }
  return path;
}

void AddDisks(const std::string& device, std::vector<std::string>* disks) {
  std::error_code error;
  std::string dir = std::filesystem::canonical(device, error);
  if (error) {
    return;
  }
  if (std::filesystem::exists(dir + "/partition", error)) {
    dir = DirName(dir);
  }
  const std::string below = dir + "/slaves/";
  std::vector<std::string> names;
  ListDirectory(below, &names).PermitUncheckedError();
  for (const std::string& name : names) {
    AddDisks(below + name, disks);
  }
  if (names.empty()) {
    disks->push_back(dir);
  }
}

// Firmware declares old NVDIMMs in the same way, so the bus alone says nothing.
bool ReservesRamAsPmem(const std::string& root) {
  const auto words = StringSplit(KernelText(root + "/proc/cmdline"), ' ');
  return std::any_of(words.begin(), words.end(), [](const std::string& word) {
    return StartsWith(word, "memmap=") && word.find('!') != std::string::npos;
  });
}

}  // namespace

std::vector<std::string> DisksUnder(const std::string& path,
                                    const std::string& root) {
  const std::string place = WrittenTo(path);
  // The device number of btrfs is made up.
  const bool by_source = FileSystemOf(place) == BTRFS_SUPER_MAGIC;
  struct stat file {};
  std::vector<std::string> disks;
  if (stat((by_source ? MountOf(place).source : place).c_str(), &file) == 0) {
    const dev_t number = by_source ? file.st_rdev : file.st_dev;
    AddDisks(root + "/sys/dev/block/" + std::to_string(major(number)) + ":" +
                 std::to_string(minor(number)),
             &disks);
  }
  return disks;
}

std::string VolatileBacking(const std::string& path, const std::string& root) {
  const std::string place = WrittenTo(path);
  const uint32_t type = FileSystemOf(place);
  if (place != path && (type == TMPFS_MAGIC || type == RAMFS_MAGIC)) {
    return type == TMPFS_MAGIC ? "an overlay on tmpfs" : "an overlay on ramfs";
  }
  for (const std::string& disk : DisksUnder(place, root)) {
    const std::string name = BaseName(disk);
    if (StartsWith(name, "zram")) {
      return "zram";
    }
    if (StartsWith(name, "ram")) {
      return "a RAM disk";
    }
    if (disk.find("/e820_pmem/") != std::string::npos &&
        ReservesRamAsPmem(root)) {
      return "RAM that memmap= has set aside";
    }
  }
  return "";
}

bool HasBadBlocks(const std::string& path, const std::string& root) {
  const std::vector<std::string> disks = DisksUnder(path, root);
  return std::any_of(disks.begin(), disks.end(), [](const std::string& disk) {
    return KernelText(disk + "/badblocks").find_first_not_of(" \n") !=
           std::string::npos;
  });
}

}  // namespace ROCKSDB_NAMESPACE::shale
