// Plays one seeded, random history on a DB and writes down every answer.
// The seed alone decides the operations, so any two DBs must agree.

#pragma once

#include <random>
#include <set>
#include <string>
#include <vector>

#include "rocksdb/utilities/transaction_db.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {

struct Variant {
  std::string name;
  std::function<void(Options*)> configure;
  bool transactions = false;
  bool encrypted = false;
};

class History {
 public:
  // `settings` is empty for stock behaviour.
  History(const Variant& variant, uint64_t seed, std::string path,
          const std::string& settings);
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  ~History() { Close(); }

  // Performs the next operation, and returns it with its answer.
  std::string Step();

  // Compacts everything, and returns all that is left.
  std::string Finish();

  // Summed over every time that the DB was open.
  uint64_t Count(const std::string& counter);

 private:
  // Everything goes in kMixed. kOnce keeps to SingleDelete's contract, and
  // kAging has a TTL and a compaction filter.
  enum FamilyId { kMixed, kOnce, kAging, kFamilies };

  void Open();
  void Close();

  uint64_t Below(uint64_t n) { return random_() % n; }
  uint64_t NextKey();
  std::string NextValue();
  std::pair<std::string, std::string> NextRange(uint64_t most_keys);
  ReadOptions NextReadOptions();
  bool timestamps() const { return options_.comparator->timestamp_size() > 0; }

  std::string Write();
  std::string Transact();
  std::string Get();
  std::string MultiGet();
  std::string Scan();
  std::string Walk(Iterator* it, int steps);
  std::string KeepIterator();
  std::string KeepSnapshot();
  std::string Ingest();
  std::string Reshape();
  void CompactSomeFiles(ColumnFamilyHandle* family, uint64_t choice);

  const Variant variant_;
  const std::string path_;
  const bool tiered_;
  std::mt19937_64 random_;
  std::unique_ptr<Env> encrypted_env_;
  std::unique_ptr<Env> env_;
  Options options_;

  std::unique_ptr<DB> owner_;
  DB* db_ = nullptr;
  TransactionDB* transactions_ = nullptr;
  std::vector<ColumnFamilyHandle*> families_;
  std::vector<const Snapshot*> snapshots_;
  std::unique_ptr<Iterator> kept_;

  uint64_t time_ = 1;
  std::string read_time_;
  Slice read_time_slice_;
  std::string latest_time_;
  Slice latest_time_slice_;
  std::set<uint64_t> put_once_;
  std::map<std::string, uint64_t> counts_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
