// Changes to the settings of an open DB.

#pragma once

#include "rocksdb/db.h"
#include "shale/settings.h"

namespace ROCKSDB_NAMESPACE::shale {

// Takes l0_size and max_runs from `changes`, where they are set. Any other key
// must have the value that it already has. After an error nothing has changed.
Status ChangeSettings(DB* db, const Settings& changes);

}  // namespace ROCKSDB_NAMESPACE::shale
