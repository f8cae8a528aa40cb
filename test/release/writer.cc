// Writes one fixture for make-fixtures, through the public API alone.
//
//   writer ROOT close|kill
//
// ROOT/db gets a base level and four rows in each of two column families, of
// which the first has a prefix extractor. With `kill`, the process then writes
// more and dies. ROOT/expected gets a line "FAMILY KEY VALUE" for each key.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <random>

#include "rocksdb/db.h"
#include "rocksdb/filter_policy.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/table.h"

// Tables, OWNER and the server all record the host.
extern "C" int gethostname(char* name, size_t len) noexcept {
  snprintf(name, len, "fixture");
  return 0;
}

namespace ROCKSDB_NAMESPACE {
namespace {

void Check(const Status& s) {
  if (!s.ok()) {
    fprintf(stderr, "writer: %s\n", s.ToString().c_str());
    std::_Exit(1);
  }
}

// Ten keys share a prefix of four bytes, and odd prefixes have none.
std::string Key(uint64_t i) {
  return std::to_string(1000 + i / 10 * 2) + "-" + std::to_string(i % 10);
}

class Writer {
 public:
  explicit Writer(const std::string& path) {
    Options options;
    options.create_if_missing = true;
    options.create_missing_column_families = true;
    options.write_buffer_size = 256 << 10;
    ColumnFamilyOptions prefixed = options;
    prefixed.prefix_extractor.reset(NewFixedPrefixTransform(4));
    BlockBasedTableOptions table;
    table.filter_policy.reset(NewBloomFilterPolicy(10));
    prefixed.table_factory.reset(NewBlockBasedTableFactory(table));
    Check(DB::Open(options, path, {{"default", prefixed}, {"plain", options}},
                   &families_, &db_));
  }

  // One batch of puts and deletes, and perhaps a range deletion in their midst.
  void Write(size_t count, bool with_range) {
    WriteBatch batch;
    for (ColumnFamilyHandle* family : families_) {
      auto& model = models_[family->GetName()];
      for (size_t i = 0; i < count; ++i) {
        const uint64_t number = random_() % kKeys;
        const std::string key = Key(number);
        if (with_range && i == count / 2) {
          const std::string end = Key(number + kKeys / 5);
          Check(batch.DeleteRange(family, key, end));
          model.erase(model.lower_bound(key), model.lower_bound(end));
        } else if (i % 8 == 7) {
          Check(batch.Delete(family, key));
          model.erase(key);
        } else {
          model[key] = "v" + std::to_string(++writes_) + std::string(100, '.');
          Check(batch.Put(family, key, model[key]));
        }
      }
    }
    Check(db_->Write(WriteOptions(), &batch));
  }

  void Flush() { Check(db_->Flush(FlushOptions(), families_)); }

  void Compact() {
    for (ColumnFamilyHandle* family : families_) {
      Check(db_->CompactRange(CompactRangeOptions(), family, nullptr, nullptr));
    }
  }

  void Settle() {
    WaitForCompactOptions wait;
    wait.wait_for_purge = true;
    Check(db_->WaitForCompact(wait));
  }

  void Describe(const std::string& path) const {
    std::ofstream out(path);
    for (const auto& [family, model] : models_) {
      for (const auto& [key, value] : model) {
        out << family << ' ' << key << ' ' << value << '\n';
      }
    }
  }

  void Close() {
    for (ColumnFamilyHandle* family : families_) {
      Check(db_->DestroyColumnFamilyHandle(family));
    }
    Check(db_->Close());
    delete db_;
  }

 private:
  static constexpr uint64_t kKeys = 400;

  DB* db_ = nullptr;
  std::vector<ColumnFamilyHandle*> families_;
  std::map<std::string, std::map<std::string, std::string>> models_;
  std::mt19937_64 random_;
  uint64_t writes_ = 0;
};

void WriteFixture(const std::string& root, bool kill) {
  Writer writer(root + "/db");
  writer.Write(400, /*with_range=*/false);
  writer.Compact();
  for (int row = 0; row < 4; ++row) {
    writer.Write(120, /*with_range=*/row % 2 == 1);
    writer.Flush();
  }
  writer.Settle();
  // More appends than the WAL's end page has lines.
  for (int batch = 0; kill && batch < 80; ++batch) {
    writer.Write(1, /*with_range=*/batch == 40);
  }
  writer.Describe(root + "/expected");
  if (kill) {
    raise(SIGKILL);
  }
  writer.Close();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: writer ROOT close|kill\n", stderr);
    return 2;
  }
  ROCKSDB_NAMESPACE::WriteFixture(argv[1], std::string(argv[2]) == "kill");
  return 0;
}
