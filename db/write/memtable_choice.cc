// Which memtables get the index.

#include <typeinfo>

#include "shale/db/instance.h"
#include "shale/db/write/tree_rep.h"
#include "shale/hooks/memtable.h"

namespace ROCKSDB_NAMESPACE::shale {

bool IndexesMemTables(const ImmutableOptions& ioptions) {
  if (ioptions.shale_matrix == nullptr ||
      ioptions.user_comparator != BytewiseComparator() ||
      ioptions.shale_db->settings.ablate.count("memtable") > 0) {
    return false;
  }
  // A subclass may make something else, and a lookahead is part of the ID.
  const MemTableRepFactory& factory = *ioptions.memtable_factory;
  return typeid(factory) == typeid(SkipListFactory) &&
         factory.GetId() == SkipListFactory::kClassName();
}

MemTableRep* NewMemTableIndex(const ImmutableOptions& ioptions,
                              Allocator* allocator) {
  ++ioptions.shale_db->indexed_memtables;
  return new TreeRep(allocator);
}

}  // namespace ROCKSDB_NAMESPACE::shale
