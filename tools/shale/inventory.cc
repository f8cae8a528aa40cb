#include "shale/tools/shale/inventory.h"

#include <unistd.h>

#include "file/filename.h"
#include "shale/env/manifest.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

Status RequireDb(const std::string& db_dir) {
  if (access(CurrentFileName(db_dir).c_str(), F_OK) == 0) {
    return Status::OK();
  }
  return errno == ENOENT || errno == ENOTDIR
             ? Status::InvalidArgument(
                   db_dir + " is not a DB directory: it has no CURRENT file")
             : Status(ErrnoStatus("examining", db_dir));
}

}  // namespace

const char* TierName(Tier tier) {
  return tier == Tier::kDisk ? "disk" : tier == Tier::kNvm ? "nvm" : "remote";
}

Status Inventory::Take(const Target& target) {
  *this = Inventory();
  Status s = RequireDb(target.db_dir);
  if (!s.ok()) {
    return s;
  }
  db_dir = Canonical(target.db_dir);
  s = shale_file.Read(db_dir);
  tiered = s.ok();
  if (!tiered && !s.IsPathNotFound()) {
    return s;
  }
  s = ChooseDirectories(target);
  s.UpdateIfOk(ChooseServers(target));
  if (!s.ok()) {
    return s;
  }
  reached = survey.Take(db_dir, shale_file, server);
  if (reached.ok() && survey.holding_server != nullptr) {
    reached = survey.holding_server->OpenForReading(survey.remote_id, 0);
  }
  usable = reached.ok() ? survey.Verdict() : reached;

  for (const std::string& dir : shale_file.LinkDirs(db_dir)) {
    s.UpdateIfOk(AddFiles(dir));
  }
  if (reached.ok() && !shale_file.remote.mirror.empty()) {
    reached = CheckReachable();
    usable = reached.ok() ? usable : reached;
  }
  return s;
}

Status Inventory::ChooseServers(const Target& target) {
  const RemoteServer& given = target.server;
  RemoteServer& own = shale_file.remote;
  if (own.mirror.empty()) {
    server = given;
    return given.mirror.empty()
               ? Status::OK()
               : Status::InvalidArgument(db_dir + " has no mirror");
  }
  if (!own.Includes(given) || !given.mirror.empty()) {
    own.uri = given.uri.empty() ? own.uri : given.uri;
    own.mirror = given.mirror.empty() ? own.mirror : given.mirror;
  }
  own.secret_file =
      given.secret_file.empty() ? own.secret_file : given.secret_file;
  return Status::OK();
}

// A live table that only a silent server may have is neither sound nor lost.
Status Inventory::CheckReachable() {
  Manifest manifest;
  const bool readable = manifest.Read(db_dir).ok();
  for (auto& [key, file] : files) {
    if (file.tier != Tier::kRemote || file.status.ok() ||
        file.status.IsPathNotFound() ||
        (readable && !manifest.HasTable(key.second))) {
      continue;
    }
    // An open DB may have finished it since.
    file.status = FileSystem::Default()->GetFileSize(file.path, IOOptions(),
                                                     &file.bytes, nullptr);
    if (!file.status.ok() && !file.status.IsPathNotFound()) {
      return file.status;
    }
  }
  return Status::OK();
}

Status Inventory::ChooseDirectories(const Target& target) {
  Owner self;
  Status s = DescribeOwner(db_dir, 0, &self);
  if (s.ok() && shale_file.ForgetOutsideDirsIfCopy(self.identity) &&
      target.data_dirs.empty()) {
    s = Status::InvalidArgument(
        db_dir +
        " is a copy of a DB with a wal_dir, db_paths or cf_paths outside its "
        "directory; name the copy's own in --data_dirs");
  }
  for (const std::string& dir : target.data_dirs) {
    shale_file.AddLinkDir(db_dir, dir);
  }
  return s;
}

Status Inventory::AddFiles(const std::string& dir) {
  std::vector<std::string> names;
  const IOStatus listed = ListDirectory(dir, &names);
  const std::string prefix = dir + "/";
  for (const std::string& name : names) {
    uint64_t number = 0;
    FileType type{};
    if (!ParseFileName(name, &number, &type) ||
        (type != kTableFile && type != kBlobFile && type != kWalFile)) {
      continue;
    }
    StoredFile file;
    file.path = prefix + name;
    bool is_moving = false;
    if (const auto target = TierTarget(file.path)) {
      file.tier = RemoteTier::Holds(*target) ? Tier::kRemote : Tier::kNvm;
      is_moving = DirName(*target) == shale_file.stray_nvm_namespace;
    }
    if (file.tier != Tier::kRemote ||
        (reached.ok() && survey.holding_server != nullptr)) {
      file.status = FileSystem::Default()->GetFileSize(file.path, IOOptions(),
                                                       &file.bytes, nullptr);
    } else {
      file.status = reached.ok() ? Status::PathNotFound(file.path) : reached;
    }
    if (is_moving && file.status.IsPathNotFound()) {
      file.status = Status::Incomplete(
          file.path, "is in the middle of a move; run that again");
    }
    files.emplace(std::pair(type, number), std::move(file));
  }
  return listed.IsPathNotFound() ? IOStatus::OK() : listed;
}

const StoredFile* Inventory::Find(FileType type, uint64_t number) const {
  const auto it = files.find({type, number});
  return it == files.end() ? nullptr : &it->second;
}

DbLock::~DbLock() {
  if (lock_ != nullptr) {
    Env::Default()->UnlockFile(lock_).PermitUncheckedError();
  }
}

Status DbLock::Take(const std::string& db_dir) {
  Status s = RequireDb(db_dir);
  if (!s.ok()) {
    return s;
  }
  s = Env::Default()->LockFile(LockFileName(db_dir), &lock_);
  // RocksDB reports a held lock and a file that it cannot open alike.
  return s.ok() || StartsWith(s.getState(), "while open")
             ? s
             : Status::Busy(db_dir + " is open; close it first", s.getState());
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
