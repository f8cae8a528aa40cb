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

// Replaces a file atomically and durably.
IOStatus ReplaceFile(const std::string& dir, const std::string& name,
                     const Slice& contents) {
  const std::string path = dir + "/" + name;
  const std::string draft = path + ".new";
  const Fd fd(
      open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  SHALE_REMOTE_TRY(CheckCall(fd.valid() ? 0 : -1, "create", draft));
  SHALE_REMOTE_TRY(WriteFully(fd.get(), contents, 0, draft));
  SHALE_REMOTE_TRY(CheckCall(fsync(fd.get()), "sync", draft));
  SHALE_REMOTE_TRY(
      CheckCall(rename(draft.c_str(), path.c_str()), "replace", path));
  return SyncDirectory(dir);
}

std::string Checksum(const Slice& bytes) {
  return Encode(crc32c::Value(bytes.data(), bytes.size()));
}

}  // namespace

IOStatus CheckCall(int result, const char* verb, const std::string& path) {
  const int error = errno;
  return result == 0
             ? IOStatus::OK()
             : SystemError(std::string("cannot ") + verb + " " + path, error);
}

IOStatus ReadMeta(const std::string& space_dir, Meta* meta) {
  const std::string path = space_dir + "/META";
  std::string bytes;
  SHALE_REMOTE_TRY(ReadSmallFile(path, 3 * kMaxOwnerSize, &bytes));
  if (bytes.size() < 4 || bytes.substr(0, 4) != Checksum(bytes.substr(4)) ||
      !Decode(bytes.substr(4), meta)) {
    return IOStatus::Corruption(path + " fails its checksum");
  }
  return IOStatus::OK();
}

IOStatus WriteMeta(const std::string& space_dir, const Meta& meta) {
  const std::string bytes = Encode(meta);
  return ReplaceFile(space_dir, "META", Checksum(bytes) + bytes);
}

IOStatus OpenServerDirectory(const std::string& dir, Fd* lock) {
  SHALE_REMOTE_TRY(MakeDirectories(dir));
  *lock = Fd(open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  SHALE_REMOTE_TRY(CheckCall(lock->valid() ? 0 : -1, "open", dir));
  const int locked = flock(lock->get(), LOCK_EX | LOCK_NB);
  if (locked != 0 && errno == EWOULDBLOCK) {
    return IOStatus::Busy("another shale-server is using " + dir);
  }
  SHALE_REMOTE_TRY(CheckCall(locked, "lock", dir));
  if (!Exists(dir + "/FORMAT")) {
    if (Exists(dir + "/namespaces")) {
      return IOStatus::Corruption(dir + " has namespaces but no FORMAT file");
    }
    SHALE_REMOTE_TRY(ReplaceFile(dir, "FORMAT", kFormat));
  }
  std::string format;
  SHALE_REMOTE_TRY(ReadSmallFile(dir + "/FORMAT", 256, &format));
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
               : SyncDirectory(unsynced);
  };
  for (const fs::path& part : fs::path(dir).relative_path()) {
    const fs::path parent = std::exchange(path, path / part);
    if (struct stat status{}; lstat(path.c_str(), &status) != 0) {
      SHALE_REMOTE_TRY(CheckCall(errno == ENOENT ? 0 : -1, "examine", path));
      SHALE_REMOTE_TRY(settle());
      SHALE_REMOTE_TRY(CheckCall(mkdir(path.c_str(), 0750), "create", path));
    }
    unsynced = part.empty() ? unsynced : parent;
  }
  return settle();
}

IOStatus SyncDirectory(const std::string& dir) {
  const Fd fd(open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return CheckCall(fd.valid() ? fsync(fd.get()) : -1, "sync", dir);
}

IOStatus ListDirectory(const std::string& dir,
                       std::vector<std::string>* names) {
  names->clear();
  std::error_code error;
  for (fs::directory_iterator it(dir, error);
       !error && it != fs::directory_iterator(); it.increment(error)) {
    names->push_back(it->path().filename());
  }
  return error && error.value() != ENOENT
             ? SystemError("cannot list " + dir, error.value())
             : IOStatus::OK();
}

IOStatus RemoveTree(const std::string& dir) {
  std::error_code error;
  fs::remove_all(dir, error);
  return error ? SystemError("cannot remove " + dir, error.value())
               : IOStatus::OK();
}

bool Exists(const std::string& path) {
  // When in doubt, say yes: callers remove or overwrite what is absent.
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 || errno != ENOENT;
}

IOStatus WriteFully(int fd, const Slice& data, uint64_t offset,
                    const std::string& path) {
  for (size_t done = 0; done < data.size();) {
    const ssize_t n = pwrite(fd, data.data() + done, data.size() - done,
                             static_cast<off_t>(offset + done));
    if (n >= 0) {
      done += n;
    } else if (errno != EINTR) {
      return CheckCall(-1, "write", path);
    }
  }
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
