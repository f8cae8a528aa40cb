#include "shale/env/tiers.h"

#include <map>

#include "shale/base/link_syncing_file.h"
#include "shale/env/disposable.h"
#include "shale/env/ownership.h"
#include "shale/env/removal_watch.h"
#include "shale/env/spilling_file.h"
#include "shale/wal/reader.h"
#include "shale/wal/writer.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A free file that nobody has wanted for this long is deleted.
constexpr std::chrono::seconds kFreeListIdle{10};

// Flink deletes each checkpoint at once, and takes the next minutes later.
constexpr std::chrono::hours kTwinIdle{1};

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Tiers>> by_dir;
};

Registry& OpenDbs() {
  static auto* const registry = new Registry;
  return *registry;
}

}  // namespace

Tiers::Tiers(const TierOptions& options)
    : options_(options),
      db_dir_(Canonical(options.db_dir)),
      spills_(std::make_shared<std::atomic<uint64_t>>(0)) {}

IOStatus Tiers::Open(const TierOptions& options, std::shared_ptr<Tiers>* out) {
  std::shared_ptr<Tiers> tiers(new Tiers(options));
  ShaleFile& file = tiers->file_;
  IOStatus s = file.Read(tiers->db_dir_);
  if (!s.ok() && !s.IsPathNotFound()) {
    return s;
  }
  Owner self;
  s = DescribeOwner(tiers->db_dir_, file.generation, &self);
  if (!s.ok()) {
    return s;
  }
  file.ForgetOutsideDirsIfCopy(self.identity);
  file.settings = options.settings;
  for (const std::string& dir : options.data_dirs) {
    file.AddLinkDir(tiers->db_dir_, dir);
  }
  if (file.generation == 0) {
    RecallNamespace(self, &file);
  }
  Logger* const log = options.log.get();
  s = UnmarkDisposable(tiers->db_dir_);
  if (s.ok() && !options.nvm_dir.empty()) {
    ReclaimAtOpen(options.nvm_dir, file.nvm_namespace, log);
  }
  if (s.ok()) {
    s = tiers->namespaces_.Begin(tiers->db_dir_, options.nvm_dir,
                                 options.remote, log, &file);
  }
  if (s.ok() && tiers->remote() != nullptr) {
    ReclaimAtOpen(*tiers->remote(), log);
  }
  if (s.ok() && options.disposable) {
    if (const IOStatus marked = MarkDisposable(tiers->db_dir_, file);
        !marked.ok()) {
      Warn(log, "Shale: this DB's namespaces will not be reclaimed: %s",
           marked.ToString().c_str());
    }
    tiers->witness_ = WitnessOf(tiers->db_dir_);
  }
  if (s.ok() && tiers->namespaces_.nvm != nullptr) {
    s = CheckWalFormats(file.nvm_namespace);
  }
  if (s.ok() && tiers->namespaces_.nvm != nullptr) {
    s = tiers->shutdowns_.emplace(file.nvm_namespace).Begin();
    // A DB must open on a full device too, or it could never drain it.
    if (s.IsNoSpace()) {
      Warn(options.log,
           "Shale: nvm_dir is full, so its count of unsafe shutdowns is not "
           "recorded");
      s = IOStatus::OK();
    }
  }
  if (s.ok() && tiers->namespaces_.nvm != nullptr) {
    s = Container::Open(file.nvm_namespace, file.generation, options.limits,
                        &tiers->container_);
  }
  if (!s.ok()) {
    return s;
  }
  if (tiers->container_ != nullptr) {
    tiers->container_->MapWals(options.map_wals);
  }
  if (tiers->container_ != nullptr && !tiers->container_->recycles()) {
    Warn(options.log,
         "Shale: files are not recycled, for want of an inotify watch; raise "
         "fs.inotify.max_user_instances");
  }
  tiers->twins_.Adopt(file.LinkDirs(tiers->db_dir_));
  tiers->Register(options.db_dir);
  for (const std::string& dir : options.data_dirs) {
    tiers->Register(dir);
  }
  *out = std::move(tiers);
  return s;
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
                                       TableRequest* request,
                                       std::unique_ptr<FSWritableFile>* file) {
  if (options_.nvm_dir.empty()) {
    return std::nullopt;
  }
  IOStatus s = AddDirectory(DirName(path));
  if (!s.ok()) {
    return s;
  }
  std::unique_ptr<NvmFile> nvm;
  s = container_ == nullptr
          ? IOStatus::NoSpace()
          : NvmFile::NewCell(container_, request->expected_size, &nvm);
  request->length_to_fill = s.ok() ? nvm->LengthToFill() : 0;
  return Link(path, s, std::move(nvm), file);
}

std::optional<IOStatus> Tiers::NewWal(const std::string& path,
                                      std::unique_ptr<FSWritableFile>* file) {
  std::unique_ptr<NvmFile> nvm;
  const IOStatus s = container_ == nullptr
                         ? IOStatus::NoSpace()
                         : NewWalFile(container_, options_.wal_size, &nvm);
  std::optional<IOStatus> linked = Link(path, s, std::move(nvm), file);
  if (linked && linked->ok()) {
    *file = NewWalWriter(path, std::move(*file));
  }
  return linked;
}

IOStatus Tiers::NewRemoteTable(const std::string& path,
                               std::unique_ptr<FSWritableFile>* file) {
  IOStatus s = AddDirectory(DirName(path));
  if (s.ok()) {
    s = namespaces_.remote->NewTable(path, file);
  }
  if (s.ok()) {
    *file = std::make_unique<LinkSyncingFile>(DirName(path), std::move(*file));
  }
  return s;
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

void Tiers::Release(const TierLink& link) {
  const std::string& target = link.target;
  twins_.Drop(target);
  if (Owns(target)) {
    // The MANIFEST tells a stale link to a table from a live one. A link to a
    // WAL is believed, so a power cut must not bring it back without its file.
    if (!Slice(target).ends_with(".log") ||
        SyncDirectory(DirName(link.path)).ok()) {
      container_->Remove(BaseName(target));
    }
  } else if (remote() != nullptr && remote()->Owns(target)) {
    remote()->Release(target);
  }
}

void Tiers::ReleaseSoon(TierLink link) { ReplaceUnreleased(std::move(link)); }

void Tiers::ReplaceUnreleased(std::optional<TierLink> link) {
  std::unique_lock lock(mutex_);
  std::swap(link, unreleased_);
  lock.unlock();
  if (link) {
    Release(*link);
  }
}

IOStatus Tiers::SyncCells(const std::string& link_dir) {
  ReplaceUnreleased(std::nullopt);
  IOStatus s =
      container_ == nullptr ? IOStatus::OK() : SyncDirectory(container_->dir());
  return s.ok() ? SyncDirectory(link_dir) : s;
}

void Tiers::ExpectNewManifest(bool old_one_is_gone) {
  const std::lock_guard lock(mutex_);
  Evidence evidence = Evidence::Gather(file_.LinkDirs(db_dir_));
  evidence.has_manifest = evidence.has_manifest && !old_one_is_gone;
  manifest_may_omit_tables_ = evidence.TablesMayBeLive();
}

void Tiers::CollectOrphans(const Recovered& recovered) {
  const std::lock_guard lock(mutex_);
  std::vector<TierLink> links;
  std::vector<std::string> in_nvm;
  if (!FindTierLinks(file_.LinkDirs(db_dir_), &links).ok() ||
      (container_ != nullptr &&
       !ListDirectory(container_->dir(), &in_nvm).ok())) {
    return;
  }
  std::set<std::string> linked_in_nvm;
  std::set<std::string> linked_in_remote;
  for (const TierLink& link : links) {
    (Owns(link.target) ? linked_in_nvm : linked_in_remote)
        .insert(BaseName(link.target));
  }
  const bool tables_are_dead =
      recovered.found_all_tables && !manifest_may_omit_tables_;
  first_wal_ = recovered.new_wal;
  for (const std::string& name : in_nvm) {
    if (linked_in_nvm.count(name) > 0) {
      continue;
    }
    if (Slice(name).ends_with(".log")) {
      const auto first = FirstSequence(container_->PathOf(name));
      if (first && recovered.retired && *first <= *recovered.retired) {
        container_->Remove(name);
      } else {
        doubtful_wals_.push_back(name);
      }
    } else if (tables_are_dead) {
      container_->Remove(name);
    }
  }
  if (!recovered.found_all_tables) {
    Warn(options_.log,
         "Shale: some tables of the MANIFEST are in none of the DB's "
         "directories, so the tiers keep those that nothing links to");
  }
  if (tables_are_dead && remote() != nullptr) {
    remote()->RemoveAllBut(linked_in_remote);
  }
}

void Tiers::CollectWalsBefore(uint64_t first_live_wal) {
  std::vector<std::string> dead;
  std::unique_lock lock(mutex_);
  if (first_live_wal > first_wal_) {
    dead.swap(doubtful_wals_);
  }
  lock.unlock();
  for (const std::string& name : dead) {
    container_->Remove(name);
  }
}

void Tiers::LimitCells(uint64_t bytes) {
  if (container_ != nullptr) {
    container_->LimitCells(bytes);
  }
}

void Tiers::TrimFreeList() {
  ReplaceUnreleased(std::nullopt);
  if (container_ != nullptr) {
    container_->Trim(kFreeListIdle);
  }
  twins_.Trim(kTwinIdle);
  if (remote() != nullptr) {
    remote()->Delete({});
  }
}

void Tiers::DropFreeCells() {
  if (container_ != nullptr) {
    container_->StopRecyclingCells();
  }
}

void Tiers::Close() {
  ReplaceUnreleased(std::nullopt);
  twins_.Trim({});  // Nobody would while the DB is closed.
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
  if (shutdowns_) {
    // Without this the DB only seems to have crashed.
    shutdowns_->End(file_.generation).PermitUncheckedError();
    shutdowns_.reset();
  }
  if (remote() != nullptr) {
    remote()->Close();
  }
  namespaces_.nvm.reset();
  if (!witness_.empty()) {
    ReclaimOnceRemoved(std::exchange(witness_, {}), file_);
  }
}

Container::Usage Tiers::usage() const {
  return container_ == nullptr ? Container::Usage() : container_->usage();
}

}  // namespace ROCKSDB_NAMESPACE::shale
