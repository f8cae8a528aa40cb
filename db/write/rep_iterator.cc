#include "shale/db/write/rep_iterator.h"

#include <string>

#include "util/random.h"

namespace ROCKSDB_NAMESPACE::shale {

void TreeRepIterator::RandomSeek() {
  cursor_.SeekAtRandom(Random::GetTLSInstance()->Next64());
}

Status TreeRepIterator::CheckOrder(const EntryKey& lesser,
                                   const EntryKey& greater, bool show_keys) {
  if (lesser.Compare(greater) < 0) {
    return Status::OK();
  }
  cursor_ = TreeCursor(tree_);
  std::string message = "Out-of-order keys found in the memtable's index.";
  if (show_keys) {
    message += " prev key: " + lesser.internal_key().ToString(/*hex=*/true) +
               " next key: " + greater.internal_key().ToString(/*hex=*/true);
  }
  return Status::Corruption(message);
}

// Checks the entry at `cursor`, if any, against `key` and the entry before it.
Status TreeRepIterator::CheckBefore(TreeCursor cursor, const EntryKey& key,
                                    bool show_keys) {
  if (cursor.entry() == nullptr) {
    return Status::OK();
  }
  const EntryKey found(cursor.entry());
  Status s = CheckOrder(found, key, show_keys);
  cursor.Prev();
  return s.ok() && cursor.entry() != nullptr
             ? CheckOrder(EntryKey(cursor.entry()), found, show_keys)
             : s;
}

Status TreeRepIterator::NextAndValidate(bool show_keys) {
  const EntryKey left(key());
  cursor_.Next();
  return Valid() ? CheckOrder(left, EntryKey(key()), show_keys) : Status::OK();
}

Status TreeRepIterator::PrevAndValidate(bool show_keys) {
  const EntryKey left(key());
  cursor_.Prev();
  return CheckBefore(cursor_, left, show_keys);
}

Status TreeRepIterator::SeekAndValidate(const Slice& internal_key,
                                        const char* memtable_key,
                                        bool show_keys) {
  const EntryKey target = Target(internal_key, memtable_key);
  cursor_.SeekForPrev(target.JustBefore());
  Status s = CheckBefore(cursor_, target, show_keys);
  if (!s.ok()) {
    return s;
  }
  cursor_.Seek(target);
  return Valid() ? CheckOrder(target.JustBefore(), EntryKey(key()), show_keys)
                 : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
