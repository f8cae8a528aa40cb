// Compares the memtable's index with RocksDB's skip list, on one thread.
//
//   memtable_bench [ENTRIES [ROUNDS [VALUE_BYTES]]]
//
// Both are driven as MemTableReps on RocksDB's arena, as memtablerep_bench
// drives them. docs/benchmarks.md explains the key shapes.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <stdexcept>

#include "db/memtable.h"
#include "memory/concurrent_arena.h"
#include "shale/db/write/tree_rep.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using Generator = std::mt19937_64;

// As db_bench makes them.
std::string NumberKey(uint64_t number) {
  std::string key;
  PutFixed64(&key, __builtin_bswap64(number));
  return key + "00000000";
}

struct Shape {
  const char* name;
  std::string (*key)(uint64_t i, Generator& random);
};

constexpr uint64_t kKeySpace = 100'000'000;

constexpr Shape kShapes[] = {
    {"random",
     [](uint64_t, Generator& r) { return NumberKey(r() % kKeySpace); }},
    {"prefixed",
     [](uint64_t, Generator& r) {
       return "tenant/0042/table/orders/" + std::to_string(r() % kKeySpace);
     }},
    {"clustered",
     [](uint64_t, Generator& r) {
       const std::string owner = NumberKey(r() % 10'000);
       return owner + "/attributes/" + std::to_string(r() % kKeySpace);
     }},
    {"zipfian",
     [](uint64_t, Generator& r) {
       const double power = std::uniform_real_distribution<>()(r);
       const auto rank = static_cast<uint64_t>(std::pow(kKeySpace, power));
       return NumberKey(rank * 2654435761 % kKeySpace);
     }},
    {"ascending", [](uint64_t i, Generator&) { return NumberKey(i); }},
    {"one key", [](uint64_t, Generator&) { return NumberKey(7); }},
};

// Keys side by side in memory, so that reading them costs little.
class Keys {
 public:
  void Add(const Slice& key) {
    bytes_.append(key.data(), key.size());
    ends_.push_back(bytes_.size());
  }
  size_t size() const { return ends_.size() - 1; }
  Slice operator[](size_t i) const {
    return {bytes_.data() + ends_[i], ends_[i + 1] - ends_[i]};
  }

 private:
  std::string bytes_;
  std::vector<size_t> ends_{0};
};

struct Workload {
  Workload(const Shape& shape, uint64_t entries, size_t value_bytes)
      : value(value_bytes, 'v') {
    Generator random(1);
    for (uint64_t i = 0; i < entries; ++i) {
      written.Add(shape.key(i, random));
    }
    for (uint64_t i = 0; i < entries / 4; ++i) {
      present.Add(written[random() % entries]);
    }
  }

  Keys written;
  Keys present;
  std::string value;
};

enum Measure { kInsert, kGet, kScan, kReverse, kBytes, kMeasures };
using Result = std::array<double, kMeasures>;

template <typename Body>
double NanosEach(size_t count, const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  const std::chrono::duration<double, std::nano> time =
      std::chrono::steady_clock::now() - start;
  return time.count() / static_cast<double>(count);
}

void Require(bool condition, const char* what) {
  if (!condition) {
    throw std::runtime_error(what);
  }
}

void InsertAll(const Workload& load, MemTableRep* rep) {
  for (size_t i = 0; i < load.written.size(); ++i) {
    const Slice key = load.written[i];
    const std::string& value = load.value;
    char* out = nullptr;
    const KeyHandle handle =
        rep->Allocate(VarintLength(key.size() + 8) + key.size() + 8 +
                          VarintLength(value.size()) + value.size(),
                      &out);
    out = EncodeVarint32(out, key.size() + 8);
    out = std::copy_n(key.data(), key.size(), out);
    EncodeFixed64(out, PackSequenceAndType(i + 1, kTypeValue));
    std::copy(value.begin(), value.end(),
              EncodeVarint32(out + 8, value.size()));
    Require(rep->InsertKey(handle), "an insert was refused");
  }
}

void GetAll(const Keys& keys, MemTableRep* rep) {
  for (size_t i = 0; i < keys.size(); ++i) {
    Slice found;
    rep->Get(LookupKey(keys[i], kMaxSequenceNumber), &found,
             [](void* out, const char* entry) {
               *static_cast<Slice*>(out) =
                   ExtractUserKey(GetLengthPrefixedSlice(entry));
               return false;
             });
    Require(found == keys[i], "a Get missed its key");
  }
}

void Scan(const Workload& load, size_t entries, bool forward,
          MemTableRep* rep) {
  const std::unique_ptr<MemTableRep::Iterator> it(rep->GetIterator());
  size_t bytes = 0;
  forward ? it->SeekToFirst() : it->SeekToLast();
  for (size_t i = 0; i < entries && it->Valid(); ++i) {
    const Slice key = GetLengthPrefixedSlice(it->key());
    bytes += GetLengthPrefixedSlice(key.data() + key.size()).size() + 1;
    forward ? it->Next() : it->Prev();
  }
  Require(bytes == entries * (load.value.size() + 1), "a scan missed entries");
}

Result Run(const Workload& load, bool indexed) {
  const MemTable::KeyComparator order{
      InternalKeyComparator(BytewiseComparator())};
  ConcurrentArena arena(1 << 20);
  const std::unique_ptr<MemTableRep> rep(
      indexed ? new TreeRep(&arena)
              : SkipListFactory().CreateMemTableRep(order, &arena, nullptr,
                                                    nullptr));
  const size_t all = load.written.size();
  const size_t some = load.present.size();
  Result result;
  result[kInsert] = NanosEach(all, [&] { InsertAll(load, rep.get()); });
  result[kGet] = NanosEach(some, [&] { GetAll(load.present, rep.get()); });
  result[kScan] = NanosEach(all, [&] { Scan(load, all, true, rep.get()); });
  result[kReverse] =
      NanosEach(some, [&] { Scan(load, some, false, rep.get()); });
  result[kBytes] = static_cast<double>(arena.ApproximateMemoryUsage()) /
                   static_cast<double>(all);
  return result;
}

double Median(std::vector<Result> results, int measure) {
  std::sort(results.begin(), results.end(),
            [&](auto& a, auto& b) { return a[measure] < b[measure]; });
  return results[results.size() / 2][measure];
}

void Compare(uint64_t entries, uint64_t rounds, size_t value_bytes) {
  Require(entries >= 4 && rounds > 0, "too few entries or rounds");
  std::printf(
      "For each entry: skip list / index, and the first over the second.\n\n"
      "| keys | insert, ns | Get, ns | scan, ns | reverse, ns | bytes |\n"
      "|---|---|---|---|---|---|\n");
  for (const Shape& shape : kShapes) {
    const Workload load(shape, entries, value_bytes);
    std::vector<Result> lists;
    std::vector<Result> trees;
    for (uint64_t round = 0; round < rounds; ++round) {
      lists.push_back(Run(load, false));
      trees.push_back(Run(load, true));
    }
    std::printf("| %s |", shape.name);
    for (int measure = 0; measure < kMeasures; ++measure) {
      const double list = Median(lists, measure);
      const double tree = Median(trees, measure);
      std::printf(" %.1f / %.1f, %.2f× |", list, tree, list / tree);
    }
    std::printf("\n");
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale

int main(int argc, char** argv) {
  const auto number = [&](int index, uint64_t otherwise) {
    return index < argc ? std::stoull(argv[index]) : otherwise;
  };
  try {
    ROCKSDB_NAMESPACE::shale::Compare(number(1, 450'000), number(2, 3),
                                      number(3, 100));
  } catch (const std::exception& error) {
    std::fprintf(stderr,
                 "memtable_bench: %s\n"
                 "usage: memtable_bench [ENTRIES [ROUNDS [VALUE_BYTES]]]\n",
                 error.what());
    return 1;
  }
}
