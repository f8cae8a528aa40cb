#include "shale/tools/shale/check.h"

#include "file/filename.h"
#include "shale/tools/shale/verify.h"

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
    Status s = live.at(key)(*file);
    if (const Status same = CompareCopies(stored, *file); !same.ok()) {
      s = Status::Corruption(same.ToString(),
                             s.ok() ? "the first server's is sound"
                                    : "the first server's: " + s.ToString());
    }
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

// A writer has unlinked files as a matter of course.
Status AddOrphans(const NamespaceSurvey& survey, const NamespaceUse& use,
                  bool has_writer, CheckResult* result) {
  if (use.standing != Standing::kOwner || has_writer) {
    return Status::OK();
  }
  const IOStatus found = survey.CheckAllLinksFound(use);
  if (!found.ok()) {
    result->problems.emplace_back(found.getState());
    return Status::OK();
  }
  std::vector<std::string> names;
  Status s = survey.FindOrphans(use, &names);
  for (const std::string& name : names) {
    result->orphans.push_back(use.place + "/" + name);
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
  result->copies = CountCopies(second.stored, &second.manifest);
  const NamespaceSurvey& survey = second.stored.survey;
  s = AddOrphans(survey, survey.nvm, NvmNamespace(survey.nvm.place).HasWriter(),
                 result);
  return s.ok() ? AddOrphans(survey, survey.remote, survey.remote_has_writer,
                             result)
                : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::admin
