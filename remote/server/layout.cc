#include "shale/remote/server/layout.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <filesystem>

#include "shale/remote/protocol.h"
#include "util/crc32c.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

namespace fs = std::filesystem;

constexpr char kFormat[] = "shale-server layout 1\n";

constexpr int kPrivate = 0600;

std::string Checksum(const Slice& bytes) {
  return Encode(crc32c::Value(bytes.data(), bytes.size()));
}

}  // namespace

IOStatus CheckCall(int result, const char* action, const std::string& path) {
  return result == 0 ? IOStatus::OK() : SystemError(action, path, errno);
}

IOStatus ReadMeta(const std::string& space_dir, Meta* meta) {
  const std::string path = space_dir + "/META";
  std::string bytes;
  SHALE_REMOTE_TRY(ReadSmallFile(path, 3 * kMaxOwnerSize, &bytes, SystemError));
  if (bytes.size() < 4 || bytes.substr(0, 4) != Checksum(bytes.substr(4)) ||
      !Decode(bytes.substr(4), meta)) {
    return IOStatus::Corruption(path + " fails its checksum");
  }
  return IOStatus::OK();
}

IOStatus WriteMeta(const std::string& space_dir, const Meta& meta) {
  const std::string bytes = Encode(meta);
  return ReplaceFile(space_dir + "/META", Checksum(bytes) + bytes, SystemError,
                     kPrivate);
}

IOStatus OpenServerDirectory(const std::string& dir, Descriptor* lock) {
  SHALE_REMOTE_TRY(MakeDirectories(dir));
  SHALE_REMOTE_TRY(OpenFile(dir, O_RDONLY | O_DIRECTORY, lock, SystemError));
  const int locked = flock(lock->get(), LOCK_EX | LOCK_NB);
  if (locked != 0 && errno == EWOULDBLOCK) {
    return IOStatus::Busy("another shale-server is using " + dir);
  }
  SHALE_REMOTE_TRY(CheckCall(locked, "locking", dir));
  if (!Exists(dir + "/FORMAT")) {
    if (Exists(dir + "/namespaces")) {
      return IOStatus::Corruption(dir + " has namespaces but no FORMAT file");
    }
    SHALE_REMOTE_TRY(
        ReplaceFile(dir + "/FORMAT", kFormat, SystemError, kPrivate));
  }
  std::string format;
  SHALE_REMOTE_TRY(ReadSmallFile(dir + "/FORMAT", 256, &format, SystemError));
  if (format != kFormat) {
    return IOStatus::NotSupported(dir + "/FORMAT says '" +
                                  format.substr(0, format.find('\n')) +
                                  "', and this server knows only layout 1");
  }
  return MakeDirectories(dir + "/namespaces");
}

std::string FormatFileId(uint64_t id) {
  std::string text(16, '0');
  for (size_t i = text.size(); i > 0; --i, id >>= 4) {
    text[i - 1] = "0123456789abcdef"[id & 15];
  }
  return text;
}

std::optional<uint64_t> ParseFileId(const std::string& text) {
  uint64_t id = 0;
  std::from_chars(text.data(), text.data() + text.size(), id, 16);
  return FormatFileId(id) == text ? std::optional(id) : std::nullopt;
}

IOStatus MakeDirectories(const std::string& dir) {
  fs::path path = fs::path(dir).is_absolute() ? "/" : ".";
  // Each directory is synced into its parent before the next is made. So is the
  // last that exists, since an earlier call may have ended just after making
  // it.
  fs::path unsynced;
  const auto settle = [&] {
    return unsynced.empty() || access(unsynced.c_str(), R_OK | W_OK) != 0
               ? IOStatus::OK()
               : SyncDirectory(unsynced, SystemError);
  };
  for (const fs::path& part : fs::path(dir).relative_path()) {
    const fs::path parent = std::exchange(path, path / part);
    if (struct stat status{}; lstat(path.c_str(), &status) != 0) {
      SHALE_REMOTE_TRY(CheckCall(errno == ENOENT ? 0 : -1, "examining", path));
      SHALE_REMOTE_TRY(settle());
      SHALE_REMOTE_TRY(CheckCall(mkdir(path.c_str(), 0750), "creating", path));
    }
    unsynced = part.empty() ? unsynced : parent;
  }
  return settle();
}

IOStatus ListIfPresent(const std::string& dir,
                       std::vector<std::string>* names) {
  return ListDirectory(
      dir, names, [](const char* action, const std::string& path, int error) {
        return error == ENOENT ? IOStatus::OK()
                               : SystemError(action, path, error);
      });
}

IOStatus RemoveTree(const std::string& dir) {
  std::error_code error;
  fs::remove_all(dir, error);
  return error ? SystemError("removing", dir, error.value()) : IOStatus::OK();
}

bool Exists(const std::string& path) {
  // When in doubt, say yes: callers remove or overwrite what is absent.
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 || errno != ENOENT;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
