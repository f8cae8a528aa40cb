#include "shale/env/manifest.h"

#include <algorithm>

#include "db/log_reader.h"
#include "db/log_writer.h"
#include "db/manifest_ops.h"
#include "file/writable_file_writer.h"
#include "rocksdb/db.h"
#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

struct FirstError : log::Reader::Reporter {
  void Corruption(size_t, const Status& s) override { status.UpdateIfOk(s); }
  Status status;
};

}  // namespace

Status ReadLog(const std::string& path, uint64_t number,
               const std::function<Status(const Slice&)>& visit) {
  std::unique_ptr<FSSequentialFile> file;
  IOStatus opened = FileSystem::Default()->NewSequentialFile(
      path, FileOptions(), &file, nullptr);
  if (!opened.ok()) {
    return opened;
  }
  FirstError error;
  log::Reader reader(
      nullptr, std::make_unique<SequentialFileReader>(std::move(file), path),
      &error, /*checksum=*/true, number);
  Slice record;
  std::string scratch;
  while (reader.ReadRecord(&record, &scratch) && error.status.ok()) {
    error.status = visit(record);
  }
  return error.status;
}

Status Manifest::Read(const std::string& db_dir) {
  *this = Manifest();
  families_[0].name = kDefaultColumnFamilyName;
  uint64_t number = 0;
  Status s = GetCurrentManifestPath(db_dir, FileSystem::Default().get(),
                                    /*is_retry=*/false, &path_, &number);
  // An atomic group counts only once its last edit is there.
  std::vector<VersionEdit> group;
  const auto add = [&](const Slice& record) {
    records_.push_back(record.ToString());
    Status decoded = group.emplace_back().DecodeFrom(record);
    if (decoded.ok() && group.back().GetRemainingEntries() == 0) {
      for (const VersionEdit& edit : std::exchange(group, {})) {
        Apply(edit);
      }
    }
    return decoded;
  };
  if (s.ok()) {
    s = ReadLog(path_, number, add);
  }
  if (s.ok() && records_.empty()) {
    s = Status::Corruption(path_, "has no record");
  }
  records_.resize(records_.size() - group.size());
  DropUnusedBlobs();
  return s.IsCorruption() ? Status::Corruption("the MANIFEST of " + db_dir +
                                                   " is damaged or encrypted",
                                               s.getState())
                          : s;
}

void Manifest::Apply(const VersionEdit& edit) {
  if (edit.HasMinLogNumberToKeep()) {
    min_log_to_keep_ = std::max(min_log_to_keep_, edit.GetMinLogNumberToKeep());
  }
  if (edit.HasLastSequence()) {
    last_sequence_ = std::max(last_sequence_, edit.GetLastSequence());
  }
  if (edit.IsColumnFamilyAdd()) {
    families_[edit.GetColumnFamily()].name = edit.GetColumnFamilyName();
  } else if (edit.IsColumnFamilyDrop()) {
    families_.erase(edit.GetColumnFamily());
  }
  const auto it = families_.find(edit.GetColumnFamily());
  if (it == families_.end()) {
    return;
  }
  Family& family = it->second;
  if (edit.HasComparatorName()) {
    family.comparator = edit.GetComparatorName();
  }
  if (edit.HasLogNumber()) {
    family.log_number = std::max(family.log_number, edit.GetLogNumber());
  }
  for (const auto& [level, number] : edit.GetDeletedFiles()) {
    family.tables.erase(number);
  }
  for (const auto& [level, meta] : edit.GetNewFiles()) {
    family.tables[meta.fd.GetNumber()] = {level, meta};
  }
  for (const BlobFileAddition& blob : edit.GetBlobFileAdditions()) {
    family.blobs[blob.GetBlobFileNumber()] = blob;
  }
  for (const BlobFileGarbage& garbage : edit.GetBlobFileGarbages()) {
    family.dead_blobs[garbage.GetBlobFileNumber()] +=
        garbage.GetGarbageBlobCount();
  }
}

// The MANIFEST never says that a blob file is deleted. One goes when it is all
// garbage, or older than any that a table points to.
void Manifest::DropUnusedBlobs() {
  for (auto& [id, family] : families_) {
    uint64_t oldest = UINT64_MAX;
    for (const auto& [number, table] : family.tables) {
      if (table.meta.oldest_blob_file_number != kInvalidBlobFileNumber) {
        oldest = std::min(oldest, table.meta.oldest_blob_file_number);
      }
    }
    for (auto it = family.blobs.begin(); it != family.blobs.end();) {
      const bool live =
          it->first >= oldest &&
          family.dead_blobs[it->first] < it->second.GetTotalBlobCount();
      it = live ? std::next(it) : family.blobs.erase(it);
    }
  }
}

bool Manifest::HasTable(uint64_t number) const {
  return std::any_of(families_.begin(), families_.end(), [&](const auto& one) {
    return one.second.tables.count(number) > 0;
  });
}

uint64_t Manifest::FirstLiveWal() const {
  uint64_t first = UINT64_MAX;
  for (const auto& [id, family] : families_) {
    first = std::min(first, family.log_number);
  }
  return min_log_to_keep_ > 0 ? min_log_to_keep_ : first;
}

Status Manifest::Extend(const std::vector<VersionEdit>& edits) const {
  std::vector<std::string> records = records_;
  for (const VersionEdit& edit : edits) {
    if (!edit.EncodeTo(&records.emplace_back(), /*ts_sz=*/0)) {
      return Status::Corruption(path_, "cannot take an edit");
    }
  }
  // A later open deletes the draft if this is interrupted.
  const std::string draft = DirName(path_) + "/000000.dbtmp";
  std::unique_ptr<WritableFileWriter> file;
  IOStatus s = WritableFileWriter::Create(FileSystem::Default(), draft,
                                          FileOptions(), &file, nullptr);
  if (!s.ok()) {
    return s;
  }
  log::Writer writer(std::move(file), 0, /*recycle_log_files=*/false);
  for (size_t i = 0; s.ok() && i < records.size(); ++i) {
    s = writer.AddRecord(WriteOptions(), records[i]);
  }
  if (s.ok()) {
    s = writer.file()->Sync(IOOptions(), /*use_fsync=*/true);
  }
  if (s.ok()) {
    s = Rename(draft, path_);
  }
  return s.ok() ? SyncDirectory(DirName(path_)) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
