// Whether a machine has kept its promise.

#pragma once

#include "shale/test/crash/workload.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

// Starts the machine on `image`. No old bytes are there to be replayed, the DB
// opens and has the right batches, writing goes on, `shale check` is clean, and
// no tier keeps anything that the DB does not need. Once DestroyDB has
// begun, a second one instead leaves nothing of the DB, and all else as it was.
Status Judge(const Image& image, const Batches& batches, const Promise& promise,
             Machine* machine);

}  // namespace ROCKSDB_NAMESPACE::shale::crash
