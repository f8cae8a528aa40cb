// A DB whose every answer is checked against a model.
//
// Keys are numbered. A value is its version, in 8 little-endian bytes, and then
// text that follows from the version and compresses by half. So the model is
// one number for each key.

#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "rocksdb/db.h"
#include "shale/tools/field/trial.h"

namespace ROCKSDB_NAMESPACE::field {

// Ten keys in a row share a prefix of this length.
constexpr size_t kPrefixSize = 15;
constexpr uint64_t kKeysPerPrefix = 10;

std::string KeyOf(uint64_t id);
uint64_t VersionOf(const Slice& value);

struct Layout {
  size_t min_value_size = 100;
  size_t max_value_size = 100;
  size_t families = 1;
  // For a family that differs from the DB's options.
  std::function<void(size_t family, ColumnFamilyOptions*)> adjust = nullptr;
};

class Store {
 public:
  Store(Trial* trial, std::string path, Options options, Layout layout);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  DB& db() { return *db_; }
  ColumnFamilyHandle* handle(size_t family) { return handles_[family]; }
  uint64_t Property(const std::string& name);

  // Each put has the next version.
  uint64_t last_version() const { return last_version_; }
  uint64_t LiveKeys() const;

  void Put(uint64_t id, size_t family = 0);
  // Puts each id below `count` once, in a scattered order.
  void Load(uint64_t count);
  // Adds 1 to the version. It needs "uint64add", and values of 8 bytes.
  void Increment(uint64_t id);
  void Delete(uint64_t id);
  void DeleteRange(uint64_t begin, uint64_t end);
  void Ingest(const std::set<uint64_t>& ids);
  // From now on an older version counts as absent, whether it is found or not.
  void ExpireBefore(uint64_t version, size_t family = 0);

  void Get(uint64_t id, size_t family = 0);
  void MultiGet(uint64_t begin, size_t count);
  // Up to `count` entries from `begin` on.
  void Scan(uint64_t begin, uint64_t count, size_t family = 0);
  // The keys with the prefix of `id`. Returns whether the seek ended on a key
  // of another prefix, which a filter would have spared it.
  bool ScanPrefix(uint64_t id);

  void Flush(size_t family = 0);
  void Compact(size_t family = 0);
  void Reopen();
  // Waits for flushes and compactions.
  void Settle();
  void Verify();

 private:
  struct Model {
    std::vector<uint32_t> versions;  // By id; 0 if absent.
    uint64_t oldest = 1;

    uint32_t& operator[](uint64_t id);
    bool Has(uint64_t id) const {
      return id < versions.size() && versions[id] >= oldest;
    }
  };

  void Open();
  void Close();
  void EndOperation();
  Slice ValueOf(uint64_t version);
  // `value` is null if none was found.
  void Expect(size_t family, uint64_t id, const Slice* value);
  // Reads up to `count` entries with ids in [begin, end). Returns whether the
  // iterator was left on a key.
  bool ExpectRange(size_t family, const ReadOptions& options, uint64_t begin,
                   uint64_t end, uint64_t count);

  Trial& trial_;
  const std::string path_;
  const Options options_;
  const Layout layout_;
  std::unique_ptr<DB> db_;
  std::vector<ColumnFamilyHandle*> handles_;
  std::vector<Model> models_;
  uint32_t last_version_ = 0;
  std::string value_;
  // The last scan's ids and value sizes, and its values. They are checked once
  // its clock has stopped.
  std::vector<std::pair<uint64_t, size_t>> found_;
  std::string found_values_;
};

}  // namespace ROCKSDB_NAMESPACE::field
