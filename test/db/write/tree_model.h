// An EntryTree, and the sorted list that it is judged by.
//
// A clock notes when each insert begins and returns. A read may pass over an
// entry only if its insert had not returned when the read began, nor when the
// insert of the entry that the read found began.

#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "shale/db/write/tree_cursor.h"

namespace ROCKSDB_NAMESPACE::shale {

// Gives each allocation its own block, so that a sanitizer sees its ends.
class CountingAllocator : public Allocator {
 public:
  char* Allocate(size_t bytes) override;
  char* AllocateAligned(size_t bytes, size_t, Logger*) override {
    return Allocate(bytes);
  }
  size_t BlockSize() const override { return 0; }
  size_t bytes() const { return bytes_; }

 private:
  std::mutex mutex_;
  std::deque<std::vector<char>> blocks_;
  size_t bytes_ = 0;
};

struct KeyVersion {
  std::string user_key;
  uint64_t sequence;
};

// An entry's rank is its place among all that may be inserted.
class TreeModel {
 public:
  explicit TreeModel(std::vector<KeyVersion> versions);

  int64_t size() const { return static_cast<int64_t>(entries_.size()); }
  const EntryTree& tree() const { return tree_; }
  size_t index_bytes() const { return allocator_.bytes(); }
  int64_t inserted() const { return inserted_; }
  int64_t reads() const { return reads_; }

  EntryKey KeyOf(int64_t rank) const { return EntryKey(entries_[rank].data()); }
  static int64_t RankOf(const char* entry);

  // The rank of the insert that began last.
  int64_t latest() const { return latest_.load(std::memory_order_relaxed); }

  bool Insert(int64_t rank, EntryTree::Writers writers, TreeNode** leaf);

  // Checks one operation that `random` chooses: a step of `cursor`, or a search
  // close to `rank`.
  void Read(int64_t rank, TreeCursor* cursor, std::mt19937_64* random);

  // Checks a scan each way.
  void Scan();

 private:
  struct Times {
    std::atomic<uint64_t> began{UINT64_MAX};
    std::atomic<uint64_t> returned{UINT64_MAX};
  };

  // `read` should find the first entry from rank `from` on, in `direction`.
  template <typename Operation>
  void Check(const char* name, int64_t from, int direction,
             const TreeCursor& cursor, const Operation& read);
  void CheckLookup(int64_t rank);

  std::vector<std::string> entries_;
  std::vector<Times> times_;
  std::atomic<uint64_t> clock_{0};
  std::atomic<int64_t> latest_{0};
  std::atomic<int64_t> inserted_{0};
  std::atomic<int64_t> reads_{0};
  CountingAllocator allocator_;
  EntryTree tree_{&allocator_};
};

}  // namespace ROCKSDB_NAMESPACE::shale
