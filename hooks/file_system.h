// The default file system: POSIX, with each open DB's files sent to their tier.
// It is the lowest layer, so encryption and users' wrappers stay above it.

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "rocksdb/file_system.h"

namespace ROCKSDB_NAMESPACE::shale {

// Each returns nothing if the call is left to POSIX.
namespace route {
using Result = std::optional<IOStatus>;
Result Create(const std::string& path, const FileOptions& options,
              std::unique_ptr<FSWritableFile>* file);
Result Reuse(const std::string& path, const std::string& old_path,
             const FileOptions& options, std::unique_ptr<FSWritableFile>* file);
Result Open(const std::string& path, const FileOptions& options,
            std::unique_ptr<FSRandomAccessFile>* file);
Result Open(const std::string& path, const FileOptions& options,
            std::unique_ptr<FSSequentialFile>* file);
Result Delete(const std::string& path);
Result Rename(const std::string& from, const std::string& to);
Result Link(const std::string& from, const std::string& to);
Result CountLinks(const std::string& path, uint64_t* count);
Result Exists(const std::string& path);
Result IsDirectory(const std::string& path, bool* is_dir);
Result Size(const std::string& path, uint64_t* size);
Result WalSize(const std::string& path, uint64_t* size);
Result ModificationTime(const std::string& path, uint64_t* time);

// POSIX has made `*file`. If it is a cell, its row takes over its sync.
void CreatedLocally(const std::string& path,
                    std::unique_ptr<FSWritableFile>* file);

// `path`, or the directory of a link. RocksDB asks for the free space at a
// compaction's input to learn whether its output will fit.
std::string PlaceOnDisk(const std::string& path);
}  // namespace route

// Whether `path` is a link that stands for a file in a tier.
bool IsTierLink(const std::string& path);

// Makes the file system that a shale:// URI names; nothing for other URIs.
std::optional<Status> FileSystemFromUri(const std::string& uri,
                                        std::shared_ptr<FileSystem>* result);

// A subclass and not a wrapper, so that its name and options stay POSIX's.
template <class Posix>
class Routed : public Posix {
 public:
  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<FSWritableFile>* file,
                           IODebugContext* dbg) override {
    if (const route::Result routed = route::Create(path, options, file)) {
      return *routed;
    }
    IOStatus s = Posix::NewWritableFile(path, options, file, dbg);
    if (s.ok()) {
      route::CreatedLocally(path, file);
    }
    return s;
  }

  IOStatus ReuseWritableFile(const std::string& path,
                             const std::string& old_path,
                             const FileOptions& options,
                             std::unique_ptr<FSWritableFile>* file,
                             IODebugContext* dbg) override {
    const route::Result s = route::Reuse(path, old_path, options, file);
    return s ? *s
             : Posix::ReuseWritableFile(path, old_path, options, file, dbg);
  }

  IOStatus NewRandomAccessFile(const std::string& path,
                               const FileOptions& options,
                               std::unique_ptr<FSRandomAccessFile>* file,
                               IODebugContext* dbg) override {
    const route::Result s = route::Open(path, options, file);
    return s ? *s : Posix::NewRandomAccessFile(path, options, file, dbg);
  }

  IOStatus NewSequentialFile(const std::string& path,
                             const FileOptions& options,
                             std::unique_ptr<FSSequentialFile>* file,
                             IODebugContext* dbg) override {
    const route::Result s = route::Open(path, options, file);
    return s ? *s : Posix::NewSequentialFile(path, options, file, dbg);
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* dbg) override {
    const route::Result s = route::Delete(path);
    return s ? *s : Posix::DeleteFile(path, options, dbg);
  }

  IOStatus RenameFile(const std::string& from, const std::string& to,
                      const IOOptions& options, IODebugContext* dbg) override {
    const route::Result s = route::Rename(from, to);
    return s ? *s : Posix::RenameFile(from, to, options, dbg);
  }

  IOStatus LinkFile(const std::string& from, const std::string& to,
                    const IOOptions& options, IODebugContext* dbg) override {
    const route::Result s = route::Link(from, to);
    return s ? *s : Posix::LinkFile(from, to, options, dbg);
  }

  IOStatus NumFileLinks(const std::string& path, const IOOptions& options,
                        uint64_t* count, IODebugContext* dbg) override {
    const route::Result s = route::CountLinks(path, count);
    return s ? *s : Posix::NumFileLinks(path, options, count, dbg);
  }

  IOStatus FileExists(const std::string& path, const IOOptions& options,
                      IODebugContext* dbg) override {
    const route::Result s = route::Exists(path);
    return s ? *s : Posix::FileExists(path, options, dbg);
  }

  IOStatus IsDirectory(const std::string& path, const IOOptions& options,
                       bool* is_dir, IODebugContext* dbg) override {
    const route::Result s = route::IsDirectory(path, is_dir);
    return s ? *s : Posix::IsDirectory(path, options, is_dir, dbg);
  }

  IOStatus GetFileSize(const std::string& path, const IOOptions& options,
                       uint64_t* size, IODebugContext* dbg) override {
    if (const route::Result wal = route::WalSize(path, size)) {
      return *wal;
    }
    IOStatus s = Posix::GetFileSize(path, options, size, dbg);
    const route::Result linked =
        s.ok() ? std::nullopt : route::Size(path, size);
    return linked ? *linked : s;
  }

  IOStatus GetFreeSpace(const std::string& path, const IOOptions& options,
                        uint64_t* bytes, IODebugContext* dbg) override {
    return Posix::GetFreeSpace(route::PlaceOnDisk(path), options, bytes, dbg);
  }

  IOStatus GetFileModificationTime(const std::string& path,
                                   const IOOptions& options, uint64_t* time,
                                   IODebugContext* dbg) override {
    IOStatus s = Posix::GetFileModificationTime(path, options, time, dbg);
    const route::Result linked =
        s.ok() ? std::nullopt : route::ModificationTime(path, time);
    return linked ? *linked : s;
  }
};

}  // namespace ROCKSDB_NAMESPACE::shale
