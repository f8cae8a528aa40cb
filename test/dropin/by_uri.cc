// Reaches Shale through the object registry alone, as a static link must allow,
// and uses its own libstdc++'s std::filesystem beside it.

#include <filesystem>
#include <iostream>

#include "rocksdb/convenience.h"
#include "rocksdb/db.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cout << "name a URI and a DB directory\n";
    return 1;
  }
  rocksdb::Options options;
  options.create_if_missing = true;
  std::shared_ptr<rocksdb::Env> env;
  rocksdb::Status s =
      rocksdb::Env::CreateFromUri({}, "", argv[1], &options.env, &env);
  rocksdb::DB* opened = nullptr;
  if (s.ok()) {
    s = rocksdb::DB::Open(options, std::filesystem::absolute(argv[2]), &opened);
  }
  const std::unique_ptr<rocksdb::DB> db(opened);
  if (s.ok()) {
    s = db->Put({}, "key", "value");
  }
  if (s.ok()) {
    s = db->Flush({});
  }
  std::string stats;
  if (s.ok()) {
    db->GetProperty("shale.stats", &stats);
  }
  std::cout << stats << s.ToString() << "\n";
  return s.ok() ? 0 : 1;
}
