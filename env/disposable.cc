#include "shale/env/disposable.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "rocksdb/env.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kMarkVersion = 1;
constexpr std::chrono::seconds kSweepPatience{2};

std::string MarkPath(const std::string& db_dir) {
  return db_dir + "/DISPOSABLE";
}

std::string WitnessDirIn(const std::string& dir) {
  return dir + "/.shale-disposable-" + std::to_string(geteuid());
}

// The nearest first, and without the root.
std::vector<std::string> AncestorsOf(const std::string& path) {
  std::vector<std::string> dirs;
  for (size_t end = path.rfind('/'); end != 0 && end != std::string::npos;
       end = path.rfind('/', end - 1)) {
    dirs.push_back(path.substr(0, end));
  }
  return dirs;
}

// Another user must not be able to plant a witness.
bool IsPrivateDirectory(const std::string& dir) {
  struct stat info {};
  return lstat(dir.c_str(), &info) == 0 && S_ISDIR(info.st_mode) &&
         info.st_uid == geteuid() && (info.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// The best first. Programs remove a DB's parents too, so that is the highest,
// but none is above a sticky directory, such as /tmp.
std::vector<std::string> HomesForWitness(const std::string& db_dir) {
  std::vector<std::string> homes;
  struct stat own {};
  struct stat info {};
  stat(db_dir.c_str(), &own);
  for (const std::string& dir : AncestorsOf(db_dir)) {
    if ((info.st_mode & S_ISVTX) != 0 || stat(dir.c_str(), &info) != 0 ||
        info.st_dev != own.st_dev) {
      break;
    }
    homes.insert(homes.begin(), WitnessDirIn(dir));
  }
  return homes;
}

std::string IdOfNvm(const std::string& path) {
  return BaseName(path).substr(NvmNamespace::kPrefix.size());
}

// The mark alone may have been deleted, as by a restore that keeps the WALs.
bool MayStillUse(const std::string& db_dir, const std::string& id) {
  ShaleFile file;
  const IOStatus s = file.Read(db_dir);
  std::vector<TierLink> links;
  return (!s.ok() && !s.IsPathNotFound()) || file.remote_id == id ||
         EndsWith(file.nvm_namespace, id) ||
         !FindTierLinks({db_dir}, &links).ok() ||
         std::any_of(links.begin(), links.end(), [&](const TierLink& link) {
           return EndsWith(DirName(link.target), id);
         });
}

void LogSweep(const Reclaimer& reclaimer, const IOStatus& s,
              const std::string& place, Logger* log) {
  for (const std::string& id : reclaimer.reclaimed()) {
    Info(log, "Shale: reclaimed the disposable namespace %s of %s", id.c_str(),
         place.c_str());
  }
  if (!s.ok()) {
    Warn(log, "Shale: %s may keep disposable namespaces: %s", place.c_str(),
         s.ToString().c_str());
  }
}

}  // namespace

IOStatus MarkDisposable(const std::string& db_dir, const ShaleFile& file) {
  Record record;
  record.Add("generation", std::to_string(file.generation));
  if (!file.nvm_namespace.empty()) {
    record.Add("namespace", IdOfNvm(file.nvm_namespace));
    record.Add("place", DirName(file.nvm_namespace));
  }
  for (const std::string& uri : file.remote.Uris()) {
    record.Add("namespace", file.remote_id);
    record.Add("place", uri);
  }
  if (record.Get("place").empty()) {
    return IOStatus::OK();
  }
  const std::string mark = MarkPath(db_dir);
  IOStatus s = IOStatus::NotSupported("no directory above " + db_dir +
                                      " on its file system takes a hard link");
  for (const std::string& home : HomesForWitness(db_dir)) {
    mkdir(home.c_str(), 0700);
    if (!IsPrivateDirectory(home)) {
      continue;
    }
    Record own = record;
    const std::string witness = home + "/" + NewNamespaceId();
    own.Add("witness", witness);
    // The mark is durable first, so no crash leaves a lone witness.
    if (IOStatus written = own.Replace(mark, kMarkVersion); !written.ok()) {
      return written;
    }
    // That fails across a bind mount.
    if (link(mark.c_str(), witness.c_str()) == 0) {
      return IOStatus::OK();
    }
    s = ErrnoStatus("linking", witness);
    rmdir(home.c_str());
  }
  Unlink(mark).PermitUncheckedError();
  return s;
}

IOStatus UnmarkDisposable(const std::string& db_dir) {
  const std::string mark = MarkPath(db_dir);
  Record record;
  IOStatus s = record.Read(mark, kMarkVersion);
  if (s.IsPathNotFound()) {
    return IOStatus::OK();
  }
  // A copy of a DB names the original's witness. One that is left behind here
  // is void, since its generation is.
  const std::string witness = record.Get("witness");
  struct stat mine {};
  struct stat theirs {};
  s = s.IsCorruption() ? IOStatus::OK() : s;
  if (s.ok() && lstat(mark.c_str(), &mine) == 0 &&
      lstat(witness.c_str(), &theirs) == 0 && mine.st_dev == theirs.st_dev &&
      mine.st_ino == theirs.st_ino) {
    s = Unlink(witness);
    s = s.ok() ? SyncDirectory(DirName(witness)) : s;
  }
  return s.ok() ? Unlink(mark) : s;
}

bool IsMarkedDisposable(const std::string& db_dir) {
  return access(MarkPath(db_dir).c_str(), F_OK) == 0;
}

std::string WitnessOf(const std::string& db_dir) {
  Record record;
  return record.Read(MarkPath(db_dir), kMarkVersion).ok()
             ? record.Get("witness")
             : "";
}

const std::vector<Reclaimer::Witness>& Reclaimer::LoneWitnessesIn(
    const std::string& dir) {
  const auto [entry, fresh] = by_dir_.try_emplace(dir);
  std::vector<std::string> names;
  if (fresh && IsPrivateDirectory(dir)) {
    ListDirectory(dir, &names).PermitUncheckedError();
  }
  const std::string prefix = dir + "/";
  for (const std::string& name : names) {
    Witness witness = {prefix + name, {}};
    struct stat info {};
    // One that has come here with a copy of its directory proves nothing.
    if (lstat(witness.path.c_str(), &info) == 0 && info.st_nlink == 1 &&
        witness.record.Read(witness.path, kMarkVersion).ok() &&
        witness.record.Get("witness") == witness.path) {
      entry->second.push_back(std::move(witness));
    }
  }
  return entry->second;
}

const Reclaimer::Witness* Reclaimer::FindProof(const std::string& id,
                                               const Owner& owner,
                                               const std::string& place) {
  std::string host;
  if (!Env::Default()->GetHostNameString(&host).ok() || host != owner.host) {
    return nullptr;
  }
  const Witness* proof = nullptr;
  for (const std::string& dir : AncestorsOf(owner.db_path)) {
    for (const Witness& witness : LoneWitnessesIn(WitnessDirIn(dir))) {
      const std::vector<std::string> ids = witness.record.GetAll("namespace");
      uint64_t generation = 0;
      if (std::count(ids.begin(), ids.end(), id) == 0 ||
          !witness.record.GetNumber("generation", &generation).ok()) {
        continue;
      }
      // Spark deletes the mark at each reload, and the namespace lives on.
      if (generation < owner.generation) {
        StrikePlace(place, witness);
      } else {
        proof = &witness;
      }
    }
  }
  return proof != nullptr && !MayStillUse(owner.db_path, id) ? proof : nullptr;
}

void Reclaimer::NoteReclaimed(const std::string& id, const std::string& place,
                              const Witness& witness) {
  reclaimed_.push_back(id);
  StrikePlace(place, witness);
}

// The witness goes with the last of its places.
void Reclaimer::StrikePlace(const std::string& place, const Witness& witness) {
  // Two threads may each have reclaimed one of them.
  static auto* const mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  Record now;
  Record rest;
  if (!now.Read(witness.path, kMarkVersion).ok()) {
    return;
  }
  for (const std::string key :
       {"generation", "namespace", "place", "witness"}) {
    for (const std::string& value : now.GetAll(key)) {
      if (key != "place" || value != place) {
        rest.Add(key, value);
      }
    }
  }
  (rest.Get("place").empty() ? Unlink(witness.path)
                             : rest.Replace(witness.path, kMarkVersion))
      .PermitUncheckedError();
}

IOStatus Reclaimer::SweepNvm(const std::string& nvm_dir,
                             const std::string& spared) {
  std::vector<std::string> names;
  IOStatus failure = ListDirectory(nvm_dir, &names);
  names.erase(std::remove(names.begin(), names.end(), spared), names.end());
  const std::string prefix = nvm_dir + "/";
  for (const std::string& name : names) {
    NvmNamespace space(prefix + name);
    const auto find_proof = [&] {
      Owner owner;
      return space.ReadOwner(&owner).ok()
                 ? FindProof(IdOfNvm(name), owner, nvm_dir)
                 : nullptr;
    };
    // The lock would make an open fail, so it comes between two looks.
    const Witness* witness = NvmNamespace::Holds(space.path() + "/OWNER") &&
                                     find_proof() != nullptr &&
                                     space.Lock().ok()
                                 ? find_proof()
                                 : nullptr;
    const IOStatus s = witness != nullptr ? space.Remove() : IOStatus::OK();
    if (!s.ok()) {
      failure = s;
    } else if (witness != nullptr) {
      NoteReclaimed(IdOfNvm(name), nvm_dir, *witness);
    }
  }
  return failure;
}

IOStatus Reclaimer::SweepServer(const std::string& uri,
                                remote::Client* client) {
  std::vector<remote::NamespaceInfo> infos;
  IOStatus failure = client->ListNamespaces(&infos);
  for (const remote::NamespaceInfo& info : infos) {
    const Witness* witness =
        info.has_writer
            ? nullptr
            : FindProof(info.id, {info.host, info.path, "", info.generation},
                        uri);
    if (witness == nullptr) {
      continue;
    }
    const IOStatus s = client->DeleteNamespace(info.id);
    if (s.ok()) {
      NoteReclaimed(info.id, uri, *witness);
    } else if (!s.IsBusy() && !s.IsNotFound()) {
      failure = s;
    }
  }
  return failure;
}

void ReclaimAtOpen(const std::string& nvm_dir, const std::string& own,
                   Logger* log) {
  Reclaimer reclaimer;
  LogSweep(reclaimer, reclaimer.SweepNvm(nvm_dir, BaseName(own)), nvm_dir, log);
}

void ReclaimAtOpen(const RemoteTier& tier, Logger* log) {
  const std::vector<std::string> uris = tier.server().Uris();
  const auto clients = tier.clients();
  const remote::Haste haste(kSweepPatience);
  for (size_t i = 0; i < uris.size(); ++i) {
    Reclaimer reclaimer;
    LogSweep(reclaimer, reclaimer.SweepServer(uris[i], clients[i].get()),
             uris[i], log);
  }
}

void ReclaimFrom(const RemoteServer& server) {
  const remote::Haste haste(kSweepPatience);
  std::shared_ptr<RemoteTier> tier;
  if (RemoteTier::Connect(server, &tier).ok()) {
    ReclaimAtOpen(*tier, nullptr);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
