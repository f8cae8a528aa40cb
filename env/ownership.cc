#include "shale/env/ownership.h"

#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "rocksdb/env.h"
#include "shale/env/identity.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A snapshot of a whole file system keeps identities, and on an overlay two
// directories of one clock tick share theirs. It shows by its original
// still being in place.
bool IsSnapshotOf(const Owner& self, const Owner& recorded) {
  struct stat mine {};
  struct stat theirs {};
  DirectoryIdentity identity;
  return stat(self.db_path.c_str(), &mine) == 0 &&
         stat(recorded.db_path.c_str(), &theirs) == 0 &&
         (mine.st_dev != theirs.st_dev || mine.st_ino != theirs.st_ino) &&
         identity.Read(recorded.db_path).ok() &&
         identity.Matches(recorded.identity);
}

}  // namespace

IOStatus DescribeOwner(const std::string& db_dir, uint64_t generation,
                       Owner* owner) {
  Env::Default()->GetHostNameString(&owner->host).PermitUncheckedError();
  owner->db_path = db_dir;
  owner->generation = generation;
  owner->last_open = static_cast<uint64_t>(std::time(nullptr));
  DirectoryIdentity identity;
  IOStatus s = identity.Read(db_dir);
  owner->identity = identity.ToString();
  if (!s.ok() || identity.kind == DirectoryIdentity::Kind::kLocal) {
    return s;
  }
  // Here a directory has several spellings. It keeps the one on record.
  ShaleFile file;
  s = file.Read(db_dir);
  if (s.ok() && identity.Matches(file.identity)) {
    owner->identity = file.identity;
  }
  return s.IsPathNotFound() ? IOStatus::OK() : s;
}

Standing StandingOf(const Owner& self, const Owner& recorded) {
  if (self.generation < recorded.generation) {
    return Standing::kBehind;
  }
  return self.identity == recorded.identity && !IsSnapshotOf(self, recorded)
             ? Standing::kOwner
             : Standing::kCopy;
}

void RecallNamespace(const Owner& self, ShaleFile* file) {
  std::vector<TierLink> links;
  FindTierLinks(file->LinkDirs(self.db_path), &links).PermitUncheckedError();
  for (const TierLink& link : links) {
    const NvmNamespace space(DirName(link.target));
    Owner recorded;
    if (space.ReadOwner(&recorded).ok() && recorded.identity == self.identity) {
      file->nvm_namespace = space.path();
      file->generation = recorded.generation;
      return;
    }
  }
}

IOStatus CheckUsable(const Owner& self, const NamespaceUse& use) {
  const auto& [place, description, links, recorded, standing] = use;
  for (const TierLink& link : links) {
    if (DirName(link.target) != place) {
      return IOStatus::Corruption(
          link.path + " points to " + link.target +
          ", in a namespace that the SHALE file does not name; restore that "
          "file, or the DB from a backup");
    }
  }
  if (links.empty()) {
    return IOStatus::OK();
  }
  if (standing == Standing::kMissing) {
    return IOStatus::IOError(
        description + " is missing, and holds " + std::to_string(links.size()) +
        " of this DB's files, such as " + links.front().path +
        "; bring that tier back at the same place, restore the DB from a "
        "backup, or see what is left with `shale salvage " +
        self.db_path + "`");
  }
  // RocksDB would miss a table, but it opens without a WAL and says nothing.
  for (const TierLink& link : links) {
    if (standing == Standing::kCopy && Slice(link.path).ends_with(".log") &&
        access(link.target.c_str(), F_OK) != 0) {
      return IOStatus::InvalidArgument(
          self.db_path + " is an outdated copy: the DB at " + recorded.db_path +
          " has since deleted its WAL " + link.target +
          "; use that DB, and copy a tiered DB with a checkpoint or a backup");
    }
  }
  if (standing == Standing::kBehind) {
    return IOStatus::InvalidArgument(
        self.db_path + " is an outdated copy: it has generation " +
        std::to_string(self.generation) + ", but its files in " + description +
        " went on to generation " + std::to_string(recorded.generation) +
        " with the DB at " + recorded.host + ":" + recorded.db_path +
        "; use that DB, and copy a tiered DB with a checkpoint or a backup");
  }
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale
