#include "shale/base/posix.h"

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

IOStatus OpenFile(const std::string& path, int flags, Descriptor* fd,
                  Reporter report, int mode) {
  const int opened =
      TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (opened < 0) {
    return report("opening", path, errno);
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
                 Slice data, Reporter report) {
  while (!data.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(
        pwrite(fd.get(), data.data(), data.size(), static_cast<off_t>(offset)));
    if (written < 0) {
      return report("writing", path, errno);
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

IOStatus SyncFile(const Descriptor& fd, const std::string& path,
                  Reporter report) {
  return fsync(fd.get()) == 0 ? IOStatus::OK() : report("syncing", path, errno);
}

IOStatus SyncDirectory(const std::string& path, Reporter report) {
  Descriptor fd;
  IOStatus s = OpenFile(path, O_RDONLY | O_DIRECTORY, &fd, report);
  return s.ok() ? SyncFile(fd, path, report) : s;
}

IOStatus Rename(const std::string& from, const std::string& to,
                Reporter report) {
  return rename(from.c_str(), to.c_str()) == 0
             ? IOStatus::OK()
             : report("renaming", from, errno);
}

IOStatus Unlink(const std::string& path) {
  return unlink(path.c_str()) == 0 || errno == ENOENT
             ? IOStatus::OK()
             : ErrnoStatus("deleting", path);
}

IOStatus ListDirectory(const std::string& path, std::vector<std::string>* names,
                       Reporter report) {
  names->clear();
  std::error_code error;
  for (std::filesystem::directory_iterator it(path, error), end;
       !error && it != end; it.increment(error)) {
    names->push_back(it->path().filename());
  }
  return error ? report("listing", path, error.value()) : IOStatus::OK();
}

IOStatus ReadSmallFile(const std::string& path, size_t limit,
                       std::string* contents, Reporter report) {
  contents->clear();
  Descriptor fd;
  IOStatus s = OpenFile(path, O_RDONLY, &fd, report);
  char buffer[kPageSize];
  while (s.ok() && contents->size() <= limit) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(read(fd.get(), buffer, sizeof(buffer)));
    if (size <= 0) {
      return size == 0 ? s : report("reading", path, errno);
    }
    contents->append(buffer, size);
  }
  return s.ok() ? IOStatus::Corruption(path + " is longer than " +
                                       std::to_string(limit) + " bytes")
                : s;
}

IOStatus ReplaceFile(const std::string& path, const Slice& contents,
                     Reporter report, int mode) {
  const std::string draft = path + ".new";
  Descriptor fd;
  IOStatus s = OpenFile(draft, O_WRONLY | O_CREAT | O_TRUNC, &fd, report, mode);
  if (s.ok()) {
    s = WriteAt(fd, draft, 0, contents, report);
  }
  if (s.ok()) {
    s = SyncFile(fd, draft, report);
  }
  if (s.ok()) {
    s = Rename(draft, path, report);
  }
  if (!s.ok()) {
    Unlink(draft).PermitUncheckedError();
    return s;
  }
  return SyncDirectory(DirName(path), report);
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
