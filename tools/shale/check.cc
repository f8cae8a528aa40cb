#include "shale/tools/shale/check.h"

#include <set>

#include "file/filename.h"
#include "shale/tools/shale/verify.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale::admin {
namespace {

using FileKey = std::pair<FileType, uint64_t>;
using Verifier = std::function<Status(const StoredFile&)>;

// The live files of a DB at one moment.
struct Pass {
  Status Begin(const Target& target) {
    // A file has its link before the MANIFEST names it.
    const Status readable = manifest.Read(target.db_dir);
    Status s = stored.Take(target);
    s.UpdateIfOk(readable);
    if (s.ok()) {
      ListLiveFiles();
    }
    return s;
  }

  Status Verify(const FileKey& key) const {
    const StoredFile* file = stored.Find(key.first, key.second);
    if (file == nullptr) {
      return Status::Corruption(
          key.first == kTableFile ? MakeTableFileName(key.second)
                                  : BlobFileName(key.second),
          "missing; if the DB has other directories, name them in --data_dirs");
    }
    const Status s = live.at(key)(*file);
    return s.ok() ? s
                  : Status::Corruption(
                        file->path + " (" + TierName(file->tier) + ")",
                        s.ToString());
  }

  Manifest manifest;
  Inventory stored;
  std::map<FileKey, Verifier> live;

 private:
  void ListLiveFiles() {
    for (const auto& [id, family] : manifest.families()) {
      for (const auto& [number, table] : family.tables) {
        live[{kTableFile, number}] =
            [&meta = table.meta, &order = family.comparator](const auto& file) {
              return VerifyTable(file, meta, order);
            };
      }
      for (const auto& [number, blob] : family.blobs) {
        live[{kBlobFile, number}] = [&meta = blob](const auto& file) {
          return VerifyBlobs(file, meta);
        };
      }
    }
    for (const auto& [key, unused] : stored.files) {
      if (key.first == kWalFile && key.second >= manifest.FirstLiveWal()) {
        live[key] = [number = key.second](const auto& file) {
          return VerifyWal(file, number);
        };
      }
    }
  }
};

void AddOrphans(const Holding& holding, const std::vector<std::string>& names,
                std::vector<std::string>* orphans) {
  std::set<std::string> linked;
  for (const TierLink& link : holding.links) {
    linked.insert(BaseName(link.target));
  }
  for (const std::string& name : names) {
    if (linked.count(name) == 0 &&
        (EndsWith(name, ".sst") || EndsWith(name, ".log"))) {
      orphans->push_back(holding.place + "/" + name);
    }
  }
}

// A writer has unlinked files as a matter of course.
Status FindOrphans(const Survey& survey, std::vector<std::string>* orphans) {
  Status s;
  std::vector<std::string> names;
  if (survey.nvm.standing == Standing::kOwner &&
      !NvmNamespace(survey.nvm.place).HasWriter()) {
    s = ListDirectory(survey.nvm.place, &names);
    AddOrphans(survey.nvm, std::exchange(names, {}), orphans);
  }
  if (s.ok() && survey.remote.standing == Standing::kOwner &&
      !survey.remote_has_writer) {
    std::vector<remote::FileInfo> files;
    s = survey.holding_server->space().ListFiles(&files);
    for (const remote::FileInfo& file : files) {
      names.push_back(file.name);
    }
    AddOrphans(survey.remote, names, orphans);
  }
  return s;
}

}  // namespace

Status Check(const Target& target, const Progress& progress,
             CheckResult* result) {
  Pass first;
  Status s = first.Begin(target);
  if (s.ok()) {
    s = first.stored.reached;
  }
  if (!s.ok()) {
    return s;
  }
  uint64_t total = 0;
  for (const auto& [key, file] : first.stored.files) {
    total += first.live.count(key) > 0 ? file.bytes : 0;
  }
  uint64_t done = 0;
  std::vector<FileKey> suspects;
  for (const auto& [key, verifier] : first.live) {
    if (!first.Verify(key).ok()) {
      suspects.push_back(key);
    }
    if (const StoredFile* file = first.stored.Find(key.first, key.second)) {
      result->checked[static_cast<size_t>(file->tier)].Add(file->bytes);
      done += file->bytes;
    }
    if (progress) {
      progress(done, total);
    }
  }

  // An open DB may have deleted a suspect, or been in the middle of a write.
  Pass second;
  s = second.Begin(target);
  if (s.ok()) {
    s = second.stored.reached;
  }
  if (!s.ok()) {
    return s;
  }
  if (!second.stored.usable.ok()) {
    result->problems.emplace_back(second.stored.usable.getState());
  }
  for (const FileKey& key : suspects) {
    const Status verdict =
        second.live.count(key) > 0 ? second.Verify(key) : Status::OK();
    if (!verdict.ok()) {
      result->problems.emplace_back(verdict.getState());
    }
  }
  return FindOrphans(second.stored.survey, &result->orphans);
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
