#include "shale/env/identity.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "shale/base/posix.h"
#include "test_util/sync_point.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Empty if the kernel gives none.
std::string HandleOf(const std::string& dir) {
  alignas(file_handle) char space[sizeof(file_handle) + MAX_HANDLE_SZ] = {};
  auto* const handle = reinterpret_cast<file_handle*>(space);
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount_id = 0;
  return name_to_handle_at(AT_FDCWD, dir.c_str(), handle, &mount_id,
                           AT_SYMLINK_FOLLOW) == 0
             ? "#" + Slice(space + sizeof(file_handle), handle->handle_bytes)
                         .ToString(/*hex=*/true)
             : "";
}

}  // namespace

IOStatus DirectoryIdentity::Read(const std::string& dir) {
  *this = DirectoryIdentity();
  struct statx info {};
  struct statfs fs {};
  if (statx(AT_FDCWD, dir.c_str(), 0, STATX_INO | STATX_BTIME, &info) != 0 ||
      statfs(dir.c_str(), &fs) != 0) {
    return ErrnoStatus("examining", dir);
  }
  kind = fs.f_type == OVERLAYFS_SUPER_MAGIC ? Kind::kOverlay
         : fs.f_type == NFS_SUPER_MAGIC     ? Kind::kNfs
                                            : Kind::kLocal;
  inode = std::to_string(info.stx_ino);
  if ((info.stx_mask & STATX_BTIME) != 0) {
    birth = "@" + std::to_string(info.stx_btime.tv_sec) + "." +
            std::to_string(info.stx_btime.tv_nsec);
  }
  TEST_SYNC_POINT_CALLBACK("shale::DirectoryIdentity::Read", this);
  if (kind == Kind::kNfs) {
    handle = HandleOf(dir);
  }
  return IOStatus::OK();
}

std::string DirectoryIdentity::ToString() const {
  return inode + (handle.empty() ? birth : handle);
}

bool DirectoryIdentity::Matches(const std::string& recorded) const {
  if (kind == Kind::kOverlay && !birth.empty()) {
    return EndsWith(recorded, birth);
  }
  return recorded == ToString() ||
         (kind == Kind::kNfs &&
          (recorded == inode || recorded == inode + birth));
}

}  // namespace ROCKSDB_NAMESPACE::shale
