#include "shale/env/tiers.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "shale/env/ownership.h"
#include "shale/env/spilling_file.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A free cell that no flush has wanted for this long is deleted.
constexpr std::chrono::seconds kFreeListIdle{10};

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Tiers>> by_dir;
};

Registry& OpenDbs() {
  static auto* const registry = new Registry;
  return *registry;
}

// How a DB directory stands towards the namespace that its SHALE file names.
struct Survey {
  IOStatus Take(const std::string& db_dir, const ShaleFile& file) {
    place = file.nvm_namespace;
    IOStatus s = DescribeOwner(db_dir, file.generation, &self);
    if (s.ok()) {
      s = FindTierLinks(file.LinkDirs(db_dir), &links);
    }
    if (s.ok() && !place.empty()) {
      s = NvmNamespace(place).ReadOwner(&recorded);
      if (s.ok()) {
        standing = StandingOf(self, recorded);
      } else if (s.IsPathNotFound()) {
        s = IOStatus::OK();
      }
    }
    return s;
  }

  // Finds nothing in a DB without a SHALE file.
  IOStatus TakeIfTiered(const std::string& db_dir) {
    ShaleFile file;
    IOStatus s = file.Read(db_dir);
    if (s.IsPathNotFound()) {
      return IOStatus::OK();
    }
    return s.ok() ? Take(Canonical(db_dir), file) : s;
  }

  IOStatus Verdict() const {
    for (const TierLink& link : links) {
      if (DirName(link.target) != place) {
        return IOStatus::Corruption(
            link.path + " points to " + link.target +
            ", in a namespace that the SHALE file does not name; restore that "
            "file, or the DB from a backup");
      }
    }
    return CheckUsable(standing, place, self, recorded, links);
  }

  std::string place;
  std::vector<TierLink> links;
  Owner self;
  Owner recorded;
  Standing standing = Standing::kMissing;
};

// An SstFileManager is about to delete it, perhaps even after Close.
bool IsTrash(const TierLink& link) {
  return Slice(link.path).ends_with(".trash");
}

IOStatus ReadIfPresent(const std::string& db_dir, ShaleFile* file) {
  IOStatus s = file->Read(db_dir);
  return s.IsPathNotFound() ? IOStatus::OK() : s;
}

IOStatus CheckOnce(const std::string& db_dir) {
  Survey survey;
  IOStatus s = survey.TakeIfTiered(db_dir);
  return s.ok() ? survey.Verdict() : s;
}

}  // namespace

Tiers::Tiers(const TierOptions& options)
    : options_(options),
      db_dir_(Canonical(options.db_dir)),
      spills_(std::make_shared<std::atomic<uint64_t>>(0)) {}

IOStatus Tiers::Check(const std::string& db_dir) {
  // A writer that opens between our two reads makes its own DB look outdated.
  return CheckOnce(db_dir).ok() ? IOStatus::OK() : CheckOnce(db_dir);
}

IOStatus Tiers::Open(const TierOptions& options, std::shared_ptr<Tiers>* out) {
  std::shared_ptr<Tiers> tiers(new Tiers(options));
  IOStatus s = tiers->Settle();
  if (s.ok()) {
    s = tiers->ClaimNvm();
  }
  if (s.ok()) {
    tiers->Register(options.db_dir);
    for (const std::string& dir : options.data_dirs) {
      tiers->Register(dir);
    }
    *out = std::move(tiers);
  }
  return s;
}

// Leaves `file_` naming a namespace only if it is ours and stays in use.
IOStatus Tiers::Settle() {
  IOStatus s = ReadIfPresent(db_dir_, &file_);
  for (const std::string& dir : options_.data_dirs) {
    file_.AddLinkDir(db_dir_, dir);
  }
  Survey survey;
  if (s.ok()) {
    s = survey.Take(db_dir_, file_);
  }
  const bool owner = survey.standing == Standing::kOwner;
  if (s.ok() && (owner || (survey.standing == Standing::kCopy &&
                           !survey.links.empty()))) {
    // Look again under the lock, which keeps the owner from changing anything.
    namespace_ = std::make_unique<NvmNamespace>(file_.nvm_namespace);
    s = namespace_->Lock();
    survey = Survey();
    if (s.ok()) {
      s = survey.Take(db_dir_, file_);
    }
  }
  if (s.ok()) {
    s = survey.Verdict();
  }
  if (!s.ok()) {
    return s;
  }
  for (const std::string& dir : file_.LinkDirs(db_dir_)) {
    RemoveUnfinishedCopies(dir);
  }
  if (owner && DirName(file_.nvm_namespace) == options_.nvm_dir) {
    return IOStatus::OK();
  }
  s = Evacuate(survey.links);
  if (s.ok() && owner) {
    s = namespace_->Remove();
  } else if (s.ok() && survey.standing != Standing::kMissing) {
    Warn(options_.log,
         "Shale: this DB is a copy of %s, which keeps %s. If that DB "
         "is gone for good, delete that directory.",
         survey.recorded.db_path.c_str(), survey.place.c_str());
  }
  namespace_.reset();
  file_.nvm_namespace.clear();
  return s;
}

IOStatus Tiers::Evacuate(const std::vector<TierLink>& links) {
  std::set<std::string> dirs;
  for (const TierLink& link : links) {
    // A link to nothing is left over from a crash, or RocksDB will report it.
    std::error_code error;
    const bool there = std::filesystem::exists(link.target, error) || error;
    IOStatus s = there && !IsTrash(link) ? CopyOutOfTier(link.path, link.path)
                                         : Unlink(link.path);
    if (!s.ok()) {
      return s;
    }
    dirs.insert(DirName(link.path));
  }
  for (const std::string& dir : dirs) {
    IOStatus s = SyncDirectory(dir);
    if (!s.ok()) {
      return s;
    }
  }
  if (!links.empty()) {
    Info(options_.log, "Shale: copied %zu files in from %s", links.size(),
         file_.nvm_namespace.c_str());
  }
  return IOStatus::OK();
}

IOStatus Tiers::ClaimNvm() {
  const bool fresh = namespace_ == nullptr && !options_.nvm_dir.empty();
  if (fresh) {
    file_.nvm_namespace = NvmNamespace::NewPath(options_.nvm_dir);
    namespace_ = std::make_unique<NvmNamespace>(file_.nvm_namespace);
  }
  file_.settings = options_.settings;
  ++file_.generation;
  IOStatus s = file_.Write(db_dir_);
  if (!s.ok() || namespace_ == nullptr) {
    return s;
  }
  Owner self;
  s = DescribeOwner(db_dir_, file_.generation, &self);
  if (s.ok()) {
    s = namespace_->Claim(self);
  }
  if (fresh && !s.ok()) {
    namespace_->Remove().PermitUncheckedError();
    if (s.IsNoSpace()) {
      Warn(options_.log,
           "Shale: nvm_dir is full; all files spill until reopen");
      return IOStatus::OK();
    }
  }
  if (s.ok()) {
    s = Container::Open(file_.nvm_namespace, file_.generation, options_.limits,
                        &container_);
  }
  if (s.ok() && !container_->recycles()) {
    Warn(options_.log,
         "Shale: cells are not recycled, for want of an inotify "
         "watch; raise fs.inotify.max_user_instances");
  }
  return s;
}

IOStatus Tiers::CheckDestroy(const std::string& db_dir) {
  Survey survey;
  return survey.TakeIfTiered(db_dir);
}

IOStatus Tiers::Destroy(const std::string& db_dir) {
  Survey survey;
  IOStatus s = survey.TakeIfTiered(db_dir);
  if (s.ok() && survey.standing == Standing::kOwner) {
    NvmNamespace space(survey.place);
    s = space.Lock();
    if (s.ok()) {
      s = space.Remove();
    }
  }
  for (const TierLink& link : survey.links) {
    if (s.ok() && IsTrash(link)) {
      s = Unlink(link.path);
    }
  }
  return s.ok() ? Unlink(ShaleFile::Path(db_dir)) : s;
}

uint64_t Tiers::StoredNvmBytes(const std::string& db_dir) {
  ShaleFile file;
  std::vector<TierLink> links;
  uint64_t bytes = 0;
  if (file.Read(db_dir).ok() &&
      FindTierLinks(file.LinkDirs(db_dir), &links).ok()) {
    for (const TierLink& link : links) {
      std::error_code error;
      const uint64_t size = std::filesystem::file_size(link.target, error);
      bytes += error ? 0 : RoundUpToPage(size);
    }
  }
  return bytes;
}

std::shared_ptr<Tiers> Tiers::Find(const std::string& dir) {
  Registry& registry = OpenDbs();
  const std::lock_guard lock(registry.mutex);
  const auto it = registry.by_dir.find(dir);
  return it == registry.by_dir.end() ? nullptr : it->second.lock();
}

void Tiers::Register(const std::string& dir) {
  registered_.insert(dir);
  const std::lock_guard lock(OpenDbs().mutex);
  OpenDbs().by_dir[dir] = weak_from_this();
}

// A column family made after Open may bring a directory of its own.
IOStatus Tiers::AddDirectory(const std::string& dir) {
  const std::lock_guard lock(mutex_);
  if (registered_.count(dir) > 0) {
    return IOStatus::OK();
  }
  file_.AddLinkDir(db_dir_, dir);
  IOStatus s = file_.Write(db_dir_);
  if (s.ok()) {
    Register(dir);
  }
  return s;
}

std::optional<IOStatus> Tiers::NewCell(const std::string& path,
                                       uint64_t expected_size,
                                       std::unique_ptr<FSWritableFile>* file) {
  if (options_.nvm_dir.empty()) {
    return std::nullopt;
  }
  IOStatus s = AddDirectory(DirName(path));
  if (!s.ok()) {
    return s;
  }
  std::unique_ptr<NvmFile> nvm;
  s = container_ == nullptr ? IOStatus::NoSpace()
                            : NvmFile::NewCell(container_, expected_size, &nvm);
  return Link(path, s, std::move(nvm), file);
}

std::optional<IOStatus> Tiers::NewWal(const std::string& path,
                                      std::unique_ptr<FSWritableFile>* file) {
  std::unique_ptr<NvmFile> nvm;
  const IOStatus s = container_ == nullptr
                         ? IOStatus::NoSpace()
                         : NvmFile::NewWal(container_, options_.wal_size, &nvm);
  return Link(path, s, std::move(nvm), file);
}

std::optional<IOStatus> Tiers::Link(const std::string& path,
                                    const IOStatus& created,
                                    std::unique_ptr<NvmFile> nvm,
                                    std::unique_ptr<FSWritableFile>* file) {
  if (created.IsNoSpace()) {
    ++*spills_;
    return std::nullopt;
  }
  return created.ok() ? NewSpillingFile(path, std::move(nvm), spills_, file)
                      : created;
}

bool Tiers::Owns(const std::string& target) const {
  return container_ != nullptr && DirName(target) == container_->dir();
}

IOStatus Tiers::Map(const std::string& path, Mapping* mapping) {
  const std::optional<std::string> target = TierTarget(path);
  return target && Owns(*target) ? container_->Map(BaseName(*target), mapping)
                                 : MapForReading(path, mapping);
}

void Tiers::Release(const std::string& target) {
  if (Owns(target)) {
    container_->Remove(BaseName(target));
  }
}

IOStatus Tiers::SyncCells() {
  return container_ == nullptr ? IOStatus::OK()
                               : SyncDirectory(container_->dir());
}

void Tiers::CollectOrphans() {
  const std::lock_guard lock(mutex_);
  std::vector<TierLink> links;
  if (container_ == nullptr ||
      !FindTierLinks(file_.LinkDirs(db_dir_), &links).ok()) {
    return;
  }
  std::set<std::string> linked;
  for (const TierLink& link : links) {
    linked.insert(BaseName(link.target));
  }
  container_->RemoveAllBut(linked);
}

void Tiers::TrimFreeList() {
  if (container_ != nullptr) {
    container_->Trim(kFreeListIdle);
  }
}

void Tiers::Close() {
  const std::lock_guard lock(mutex_);
  {
    const std::lock_guard registry_lock(OpenDbs().mutex);
    for (const std::string& dir : std::exchange(registered_, {})) {
      if (OpenDbs().by_dir[dir].lock().get() == this) {
        OpenDbs().by_dir.erase(dir);
      }
    }
  }
  if (container_ != nullptr) {
    container_->Close();
  }
  namespace_.reset();
}

Container::Usage Tiers::usage() const {
  return container_ == nullptr ? Container::Usage() : container_->usage();
}

}  // namespace ROCKSDB_NAMESPACE::shale
