// Follows a DB that another process is writing, as a secondary and through
// read-only opens, until the key "done" appears. Each other value is its key
// and a version that only rises, and "done" holds the last version.
//
//   follower DB_DIR SECONDARY_DIR

#include <iostream>
#include <map>
#include <memory>

#include "rocksdb/db.h"
#include "shale/stats.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using Versions = std::map<std::string, std::string>;

Status Scan(DB* db, Versions* seen) {
  const std::unique_ptr<Iterator> it(db->NewIterator(ReadOptions()));
  size_t keys = 0;
  for (it->Seek("user"); it->Valid(); it->Next(), ++keys) {
    const std::string value = it->value().ToString();
    std::string& newest = (*seen)[it->key().ToString()];
    if (!it->value().starts_with(it->key()) || value < newest) {
      return Status::Aborted("a wrong or older value for", it->key());
    }
    newest = value;
  }
  return !it->status().ok() || keys == seen->size()
             ? it->status()
             : Status::Aborted("keys went missing");
}

Status Follow(const std::string& path, const std::string& secondary_path) {
  Options options;
  DB* opened = nullptr;
  Status s = DB::OpenAsSecondary(options, path, secondary_path, &opened);
  const std::unique_ptr<DB> secondary(opened);
  std::cout << "following" << std::endl;
  Versions seen;
  std::string last;
  int rounds = 0;
  int read_only_opens = 0;
  for (; s.ok() && last.empty(); ++rounds) {
    // As with stock, either may meet a file that the writer has just deleted.
    if (secondary->TryCatchUpWithPrimary().ok()) {
      secondary->Get(ReadOptions(), "done", &last).PermitUncheckedError();
    }
    s = Scan(secondary.get(), &seen);
    if (s.ok() && DB::OpenForReadOnly(options, path, &opened).ok()) {
      Versions own;
      s = Scan(std::unique_ptr<DB>(opened).get(), &own);
      ++read_only_opens;
    }
  }
  for (const auto& [key, value] : seen) {
    if (s.ok() && value.compare(key.size(), last.size(), last) != 0) {
      s = Status::Aborted("not the last value for", key);
    }
  }
  if (s.ok()) {
    auto stats = GetStats(secondary.get());
    std::cout << seen.size() << " " << rounds << " " << read_only_opens << " "
              << stats["remote_one_sided_reads"] << " "
              << stats["hinted_searches"] << "\n";
  }
  return s;
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale

int main(int argc, char** argv) {
  if (argc != 3) {
    return 2;
  }
  const auto s = ROCKSDB_NAMESPACE::shale::Follow(argv[1], argv[2]);
  std::cerr << (s.ok() ? "" : s.ToString() + "\n");
  return s.ok() ? 0 : 1;
}
