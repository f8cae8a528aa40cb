// The index that takes the place of a memtable's skip list.

#pragma once

#include "options/cf_options.h"
#include "rocksdb/memtablerep.h"
#include "table/internal_iterator.h"

namespace ROCKSDB_NAMESPACE::shale {

// Whether the family's memtables get the index, and not what its factory makes.
bool IndexesMemTables(const ImmutableOptions& ioptions);

// REQUIRES: IndexesMemTables.
MemTableRep* NewMemTableIndex(const ImmutableOptions& ioptions,
                              Allocator* allocator);

// The base of a memtable's iterator, through which a flush finds the index.
class IteratorOverRep : public InternalIterator {
 public:
  virtual const MemTableRep::Iterator* rep_iterator() const = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
