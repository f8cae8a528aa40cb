#include "shale/nvm_l0/posix.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "env/io_posix.h"

namespace ROCKSDB_NAMESPACE::shale {

IOStatus ErrnoStatus(const char* action, const std::string& path, int error) {
  return IOError(std::string("While ") + action, path,
                 error == EDQUOT ? ENOSPC : error);
}

Descriptor::~Descriptor() {
  if (valid()) {
    close(fd_);
  }
}

IOStatus OpenFile(const std::string& path, int flags, Descriptor* fd) {
  const int opened =
      TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, 0644));
  if (opened < 0) {
    return ErrnoStatus("opening", path);
  }
  *fd = Descriptor(opened);
  return IOStatus::OK();
}

IOStatus ReadAt(const Descriptor& fd, const std::string& path, uint64_t offset,
                size_t size, char* out, size_t* got) {
  for (*got = 0; *got < size;) {
    const ssize_t part = TEMP_FAILURE_RETRY(pread(
        fd.get(), out + *got, size - *got, static_cast<off_t>(offset + *got)));
    if (part <= 0) {
      return part == 0 ? IOStatus::OK() : ErrnoStatus("reading", path);
    }
    *got += part;
  }
  return IOStatus::OK();
}

IOStatus WriteAt(const Descriptor& fd, const std::string& path, uint64_t offset,
                 Slice data) {
  while (!data.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(
        pwrite(fd.get(), data.data(), data.size(), static_cast<off_t>(offset)));
    if (written < 0) {
      return ErrnoStatus("writing", path);
    }
    data.remove_prefix(written);
    offset += written;
  }
  return IOStatus::OK();
}

IOStatus Resize(const Descriptor& fd, const std::string& path, uint64_t size) {
  return TEMP_FAILURE_RETRY(ftruncate(fd.get(), static_cast<off_t>(size))) == 0
             ? IOStatus::OK()
             : ErrnoStatus("resizing", path);
}

IOStatus SyncFile(const Descriptor& fd, const std::string& path) {
  return fsync(fd.get()) == 0 ? IOStatus::OK() : ErrnoStatus("syncing", path);
}

IOStatus SyncDirectory(const std::string& path) {
  Descriptor fd;
  IOStatus s = OpenFile(path, O_RDONLY | O_DIRECTORY, &fd);
  return s.ok() ? SyncFile(fd, path) : s;
}

IOStatus Rename(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? IOStatus::OK()
                                               : ErrnoStatus("renaming", from);
}

IOStatus Unlink(const std::string& path) {
  return unlink(path.c_str()) == 0 || errno == ENOENT
             ? IOStatus::OK()
             : ErrnoStatus("deleting", path);
}

IOStatus ListDirectory(const std::string& path,
                       std::vector<std::string>* names) {
  names->clear();
  std::error_code error;
  for (std::filesystem::directory_iterator it(path, error), end;
       !error && it != end; it.increment(error)) {
    names->push_back(it->path().filename());
  }
  return error ? ErrnoStatus("listing", path, error.value()) : IOStatus::OK();
}

std::string Canonical(const std::string& path) {
  std::error_code error;
  const std::string resolved = std::filesystem::weakly_canonical(
      std::filesystem::absolute(path, error), error);
  return error ? path : DirName(resolved + "/.");
}

std::string DirName(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) {
    return ".";
  }
  const size_t last = path.find_last_not_of('/', slash);
  return last == std::string::npos ? "/" : path.substr(0, last + 1);
}

std::string BaseName(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace ROCKSDB_NAMESPACE::shale
