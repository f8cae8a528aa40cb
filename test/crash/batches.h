// Writes that check themselves. Each batch has a key that lists its other keys,
// and each value names its batch. So a DB tells which batches it has, and that
// says all that it must hold.

#pragma once

#include <random>
#include <set>
#include <string>
#include <vector>

#include "rocksdb/db.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

using Families = std::vector<ColumnFamilyHandle*>;
constexpr size_t kFamilies = 2;

// A wrong answer, as opposed to an error that the DB reports.
Status Violation(const std::string& what);
bool IsViolation(const Status& s);

class Batches {
 public:
  // Makes up one more, whose number is size() before the call.
  void Add(size_t value_size, std::mt19937_64* random);
  // The same, of `puts` from the first key to the last, in the first family.
  void AddSpread(size_t value_size, uint64_t puts, uint64_t shift = 0);
  void KeepFirst(size_t count) { batches_.resize(count); }
  size_t size() const { return batches_.size(); }

  Status Encode(size_t number, const Families& families,
                WriteBatch* batch) const;

  // The DB has all of `kept`, some of the others below `begun`, and by Get and
  // by scans both ways is just what those make.
  Status Verify(DB* db, const Families& families, const std::set<size_t>& kept,
                size_t begun) const;

 private:
  struct Change {
    enum { kPut, kDelete, kDeleteRange } kind = kPut;
    size_t family = 0;
    std::string key;
    std::string value;  // Or the end of the range.
  };

  std::vector<std::vector<Change>> batches_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::crash
