#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "shale/env/requests.h"
#include "shale/env/row_sync.h"
#include "shale/env/tier_link.h"
#include "shale/env/tiers.h"
#include "shale/env/unmapped_file.h"
#include "shale/hooks/file_system.h"
#include "shale/wal/end.h"
#include "shale/wal/reader.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Copies out of a mapping, as wrappers that decrypt in place need it to.
class MappedFile : public FSRandomAccessFile {
 public:
  explicit MappedFile(Mapping mapping) : mapping_(std::move(mapping)) {}

  IOStatus Read(uint64_t offset, size_t n, const IOOptions&, Slice* result,
                char* scratch, IODebugContext*) const override {
    const Slice& bytes = mapping_.bytes;
    offset = std::min<uint64_t>(offset, bytes.size());
    *result = Slice(bytes.data() + offset, std::min(n, bytes.size() - offset));
    if (scratch != nullptr) {
      std::memcpy(scratch, result->data(), result->size());
      *result = Slice(scratch, result->size());
    }
    return IOStatus::OK();
  }

  IOStatus Prefetch(uint64_t, size_t, const IOOptions&,
                    IODebugContext*) override {
    return IOStatus::OK();
  }

 private:
  const Mapping mapping_;
};

// The DB whose WAL `path` would be, if it wants that in persistent memory.
std::shared_ptr<Tiers> WalOwner(const std::string& path) {
  const std::string dir = DirName(path);
  const auto tiers = IsWalName(path) ? Tiers::Find(dir) : nullptr;
  return tiers != nullptr && tiers->TakesWalsIn(dir) ? tiers : nullptr;
}

// Calls `action` with the namespace and the name of a remote file. Nothing if
// `target` is not one.
template <class Action>
route::Result OnServer(const std::string& path,
                       const std::optional<std::string>& target,
                       const Action& action) {
  if (!target || !RemoteTier::Holds(*target)) {
    return std::nullopt;
  }
  const auto tiers = Tiers::Find(DirName(path));
  std::shared_ptr<RemoteTier> server = tiers ? tiers->remote() : nullptr;
  IOStatus s = server != nullptr && server->Owns(*target)
                   ? IOStatus::OK()
                   : RemoteTier::Follow({path, *target}, &server);
  return s.ok() ? action(server->space(), BaseName(*target)) : s;
}

// Spares other files a system call.
std::optional<std::string> TableTarget(const std::string& path) {
  return path.find(".sst") == std::string::npos ? std::nullopt
                                                : TierTarget(path);
}

// Calls `action` with the target of `path`, if that is a link into a tier. One
// that cannot be read must not pass for a file, which POSIX would move as it
// is.
template <class Action>
route::Result IfLinked(const std::string& path, const Action& action) {
  std::optional<std::string> target;
  IOStatus s = ReadTierTarget(path, &target);
  if (!s.ok()) {
    return s;
  }
  if (!target) {
    return std::nullopt;
  }
  return action(*target);
}

route::Result MoveOutOfTier(const std::string& from, const std::string& to) {
  IOStatus s = CopyOutOfTier(from, to);
  if (s.IsPathNotFound()) {
    return std::nullopt;
  }
  if (s.ok()) {
    s = SyncDirectory(DirName(to));
  }
  return s.ok() ? FileSystem::Default()->DeleteFile(from, IOOptions(), nullptr)
                : s;
}

// tmpfs may refuse direct IO, and DAX has no page cache to go around.
bool MustReadBuffered(const std::string& path, const FileOptions& options) {
  return options.use_direct_reads && TierTarget(path);
}

FileOptions Buffered(FileOptions options) {
  options.use_direct_reads = false;
  return options;
}

}  // namespace

void MappingRequest::MapNow() {
  const auto tiers = path.empty() ? nullptr : Tiers::Find(DirName(path));
  answered = !path.empty() && (tiers != nullptr ? tiers->Map(path, &mapping)
                                                : MapForReading(path, &mapping))
                                  .ok();
}

IOStatus ResolveDirectory(FileSystem* fs, const std::string& dir,
                          std::optional<std::string>* resolved) {
  PathRequest request;
  IOStatus s = fs->FileExists(dir + "/SHALE", IOOptions(), nullptr);
  resolved->reset();
  if (request.path) {
    *resolved = DirName(*request.path);
  }
  return request.path || s.IsNotFound() || s.IsPathNotFound() ? IOStatus::OK()
                                                              : s;
}

bool IsTierLink(const std::string& path) {
  return TierTarget(path).has_value();
}

namespace route {

Result Create(const std::string& path, const FileOptions&,
              std::unique_ptr<FSWritableFile>* file) {
  TableRequest* table = TableRequest::Current();
  if (table != nullptr && table->tiers != nullptr &&
      table->name == BaseName(path)) {
    table->dir = DirName(path);
    return table->row != nullptr ? table->tiers->NewCell(path, table, file)
                                 : table->tiers->NewRemoteTable(path, file);
  }
  const auto tiers = WalOwner(path);
  if (tiers == nullptr) {
    return std::nullopt;
  }
  // Creating a file replaces one of the same name, as in a retried WAL switch.
  const Result replaced = Delete(path);
  IOStatus s = replaced ? *replaced : Unlink(path);
  return s.ok() ? tiers->NewWal(path, file) : s;
}

void CreatedLocally(const std::string& path,
                    std::unique_ptr<FSWritableFile>* file) {
  const TableRequest* cell = TableRequest::Current();
  if (cell != nullptr && cell->row != nullptr && cell->name == BaseName(path)) {
    cell->row->Adopt(path, file);
  }
}

Result Reuse(const std::string& path, const std::string& old_path,
             const FileOptions& options,
             std::unique_ptr<FSWritableFile>* file) {
  if (WalOwner(path) == nullptr && !TierTarget(old_path)) {
    return std::nullopt;
  }
  FileSystem& fs = *FileSystem::Default();
  const auto tiers = Tiers::Find(DirName(old_path));
  const auto target = tiers != nullptr ? TierTarget(old_path) : std::nullopt;
  IOStatus s =
      target ? Unlink(old_path) : fs.DeleteFile(old_path, IOOptions(), nullptr);
  if (s.ok() && target) {
    tiers->ReleaseSoon({old_path, *target});
  }
  return s.ok() ? fs.NewWritableFile(path, options, file, nullptr) : s;
}

Result Open(const std::string& path, const FileOptions& options,
            std::unique_ptr<FSRandomAccessFile>* file) {
  if (Result s =
          OnServer(path, TableTarget(path), [&](auto& space, const auto& name) {
            return space.NewRandomAccessFile(name, file);
          })) {
    return s;
  }
  MappingRequest* request = MappingRequest::Current();
  if (request != nullptr && !request->answered) {
    request->path = path;
    if (request->may_map) {
      request->MapNow();
    }
    if (request->answered) {
      *file = std::make_unique<MappedFile>(request->mapping);
      return IOStatus::OK();
    }
    // If it cannot be read either, POSIX says why.
    const bool direct =
        options.use_direct_reads && !MustReadBuffered(path, options);
    if (NewUnmappedFile(path, direct, request->descriptors, file).ok()) {
      return IOStatus::OK();
    }
  }
  if (MustReadBuffered(path, options)) {
    return FileSystem::Default()->NewRandomAccessFile(path, Buffered(options),
                                                      file, nullptr);
  }
  return std::nullopt;
}

Result Open(const std::string& path, const FileOptions& options,
            std::unique_ptr<FSSequentialFile>* file) {
  if (Result s =
          OnServer(path, TableTarget(path), [&](auto& space, const auto& name) {
            return space.NewSequentialFile(name, file);
          })) {
    return s;
  }
  const auto follow = [&](const std::string& target) {
    return NewWalFollower(path, target, file);
  };
  if (Result s = IsWalName(path) ? IfLinked(path, follow) : std::nullopt) {
    return s;
  }
  if (MustReadBuffered(path, options)) {
    return FileSystem::Default()->NewSequentialFile(path, Buffered(options),
                                                    file, nullptr);
  }
  return std::nullopt;
}

Result Delete(const std::string& path) {
  const auto tiers = Tiers::Find(DirName(path));
  const auto target = tiers != nullptr ? TierTarget(path) : std::nullopt;
  if (!target) {
    return std::nullopt;
  }
  IOStatus s = Unlink(path);
  if (s.ok()) {
    tiers->Release({path, *target});
  }
  return s;
}

// A file that leaves its directory, for archive/ or lost/, leaves its tier.
Result Rename(const std::string& from, const std::string& to) {
  const auto move = [&](const std::string&) { return MoveOutOfTier(from, to); };
  return DirName(from) == DirName(to) ? std::nullopt : IfLinked(from, move);
}

// NotSupported would make a checkpoint copy its local files as well.
Result Link(const std::string& from, const std::string& to) {
  return IfLinked(from, [&](const std::string& target) {
    // A WAL may still grow, so it has no twin; and a reader writes nothing.
    const auto tiers =
        EndsWith(target, ".sst") ? Tiers::Find(DirName(from)) : nullptr;
    return tiers != nullptr ? tiers->twins().Link({from, target}, to)
                            : LinkOrCopy({from, target}, to);
  });
}

// Rate-limited deletion shrinks a file that has one link, step by step. That
// would pull a mapped file from under its readers.
Result CountLinks(const std::string& path, uint64_t* count) {
  if (!TierTarget(path) && !IsMapped(path)) {
    return std::nullopt;
  }
  *count = 2;
  return IOStatus::OK();
}

Result Exists(const std::string& path) {
  if (PathRequest* request = PathRequest::Current()) {
    request->path = path;
  }
  uint64_t size = 0;
  const Result s = Size(path, &size);
  return s && s->IsPathNotFound() ? IOStatus::NotFound() : s;
}

// POSIX would open the target, which a remote table does not have here.
Result IsDirectory(const std::string& path, bool* is_dir) {
  if (!TierTarget(path)) {
    return std::nullopt;
  }
  if (is_dir != nullptr) {
    *is_dir = false;
  }
  return IOStatus::OK();
}

Result Size(const std::string& path, uint64_t* size) {
  return OnServer(path, TableTarget(path), [&](auto& space, const auto& name) {
    return space.GetFileSize(name, size);
  });
}

Result WalSize(const std::string& path, uint64_t* size) {
  const auto measure = [&](const std::string& target) {
    // It may just have spilled.
    const IOStatus s = WalLength(target, size);
    return s.IsPathNotFound() ? std::nullopt : Result(s);
  };
  return IsWalName(path) ? IfLinked(path, measure) : std::nullopt;
}

Result ModificationTime(const std::string& path, uint64_t* time) {
  return OnServer(path, TableTarget(path), [&](auto& space, const auto& name) {
    return space.GetFileModificationTime(name, time);
  });
}

std::string PlaceOnDisk(const std::string& path) {
  return TierTarget(path) ? DirName(path) : path;
}

}  // namespace route
}  // namespace ROCKSDB_NAMESPACE::shale
