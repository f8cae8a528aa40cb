// An EntryTree as RocksDB's MemTableRep, for the bytewise comparator.

#pragma once

#include "rocksdb/memtablerep.h"
#include "shale/db/write/tree.h"

namespace ROCKSDB_NAMESPACE::shale {

class TreeRep final : public MemTableRep {
 public:
  explicit TreeRep(Allocator* allocator);

  // The hint of a concurrent insert is left alone: RocksDB gives the same one
  // to the skip list of range tombstones. Each thread has a finger instead.
  bool InsertKey(KeyHandle handle) override;
  bool InsertKeyWithHint(KeyHandle handle, void** hint) override;
  bool InsertKeyConcurrently(KeyHandle handle) override;
  bool InsertKeyWithHintConcurrently(KeyHandle handle,
                                     void** /*hint*/) override {
    return InsertKeyConcurrently(handle);
  }

  void Insert(KeyHandle handle) override { InsertKey(handle); }
  void InsertWithHint(KeyHandle handle, void** hint) override {
    InsertKeyWithHint(handle, hint);
  }
  void InsertConcurrently(KeyHandle handle) override {
    InsertKeyConcurrently(handle);
  }

  bool Contains(const char* key) const override;
  void Get(const LookupKey& key, void* argument,
           bool (*visit)(void* argument, const char* entry)) override;
  Status GetAndValidate(const LookupKey& key, void* argument,
                        bool (*visit)(void* argument, const char* entry),
                        bool show_keys) override;
  Iterator* GetIterator(Arena* arena) override;

  uint64_t ApproximateNumEntries(const Slice& start, const Slice& end) override;
  void UniqueRandomSample(uint64_t num_entries, uint64_t count,
                          std::unordered_set<const char*>* entries) override;

  // All is in the allocator, which RocksDB counts.
  size_t ApproximateMemoryUsage() override { return 0; }

 private:
  // Where a writer's last insert went. It is tried first only if the one before
  // went there too, so random keys do not pay for it.
  struct Finger {
    TreeNode* leaf = nullptr;
    bool repeated = false;
  };

  bool InsertNear(Finger* finger, KeyHandle handle, EntryTree::Writers writers);

  EntryTree tree_;
  const uint64_t id_;  // Unlike its address, never that of an earlier one.

  // Each insert stores to it, so it shares no cache line with what readers
  // load.
  alignas(64) Finger finger_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
