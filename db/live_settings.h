// The settings that can change while a DB is open.

#pragma once

#include "rocksdb/db.h"
#include "shale/db/settings.h"

namespace ROCKSDB_NAMESPACE::shale {

Status ChangeLiveSettings(DB* db, const ParsedSettings& changes);

}  // namespace ROCKSDB_NAMESPACE::shale
