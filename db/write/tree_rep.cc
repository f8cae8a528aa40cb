#include "shale/db/write/tree_rep.h"

#include <atomic>

#include "db/lookup_key.h"
#include "memory/arena.h"
#include "shale/db/write/rep_iterator.h"
#include "shale/db/write/tree_ranks.h"
#include "util/random.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

std::atomic<uint64_t> trees_made{0};

}  // namespace

TreeRep::TreeRep(Allocator* allocator)
    : MemTableRep(allocator), tree_(allocator), id_(++trees_made) {}

bool TreeRep::InsertNear(Finger* finger, KeyHandle handle,
                         EntryTree::Writers writers) {
  TreeNode* leaf = finger->repeated ? finger->leaf : nullptr;
  const bool inserted =
      tree_.Insert(static_cast<const char*>(handle), writers, &leaf);
  *finger = {leaf, leaf == finger->leaf};
  return inserted;
}

bool TreeRep::InsertKey(KeyHandle handle) {
  return InsertNear(&finger_, handle, EntryTree::Writers::kOne);
}

bool TreeRep::InsertKeyWithHint(KeyHandle handle, void** hint) {
  auto* leaf = static_cast<TreeNode*>(*hint);
  const bool inserted = tree_.Insert(static_cast<const char*>(handle),
                                     EntryTree::Writers::kOne, &leaf);
  *hint = leaf;
  return inserted;
}

bool TreeRep::InsertKeyConcurrently(KeyHandle handle) {
  thread_local struct {
    uint64_t tree = 0;
    Finger finger;
  } last;
  if (last.tree != id_) {
    last = {id_, Finger()};
  }
  return InsertNear(&last.finger, handle, EntryTree::Writers::kMany);
}

bool TreeRep::Contains(const char* key) const {
  return tree_.Find(EntryKey(key)).equal;
}

void TreeRep::Get(const LookupKey& key, void* argument,
                  bool (*visit)(void* argument, const char* entry)) {
  TreeCursor cursor(&tree_);
  cursor.SeekVersion(EntryKey(key.internal_key()));
  while (cursor.entry() != nullptr && visit(argument, cursor.entry())) {
    cursor.Next();
  }
}

Status TreeRep::GetAndValidate(const LookupKey& key, void* argument,
                               bool (*visit)(void* argument, const char* entry),
                               bool show_keys) {
  TreeRepIterator iterator(&tree_);
  Status s = iterator.SeekAndValidate(key.internal_key(), nullptr, show_keys);
  while (iterator.Valid() && visit(argument, iterator.key())) {
    s = iterator.NextAndValidate(show_keys);
  }
  return s;
}

MemTableRep::Iterator* TreeRep::GetIterator(Arena* arena) {
  return arena == nullptr
             ? new TreeRepIterator(&tree_)
             : new (arena->AllocateAligned(sizeof(TreeRepIterator)))
                   TreeRepIterator(&tree_);
}

uint64_t TreeRep::ApproximateNumEntries(const Slice& start, const Slice& end) {
  return CountEntries(tree_, EntryKey(start), EntryKey(end));
}

void TreeRep::UniqueRandomSample(uint64_t /*num_entries*/, uint64_t count,
                                 std::unordered_set<const char*>* entries) {
  entries->clear();
  for (const TreeSample& sample :
       SampleEntries(tree_, count, Random::GetTLSInstance()->Next64())) {
    entries->insert(sample.entry);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
