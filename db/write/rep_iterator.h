// RocksDB's iterator over a memtable's tree, with the checks that
// paranoid_memory_checks asks for.

#pragma once

#include "rocksdb/memtablerep.h"
#include "shale/db/write/tree_cursor.h"

namespace ROCKSDB_NAMESPACE::shale {

class TreeRepIterator final : public MemTableRep::Iterator {
 public:
  explicit TreeRepIterator(const EntryTree* tree)
      : tree_(tree), cursor_(tree) {}

  const EntryTree& tree() const { return *tree_; }

  bool Valid() const override { return cursor_.entry() != nullptr; }
  const char* key() const override { return cursor_.entry(); }
  void Next() override { cursor_.Next(); }
  void Prev() override { cursor_.Prev(); }
  void SeekToFirst() override { cursor_.SeekToFirst(); }
  void SeekToLast() override { cursor_.SeekToLast(); }
  void RandomSeek() override;

  void Seek(const Slice& internal_key, const char* memtable_key) override {
    cursor_.Seek(Target(internal_key, memtable_key));
  }
  void SeekForPrev(const Slice& internal_key,
                   const char* memtable_key) override {
    cursor_.SeekForPrev(Target(internal_key, memtable_key));
  }

  // These compare whole keys around where they end. So they notice a damaged
  // node as well as a damaged entry. After an error the iterator is not valid.
  Status NextAndValidate(bool show_keys) override;
  Status PrevAndValidate(bool show_keys) override;
  Status SeekAndValidate(const Slice& internal_key, const char* memtable_key,
                         bool show_keys) override;

 private:
  static EntryKey Target(const Slice& internal_key, const char* memtable_key) {
    return memtable_key != nullptr ? EntryKey(memtable_key)
                                   : EntryKey(internal_key);
  }

  Status CheckOrder(const EntryKey& lesser, const EntryKey& greater,
                    bool show_keys);
  Status CheckBefore(TreeCursor cursor, const EntryKey& key, bool show_keys);

  const EntryTree* const tree_;
  TreeCursor cursor_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
