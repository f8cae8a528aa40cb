// Loads a DB with default options, with a reopen on the way, and checks it.
// Prints the most bytes that it saw mapped of files in MAPPED_DIR.
//
//   default_load DB_DIR MAPPED_DIR MEBIBYTES

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "rocksdb/db.h"
#include "shale/test/limits/process.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kValuesPerMebibyte = 64;

void Require(const Status& s) {
  if (!s.ok()) {
    fprintf(stderr, "default_load: %s\n", s.ToString().c_str());
    std::_Exit(1);
  }
}

std::string LoadKey(uint64_t i) {
  return std::to_string(i * 0x9e3779b97f4a7c15);
}

std::string LoadValue(uint64_t i) {
  return std::string((1 << 20) / kValuesPerMebibyte, static_cast<char>(i)) +
         LoadKey(i);
}

uint64_t Load(const std::string& path, const std::string& mapped_dir,
              uint64_t count) {
  Options options;
  options.create_if_missing = true;
  options.compression = kNoCompression;
  uint64_t most = 0;
  uint64_t written = 0;
  for (const uint64_t end : {count / 3 * 2, count}) {
    DB* opened = nullptr;
    Require(DB::Open(options, path, &opened));
    const std::unique_ptr<DB> db(opened);
    for (; written < end; ++written) {
      Require(db->Put(WriteOptions(), LoadKey(written), LoadValue(written)));
      if (written % 1024 == 0) {
        most = std::max(most, MappingsOf(mapped_dir).bytes);
      }
    }
    for (uint64_t i = 0; i < end; i += 16) {
      std::string value;
      Require(db->Get(ReadOptions(), LoadKey(i), &value));
      Require(value == LoadValue(i) ? Status::OK() : Status::Corruption());
    }
    Require(db->Close());
  }
  return most;
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale

int main(int argc, char** argv) {
  namespace shale = ROCKSDB_NAMESPACE::shale;
  if (argc != 4) {
    fputs("usage: default_load DB_DIR MAPPED_DIR MEBIBYTES\n", stderr);
    return 2;
  }
  const uint64_t count = std::stoull(argv[3]) * shale::kValuesPerMebibyte;
  puts(std::to_string(shale::Load(argv[1], argv[2], count)).c_str());
  return 0;
}
