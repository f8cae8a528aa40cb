#include "shale/env/tier_link.h"

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <filesystem>
#include <memory>

#include "rocksdb/file_system.h"
#include "shale/nvm_l0/namespace.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr char kUnfinishedSuffix[] = ".shale-copy";
constexpr char kLostTarget[] = "lost:/from-its-tier";
constexpr size_t kCopyBufferSize = 1 << 20;

IOStatus Copy(const std::string& from, const std::string& to) {
  std::unique_ptr<FSSequentialFile> source;
  IOStatus s = FileSystem::Default()->NewSequentialFile(from, FileOptions(),
                                                        &source, nullptr);
  Descriptor target;
  if (s.ok()) {
    s = OpenFile(to, O_WRONLY | O_CREAT | O_TRUNC, &target);
  }
  std::string buffer(kCopyBufferSize, '\0');
  for (uint64_t offset = 0; s.ok();) {
    Slice chunk;
    s = source->Read(buffer.size(), IOOptions(), &chunk, buffer.data(),
                     nullptr);
    if (s.ok() && chunk.empty()) {
      return SyncFile(target, to);
    }
    if (s.ok()) {
      s = WriteAt(target, to, offset, chunk);
      offset += chunk.size();
    }
  }
  return s;
}

}  // namespace

IOStatus ReadTierTarget(const std::string& path,
                        std::optional<std::string>* target) {
  char buffer[PATH_MAX];
  const ssize_t size = readlink(path.c_str(), buffer, sizeof(buffer));
  if (size < 0) {
    return errno == EINVAL || errno == ENOENT || errno == ENOTDIR
               ? IOStatus::OK()
               : ErrnoStatus("reading the link", path);
  }
  std::string text(buffer, size);
  if (NvmNamespace::Holds(text)) {
    *target = std::move(text);
  }
  return IOStatus::OK();
}

std::optional<std::string> TierTarget(const std::string& path) {
  std::optional<std::string> target;
  ReadTierTarget(path, &target).PermitUncheckedError();
  return target;
}

IOStatus FindTierLinks(const std::vector<std::string>& dirs,
                       std::vector<TierLink>* links) {
  links->clear();
  for (const std::string& dir : dirs) {
    std::vector<std::string> names;
    IOStatus s = ListDirectory(dir, &names);
    if (s.IsPathNotFound()) {
      continue;
    }
    for (size_t i = 0; s.ok() && i < names.size(); ++i) {
      const std::string path = dir + "/" + names[i];
      std::optional<std::string> target;
      s = ReadTierTarget(path, &target);
      if (target) {
        links->push_back({path, *target});
      }
    }
    if (!s.ok()) {
      return s;
    }
  }
  return IOStatus::OK();
}

IOStatus CopyOutOfTier(const std::string& link, const std::string& path) {
  const std::string draft = path + kUnfinishedSuffix;
  IOStatus s = Copy(link, draft);
  if (s.ok()) {
    s = Rename(draft, path);
  }
  if (!s.ok()) {
    Unlink(draft).PermitUncheckedError();
  }
  return s;
}

IOStatus Relink(const std::string& link, const std::string& target) {
  const std::string draft = link + kUnfinishedSuffix;
  return symlink(target.c_str(), draft.c_str()) == 0
             ? Rename(draft, link)
             : ErrnoStatus("linking", draft);
}

IOStatus MarkLost(const std::string& link) { return Relink(link, kLostTarget); }

bool IsMarkedLost(const std::string& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored) == kLostTarget;
}

void RemoveUnfinishedCopies(const std::string& dir) {
  std::vector<std::string> names;
  ListDirectory(dir, &names).PermitUncheckedError();
  const std::string prefix = dir + "/";
  for (const std::string& name : names) {
    if (EndsWith(name, kUnfinishedSuffix) && !IsTwin(name)) {
      Unlink(prefix + name).PermitUncheckedError();
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
