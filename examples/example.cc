// Gives one DB a matrix L0 with typed settings, and prints its statistics.
//
//   example_cc DB_DIR [MORE_SETTINGS]

#include <iostream>
#include <memory>

#include "rocksdb/db.h"
#include "shale/env.h"
#include "shale/stats.h"

namespace {

rocksdb::Status Run(const char* path, const char* more) {
  rocksdb::shale::Settings settings;
  settings.SetL0Size(64 << 20);
  rocksdb::Status s = settings.Update(more);

  // The Env must outlive the DB, so it is declared first.
  std::unique_ptr<rocksdb::Env> env;
  if (s.ok()) {
    s = rocksdb::shale::NewEnv(settings, &env);
  }
  rocksdb::Options options;
  options.create_if_missing = true;
  options.env = env.get();
  rocksdb::DB* opened = nullptr;
  if (s.ok()) {
    s = rocksdb::DB::Open(options, path, &opened);
  }
  const std::unique_ptr<rocksdb::DB> db(opened);

  for (int i = 0; s.ok() && i < 10000; ++i) {
    s = db->Put({}, "key" + std::to_string(i), std::string(100, 'v'));
  }
  if (s.ok()) {
    s = db->Flush({});
  }
  if (!s.ok()) {
    return s;
  }
  for (const auto& [name, number] : rocksdb::shale::GetStats(db.get())) {
    std::cout << name << ": " << number << "\n";
  }
  return db->Close();
}

}  // namespace

int main(int argc, char** argv) {
  const rocksdb::Status s =
      argc < 2 ? rocksdb::Status::InvalidArgument("name a DB directory")
               : Run(argv[1], argc > 2 ? argv[2] : "");
  if (!s.ok()) {
    std::cerr << s.ToString() << "\n";
  }
  return s.ok() ? 0 : 1;
}
