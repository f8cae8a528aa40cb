#include "shale/test/crash/batches.h"

#include <array>
#include <map>

#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

constexpr uint64_t kKeys = 48;

using Contents = std::map<std::string, std::string>;

std::string ListKey(size_t number) { return "batch" + std::to_string(number); }

std::string Brief(const std::string& value) {
  return "'" + value.substr(0, value.find(':')) + "'";
}

Status CompareScans(Iterator* it, const Contents& expected) {
  for (const bool forward : {true, false}) {
    Contents found;
    for (forward ? it->SeekToFirst() : it->SeekToLast(); it->Valid();
         forward ? it->Next() : it->Prev()) {
      found[it->key().ToString()] = it->value().ToString();
    }
    if (!it->status().ok()) {
      return it->status();
    }
    if (found != expected) {
      return Violation("a scan differs from the Gets");
    }
  }
  return Status::OK();
}

Status Compare(DB* db, ColumnFamilyHandle* family, const Contents& expected) {
  for (uint64_t i = 0; i < kKeys; ++i) {
    std::string value;
    Status s = db->Get(ReadOptions(), family, Key(i), &value);
    if (!s.ok() && !s.IsNotFound()) {
      return s;
    }
    const auto it = expected.find(Key(i));
    const std::string wanted = it == expected.end() ? "" : it->second;
    if (value != wanted) {
      return Violation(Key(i) + " in " + family->GetName() + " is from " +
                       Brief(value) + " and should be from " + Brief(wanted));
    }
  }
  const std::unique_ptr<Iterator> it(db->NewIterator(ReadOptions(), family));
  return CompareScans(it.get(), expected);
}

}  // namespace

Status Violation(const std::string& what) { return Status::Expired(what); }
bool IsViolation(const Status& s) { return s.IsExpired(); }

void Batches::Add(size_t value_size, std::mt19937_64* random) {
  const size_t number = batches_.size();
  std::vector<Change>& batch = batches_.emplace_back();
  std::string keys = "keys:";
  for (uint64_t count = 2 + (*random)() % 3; count > 0; --count) {
    Change& change = batch.emplace_back();
    const uint64_t key = (*random)() % kKeys;
    const uint64_t dice = batch.size() == 1 ? 0 : (*random)() % 12;
    change.family = (*random)() % kFamilies;
    change.key = Key(key);
    if (dice < 8) {
      const size_t size = batch.size() == 1 ? value_size : (*random)() % 300;
      change.value = ListKey(number) + ":" +
                     Value(key, size - size / 4, number) +
                     std::string(size / 4, 'z');
    } else if (dice < 11) {
      change.kind = Change::kDelete;
    } else {
      change.kind = Change::kDeleteRange;
      change.value = Key(key + 1 + (*random)() % 8);
    }
    keys += " " + change.key;
  }
  batch.push_back({Change::kPut, 0, ListKey(number), keys});
}

void Batches::AddSpread(size_t value_size, uint64_t puts, uint64_t shift) {
  const size_t number = batches_.size();
  std::vector<Change>& batch = batches_.emplace_back();
  for (uint64_t i = 0; i < puts; ++i) {
    const uint64_t key =
        (i * (kKeys - 1) / (puts - 1) + shift * (i + 1)) % kKeys;
    batch.push_back({Change::kPut, 0, Key(key),
                     ListKey(number) + ":" + Value(key, value_size, number)});
  }
  batch.push_back({Change::kPut, 0, ListKey(number), "keys: spread"});
}

Status Batches::Encode(size_t number, const Families& families,
                       WriteBatch* batch) const {
  Status s;
  for (const auto& [kind, family, key, value] : batches_[number]) {
    s.UpdateIfOk(kind == Change::kPut ? batch->Put(families[family], key, value)
                 : kind == Change::kDelete
                     ? batch->Delete(families[family], key)
                     : batch->DeleteRange(families[family], key, value));
  }
  return s;
}

Status Batches::Verify(DB* db, const Families& families,
                       const std::set<size_t>& kept, size_t begun) const {
  std::array<Contents, kFamilies> expected;
  for (size_t number = 0; number < begun; ++number) {
    std::string keys;
    Status s = db->Get(ReadOptions(), ListKey(number), &keys);
    if (s.IsNotFound() && kept.count(number) == 0) {
      continue;
    }
    if (!s.ok()) {
      return s.IsNotFound() ? Violation(ListKey(number) + " is lost") : s;
    }
    for (const auto& [kind, family, key, value] : batches_[number]) {
      Contents& contents = expected[family];
      if (kind == Change::kPut) {
        contents[key] = value;
      } else if (kind == Change::kDelete) {
        contents.erase(key);
      } else {
        contents.erase(contents.lower_bound(key), contents.lower_bound(value));
      }
    }
  }
  Status s;
  for (size_t i = 0; s.ok() && i < kFamilies; ++i) {
    s = Compare(db, families[i], expected[i]);
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
