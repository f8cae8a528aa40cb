#include "shale/test/crash/judge.h"

#include <unistd.h>

#include <algorithm>

#include "file/filename.h"
#include "rocksdb/sst_file_reader.h"
#include "shale/env/shale_file.h"
#include "shale/env/twins.h"
#include "shale/tools/shale/check.h"
#include "shale/wal/end.h"
#include "util/coding.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

// No batch comes after a later one, and nothing after the end of the log, where
// stock's reader would go on.
Status CheckWal(const std::string& link, const std::string& bytes,
                bool may_be_torn, uint64_t* newest) {
  const std::string word = "batch";
  uint64_t length = 0;
  Status s = Env::Default()->GetFileSize(link, &length);
  for (size_t at = 0; (at = bytes.find(word, at)) < length;) {
    Slice rest(bytes);
    rest.remove_prefix(at += word.size());
    uint64_t number = 0;
    if (ConsumeDecimalNumber(&rest, &number) && rest.starts_with(":") &&
        number < std::exchange(*newest, number)) {
      return Violation(link + " has the old batch " + std::to_string(number));
    }
  }
  return s.ok() && !may_be_torn &&
                 bytes.find_first_not_of('\0', length) != std::string::npos
             ? Violation(link + " has old bytes past its end")
             : s;
}

// RepairDB would take in a recycled cell that still holds its last table.
Status CheckCell(const std::string& link, const std::string& bytes) {
  const uint64_t number = TableFileNameToNumber(link);
  // The start of the name is shared with the property before it.
  std::string property = ".file.number";
  const size_t last = bytes.rfind(property);
  PutVarint64(&property, number);
  if (last == std::string::npos ||
      bytes.compare(last, property.size(), property) == 0) {
    return Status::OK();
  }
  SstFileReader table{Options()};
  return table.Open(link).ok() &&
                 table.GetTableProperties()->orig_file_number != number
             ? Violation(link + " is still the table that it was before")
             : Status::OK();
}

Status CheckLinks(const Image& image, const Promise& promise,
                  const std::string& root) {
  Status s;
  uint64_t newest = 0;
  for (const auto& [path, entry] : image) {
    // A link that a move has not finished is no file of the DB's.
    if (entry.type != Type::kSymlink || !StartsWith(entry.bytes, root) ||
        EndsWith(path, ".shale-copy")) {
      continue;
    }
    const auto target = image.find(entry.bytes.substr(root.size()));
    if (!EndsWith(path, ".log")) {
      s.UpdateIfOk(target == image.end()
                       ? Status::OK()
                       : CheckCell(root + path, target->second.bytes));
    } else if (target == image.end()) {
      s.UpdateIfOk(Violation(path + " links to nothing"));
    } else {
      s.UpdateIfOk(CheckWal(root + path, target->second.bytes,
                            promise.appending || promise.torn, &newest));
    }
  }
  return s;
}

// A WAL leaves its directory only for the archive, where it is a whole file.
Status CheckArchive(DB* db, const Promise& promise) {
  if (db->GetDBOptions().WAL_ttl_seconds == 0 || promise.db.kept.empty()) {
    return Status::OK();
  }
  std::unique_ptr<TransactionLogIterator> updates;
  std::string all;
  Status s = db->GetUpdatesSince(0, &updates);
  for (; s.ok() && updates->Valid(); updates->Next()) {
    all += updates->GetBatch().writeBatchPtr->Data();
  }
  for (const size_t number : promise.db.kept) {
    if (s.ok() &&
        all.find("batch" + std::to_string(number) + ":") == std::string::npos) {
      s = Violation("no WAL has batch " + std::to_string(number));
    }
  }
  return s;
}

Status GoOnWriting(Machine* machine) {
  DB* db = machine->db();
  WriteOptions synced;
  synced.sync = true;
  Status s = db->Put(synced, "after", "the crash");
  if (s.ok()) {
    // That retires every WAL, which one without a link may be waiting for.
    s = db->Flush(FlushOptions(), machine->families());
  }
  machine->jobs().RunAll();
  std::string value;
  if (s.ok()) {
    s = db->Get(ReadOptions(), "after", &value);
  }
  s.UpdateIfOk(machine->Close());
  return s;
}

Status RunCheck(const std::string& db_dir) {
  admin::Target target;
  target.db_dir = db_dir;
  admin::CheckResult result;
  Status s = admin::Check(target, nullptr, &result);
  for (const auto* complaints : {&result.problems, &result.orphans}) {
    if (s.ok() && !complaints->empty()) {
      s = Violation("shale check says: " + complaints->front());
    }
  }
  return s;
}

void AddNeededOnServer(const Image& image, const std::string& space,
                       std::set<std::string>* needed) {
  needed->insert({space, space + "/META", space + "/data", space + "/files"});
  // The server keeps names without any data, and data without any name.
  const auto is_empty = [&](const std::string& dir) {
    const auto next = image.upper_bound(dir + "/");
    return next == image.end() || !StartsWith(next->first, dir + "/");
  };
  const bool lopsided = is_empty(space + "/files") || is_empty(space + "/data");
  for (const auto& [path, entry] : image) {
    if (lopsided && StartsWith(DirName(path), space + "/")) {
      needed->insert(path);
    }
    if (entry.type != Type::kSymlink || !StartsWith(path, "/db/")) {
      continue;
    }
    const std::string name = space + "/files/" + BaseName(entry.bytes);
    if (image.count(name) > 0) {
      needed->insert({name, space + "/data/" + BaseName(image.at(name).bytes)});
    }
  }
}

Status FindLeaks(const Machine& machine) {
  const std::string& root = machine.root();
  const Image image = ReadImage(root);
  ShaleFile file;
  file.Read(root + "/db").PermitUncheckedError();
  std::set<std::string> needed = {"/server/FORMAT", "/server/namespaces",
                                  "/server2/FORMAT", "/server2/namespaces"};
  for (const auto& [path, entry] : machine.first_image()) {
    if (image.count(path) == 0 || !(image.at(path) == entry)) {
      return Violation(path + " is not the DB's, and has changed");
    }
    needed.insert(path);
  }
  for (const std::string& uri : file.remote.Uris()) {
    AddNeededOnServer(
        image, machine.DirOf(uri) + "/namespaces/" + file.remote_id, &needed);
  }
  if (!file.nvm_namespace.empty()) {
    const std::string nvm = file.nvm_namespace.substr(root.size());
    needed.insert({nvm, nvm + "/LOCK", nvm + "/OWNER"});
  }
  for (const auto& [path, entry] : image) {
    if (entry.type != Type::kSymlink || !StartsWith(path, "/db/")) {
      continue;
    }
    needed.insert("/db/" + TwinName(entry.bytes));
    if (StartsWith(entry.bytes, root)) {
      const std::string target = entry.bytes.substr(root.size());
      needed.insert({target, WalEndPath(target)});
    }
  }
  for (const auto& [path, entry] : image) {
    const bool in_tier = DirName(path) != "/" && (StartsWith(path, "/nvm") ||
                                                  StartsWith(path, "/server"));
    const bool is_copy =
        StartsWith(path, "/db/") && EndsWith(path, ".shale-copy");
    if ((in_tier || is_copy) && needed.count(path) == 0) {
      return Violation(path + " has leaked");
    }
  }
  return Status::OK();
}

Status DestroyAgain(Machine* machine) {
  Status s = machine->Destroy();
  if (s.ok()) {
    s = machine->Collect();
  }
  for (const auto& [path, entry] : ReadImage(machine->db_dir())) {
    if (s.ok() && machine->first_image().count("/db" + path) == 0) {
      s = Violation("/db" + path + " has outlived DestroyDB");
    }
  }
  return s.ok() ? FindLeaks(*machine) : s;
}

// The same crash also takes one of the two servers' disks.
Status LoseAServer(Image image, const Batches& batches, const Promise& promise,
                   Machine* machine) {
  const std::string lost = Fingerprint(image) % 2 == 0 ? "/server" : "/server2";
  image.erase(lost);
  image.erase(image.lower_bound(lost + "/"), image.lower_bound(lost + "0"));
  machine->Reset(image);
  const Status s = machine->Open(promise.places);
  return s.ok() ? batches.Verify(machine->db(), machine->families(),
                                 promise.db.kept, promise.db.begun)
                : s;
}

}  // namespace

Status Judge(const Image& image, const Batches& batches, const Promise& promise,
             Machine* machine) {
  if (promise.mirrored) {
    if (Status s = LoseAServer(image, batches, promise, machine); !s.ok()) {
      return Violation("with one server's disk lost: " + s.ToString());
    }
  }
  machine->Reset(image);
  if (promise.destroying) {
    return DestroyAgain(machine);
  }
  const auto verify = [&](const Promise::Writes& writes) {
    return batches.Verify(machine->db(), machine->families(), writes.kept,
                          writes.begun);
  };
  Status s = promise.drained && image.count("/db/SHALE") > 0
                 ? Violation("a drained DB has a SHALE file")
                 : CheckLinks(image, promise, machine->root());
  if (s.ok() && promise.checkpoint) {
    s = machine->OpenCheckpoint();
    if (s.ok()) {
      s = verify(*promise.checkpoint);
    }
  }
  if (s.ok()) {
    // After a move was cut short, a program may have either settings.
    const bool moved =
        !promise.moving_to.empty() && Fingerprint(image) % 2 == 0;
    s = machine->Open(moved ? promise.moving_to : promise.places);
  }
  if (s.ok()) {
    s = verify(promise.db);
  }
  if (s.ok()) {
    s = CheckArchive(machine->db(), promise);
  }
  // Whatever twins the crash has left, the next checkpoint links.
  const bool has_twins =
      std::any_of(image.begin(), image.end(),
                  [](const auto& file) { return IsTwin(file.first); });
  if (s.ok() && has_twins) {
    s = promise.drained ? Violation("a drained DB has a twin")
                        : machine->ReplaceCheckpoint();
  }
  if (s.ok()) {
    s = GoOnWriting(machine);
  }
  if (s.ok() && has_twins) {
    s = machine->OpenCheckpoint();
    if (s.ok()) {
      s = verify(promise.db);
    }
    s.UpdateIfOk(machine->Close());
  }
  if (s.ok()) {
    s = RunCheck(machine->db_dir());
  }
  if (s.ok()) {
    s = machine->Collect();
  }
  return s.ok() ? FindLeaks(*machine) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
