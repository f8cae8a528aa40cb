// Reads a layer of cells as one sorted run, opening one column at a time.

#pragma once

#include "shale/db/read/scan_plan.h"

namespace ROCKSDB_NAMESPACE::shale {

// `layer` and `options` outlive the iterator, which is made in `arena`.
InternalIterator* NewLayerIterator(const CellLayer& layer,
                                   const ReadOptions& options, bool lazy_values,
                                   Arena* arena);

}  // namespace ROCKSDB_NAMESPACE::shale
