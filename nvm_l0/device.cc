#include "shale/nvm_l0/device.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <limits>
#include <map>
#include <mutex>

#include "shale/nvm_l0/backing.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kUnknownBytes = std::numeric_limits<int64_t>::max();

Descriptor OpenNamelessFile(const std::string& dir) {
  Descriptor fd(open(dir.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  if (fd.valid() || errno != EOPNOTSUPP) {
    return fd;
  }
  std::string name = dir + "/.shale-probe-XXXXXX";
  Descriptor named(mkostemp(name.data(), O_CLOEXEC));
  if (named.valid()) {
    unlink(name.c_str());
  }
  return named;
}

IOStatus Unusable(const std::string& dir, int error) {
  const std::string subject = "nvm_dir " + dir;
  switch (error) {
    case ENOENT:
      return IOStatus::InvalidArgument(
          subject + " does not exist; create or mount it, or change nvm_dir");
    case ENOTDIR:
      return IOStatus::InvalidArgument(
          subject + " is not a directory; name a directory on the device");
    default:
      return IOStatus::InvalidArgument(
          subject + " is not writable (" + errnoStr(error) +
          "); mount it read-write and give this user write permission, or "
          "change nvm_dir");
  }
}

void Measure(const std::string& dir, DeviceInfo* info) {
  struct statvfs fs {};
  const bool known = statvfs(dir.c_str(), &fs) == 0 && fs.f_blocks > 0;
  info->total_bytes = known ? fs.f_blocks * fs.f_frsize : kUnknownBytes;
  info->free_bytes = known ? fs.f_bavail * fs.f_frsize : kUnknownBytes;
}

}  // namespace

IOStatus ProbeDevice(const std::string& dir, bool allow_volatile,
                     DeviceInfo* info, bool has_files) {
  Measure(dir, info);
  const Descriptor fd = OpenNamelessFile(dir);
  if (!fd.valid()) {
    // A full device is usable: what does not fit spills.
    return errno == ENOSPC || errno == EDQUOT ? IOStatus::OK()
                                              : Unusable(dir, errno);
  }
  std::unique_ptr<WritableMapping> mapping;
  IOStatus s = WritableMapping::Map(fd, dir, kPageSize, &mapping);
  if (s.IsNotSupported()) {
    return s;
  }
  if (!s.ok()) {
    return IOStatus::InvalidArgument("nvm_dir " + dir + " cannot be mapped (" +
                                     s.ToString() +
                                     "); use a local file system");
  }
  info->persistence = mapping->persistence();
  const bool in_memory = info->persistence == Persistence::kVolatile;
  info->volatile_backing = in_memory ? "tmpfs or ramfs" : VolatileBacking(dir);
  if (!info->volatile_backing.empty() && !allow_volatile &&
      (in_memory || !has_files)) {
    return IOStatus::InvalidArgument(
        "nvm_dir " + dir + " is on " + info->volatile_backing +
        ", which a reboot empties; use a persistent device, or "
        "accept the loss with nvm_allow_volatile=true");
  }
  return IOStatus::OK();
}

uint64_t FreeBytes(const std::string& dir) {
  DeviceInfo info;
  Measure(dir, &info);
  return info.free_bytes;
}

std::shared_ptr<std::atomic<uint64_t>> SharedUsage(const std::string& dir) {
  static std::mutex mutex;
  static auto* const devices =
      new std::map<std::string, std::shared_ptr<std::atomic<uint64_t>>>;
  const std::lock_guard lock(mutex);
  auto& usage = (*devices)[dir];
  if (usage == nullptr) {
    usage = std::make_shared<std::atomic<uint64_t>>(0);
  }
  return usage;
}

}  // namespace ROCKSDB_NAMESPACE::shale
