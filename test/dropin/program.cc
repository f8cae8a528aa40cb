// A RocksDB program that has never heard of Shale. It is compiled against
// stock's headers and library, and gives the library classes of its own.
//
//   program write|read DB
//   program checkpoint|backup DB DIR     DIR becomes a DB

#include <atomic>
#include <iostream>
#include <memory>

#include "rocksdb/db.h"
#include "rocksdb/listener.h"
#include "rocksdb/merge_operator.h"
#include "rocksdb/utilities/backup_engine.h"
#include "rocksdb/utilities/checkpoint.h"

namespace {

using rocksdb::DB;
using rocksdb::Slice;
using rocksdb::Status;

constexpr int kKeys = 12000;

class Append : public rocksdb::AssociativeMergeOperator {
 public:
  const char* Name() const override { return "Append"; }
  bool Merge(const Slice&, const Slice* old_value, const Slice& value,
             std::string* merged, rocksdb::Logger*) const override {
    *merged = (old_value ? old_value->ToString() : "") + value.ToString();
    return true;
  }
};

class FlushCounter : public rocksdb::EventListener {
 public:
  void OnFlushCompleted(DB*, const rocksdb::FlushJobInfo&) override { ++count; }
  std::atomic<int> count{0};
};

std::string Key(int i) { return std::to_string(100000 + i); }
std::string Value(int i) { return std::string(1000, 'v') + Key(i); }

// The last merges stay in the WAL.
Status Write(DB* db) {
  Status s;
  for (int i = 0; s.ok() && i < kKeys; ++i) {
    const int key = i * 7919 % kKeys;
    s = db->Put({}, Key(key), Value(key));
  }
  s.UpdateIfOk(db->WaitForCompact({}));
  for (int i = 0; s.ok() && i < kKeys; i += 10) {
    s = db->Merge({}, Key(i), "+");
  }
  return s;
}

Status Read(DB* db) {
  const std::unique_ptr<rocksdb::Iterator> it(db->NewIterator({}));
  it->SeekToFirst();
  for (int i = 0; i < kKeys; ++i, it->Next()) {
    std::string value;
    Status s = db->Get({}, Key(i), &value);
    s.UpdateIfOk(it->status());
    if (!s.ok() && !s.IsNotFound()) {
      return s;
    }
    if (value != Value(i) + (i % 10 == 0 ? "+" : "") || !it->Valid() ||
        it->key() != Key(i) || it->value() != value) {
      return Status::Aborted("misread", Key(i));
    }
  }
  return it->Valid() ? Status::Aborted("misread", "the end") : it->status();
}

Status Checkpoint(DB* db, const std::string& dir) {
  rocksdb::Checkpoint* created = nullptr;
  const Status s = rocksdb::Checkpoint::Create(db, &created);
  const std::unique_ptr<rocksdb::Checkpoint> checkpoint(created);
  return s.ok() ? checkpoint->CreateCheckpoint(dir, /*never flush*/ UINT64_MAX)
                : s;
}

Status BackUpAndRestore(DB* db, const std::string& dir) {
  rocksdb::BackupEngine* opened = nullptr;
  Status s = rocksdb::BackupEngine::Open(
      rocksdb::BackupEngineOptions(dir + ".backups"), db->GetEnv(), &opened);
  const std::unique_ptr<rocksdb::BackupEngine> backups(opened);
  if (s.ok()) {
    s = backups->CreateNewBackup(db);
  }
  return s.ok() ? backups->RestoreDBFromLatestBackup(dir, dir) : s;
}

Status Run(const std::string& command, const char* path, const char* dir) {
  const auto flushes = std::make_shared<FlushCounter>();
  rocksdb::Options options;
  options.create_if_missing = command == "write";
  options.write_buffer_size = options.target_file_size_base = 512 << 10;
  options.compression = rocksdb::kNoCompression;
  options.avoid_flush_during_recovery = true;
  options.merge_operator = std::make_shared<Append>();
  options.listeners.push_back(flushes);
  DB* opened = nullptr;
  Status s = DB::Open(options, path, &opened);
  const std::unique_ptr<DB> db(opened);
  if (s.ok() && command == "write") {
    s = Write(db.get());
  }
  if (s.ok()) {
    s = command == "checkpoint" ? Checkpoint(db.get(), dir)
        : command == "backup"   ? BackUpAndRestore(db.get(), dir)
                                : Read(db.get());
  }
  if (s.ok()) {
    std::string stats;
    db->GetProperty("shale.stats", &stats);
    std::cout << "flushes: " << flushes->count << "\n" << stats;
    s = db->Close();
  }
  return s;
}

}  // namespace

int main(int argc, char** argv) {
  const Status s = argc < 3 ? Status::InvalidArgument("too few arguments")
                            : Run(argv[1], argv[2], argc > 3 ? argv[3] : "");
  std::cout << s.ToString() << "\n";
  return s.ok() ? 0 : 1;
}
