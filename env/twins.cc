#include "shale/env/twins.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "rocksdb/file_system.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Spare twins leave a tenth of the disk free, or this if it is less.
constexpr uint64_t kAmpleRoom = uint64_t{1} << 30;

IOStatus ListTwins(const std::string& dir, std::vector<std::string>* names) {
  IOStatus s = ListDirectory(dir, names);
  names->erase(std::remove_if(names->begin(), names->end(),
                              [](const auto& name) { return !IsTwin(name); }),
               names->end());
  return s.IsPathNotFound() ? IOStatus::OK() : s;
}

bool HasRoomFor(const std::string& dir, uint64_t spare_bytes) {
  std::error_code error;
  const auto disk = std::filesystem::space(dir, error);
  return error || disk.capacity == 0 ||
         disk.available >=
             std::max(spare_bytes,
                      std::min<uint64_t>(disk.capacity / 10, kAmpleRoom));
}

std::optional<uint64_t> SizeOf(const TierLink& table) {
  uint64_t size = 0;
  const IOStatus s = FileSystem::Default()->GetFileSize(table.path, IOOptions(),
                                                        &size, nullptr);
  return s.ok() ? std::optional(size) : std::nullopt;
}

// Whoever has a checkpoint can cut its files short, and so the twins.
bool LinkIfSized(const std::string& twin, std::optional<uint64_t> size,
                 const std::string& to) {
  struct stat file {};
  return lstat(twin.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
         size == static_cast<uint64_t>(file.st_size) &&
         link(twin.c_str(), to.c_str()) == 0;
}

IOStatus CopyToNewFile(const TierLink& file, const std::string& to) {
  struct stat existing {};
  return lstat(to.c_str(), &existing) == 0
             ? ErrnoStatus("linking to", to, EEXIST)
             : CopyOutOfTier(file.path, to);
}

}  // namespace

std::string TwinName(const std::string& target) {
  const std::string name = BaseName(target);
  return BaseName(DirName(target)) + "-" + name.substr(0, name.rfind('.')) +
         kTwinSuffix;
}

IOStatus LinkOrCopy(const TierLink& file, const std::string& to) {
  const std::string twin = DirName(file.path) + "/" + TwinName(file.target);
  return Slice(file.target).ends_with(".sst") &&
                 LinkIfSized(twin, SizeOf(file), to)
             ? IOStatus::OK()
             : CopyToNewFile(file, to);
}

IOStatus RemoveTwins(const std::string& db_dir) {
  std::vector<std::string> names;
  IOStatus s = ListTwins(db_dir, &names);
  const std::string prefix = db_dir + "/";
  for (size_t i = 0; s.ok() && i < names.size(); ++i) {
    s = Unlink(prefix + names[i]);
  }
  return s;
}

void Twins::Adopt(const std::vector<std::string>& link_dirs) {
  std::vector<std::string> names;
  ListTwins(dir_, &names).PermitUncheckedError();
  std::vector<TierLink> links;
  if (!names.empty()) {
    FindTierLinks(link_dirs, &links).PermitUncheckedError();
  }
  std::set<std::string> wanted;
  for (const TierLink& link : links) {
    wanted.insert(TwinName(link.target));
  }
  for (const std::string& name : names) {
    struct stat file {};
    if (wanted.count(name) > 0 && lstat(PathOf(name).c_str(), &file) == 0) {
      Add(name, file.st_size);
    } else {
      Unlink(PathOf(name)).PermitUncheckedError();
    }
  }
}

IOStatus Twins::Link(const TierLink& table, const std::string& to) {
  const std::string name = TwinName(table.target);
  // Of two checkpoints at once, one copies and the other then links.
  std::unique_lock lock(mutex_);
  done_.wait(lock, [&] { return busy_.insert(name).second; });
  auto known = twins_.find(name);
  const Twin twin = known == twins_.end() ? Twin() : known->second;
  lock.unlock();
  const std::optional<uint64_t> size =
      twin.compared ? twin.size : SizeOf(table);
  const bool linked = LinkIfSized(PathOf(name), size, to);
  IOStatus s = linked ? IOStatus::OK() : Copy(table, to);
  lock.lock();
  counts_.links += linked ? 1 : 0;
  known = twins_.find(name);
  if (linked && known != twins_.end()) {
    known->second.compared = known->second.size == size;
  }
  busy_.erase(name);
  done_.notify_all();
  return s;
}

IOStatus Twins::Copy(const TierLink& table, const std::string& to) {
  IOStatus s = CopyToNewFile(table, to);
  struct stat copy {};
  struct stat home {};
  const bool copied = s.ok() && lstat(to.c_str(), &copy) == 0;
  // The checkpoint will be removed, and must take its space with it.
  if (s.IsNoSpace() && stat(DirName(to).c_str(), &copy) == 0 &&
      stat(dir_.c_str(), &home) == 0 && copy.st_dev == home.st_dev) {
    for (const std::string& name : Names()) {
      Remove(name);
    }
  }
  if (!copied) {
    return s;
  }
  const std::string name = TwinName(table.target);
  const std::string twin = PathOf(name);
  // Between file systems the error is EEXIST too, and that twin may be good.
  int result = link(to.c_str(), twin.c_str());
  if (result != 0 && errno == EEXIST && lstat(twin.c_str(), &home) == 0 &&
      home.st_size != copy.st_size && Unlink(twin).ok()) {
    result = link(to.c_str(), twin.c_str());
  }
  if (result == 0) {
    Add(name, copy.st_size);
    // A table that was deleted meanwhile had no twin to drop.
    if (TierTarget(table.path) != table.target) {
      Remove(name);
    }
  }
  const std::lock_guard lock(mutex_);
  ++counts_.copies;
  counts_.copied_bytes += copy.st_size;
  return s;
}

void Twins::Trim(std::chrono::seconds idle) {
  std::vector<std::string> spare;
  uint64_t spare_bytes = 0;
  for (const std::string& name : Names()) {
    struct stat file {};
    const bool found = lstat(PathOf(name).c_str(), &file) == 0;
    if (found && file.st_nlink > 1) {
      continue;
    }
    // The removal of a link sets the change time, which outlasts the process.
    if (!found ||
        std::abs(std::time(nullptr) - file.st_ctime) >= idle.count()) {
      Remove(name);
    } else {
      spare.push_back(name);
      spare_bytes += file.st_size;
    }
  }
  if (!spare.empty() && !HasRoomFor(dir_, spare_bytes)) {
    for (const std::string& name : spare) {
      Remove(name);
    }
  }
}

Twins::Counts Twins::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void Twins::Add(const std::string& name, uint64_t size) {
  const std::lock_guard lock(mutex_);
  counts_.bytes += size - std::exchange(twins_[name], Twin{size}).size;
}

void Twins::Remove(const std::string& name) {
  std::unique_lock lock(mutex_);
  if (const auto twin = twins_.extract(name)) {
    counts_.bytes -= twin.mapped().size;
    lock.unlock();
    // If this fails, the next writable open finds it again.
    Unlink(PathOf(name)).PermitUncheckedError();
  }
}

std::vector<std::string> Twins::Names() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  names.reserve(twins_.size());
  for (const auto& [name, twin] : twins_) {
    names.push_back(name);
  }
  return names;
}

}  // namespace ROCKSDB_NAMESPACE::shale
