#include "shale/live.h"

#include "shale/db/live_settings.h"

namespace ROCKSDB_NAMESPACE::shale {

Status ChangeSettings(DB* db, const Settings& changes) {
  ParsedSettings parsed;
  Status s = changes.Validate();
  if (s.ok()) {
    s = ParsedSettings::Parse(changes.ToString(), &parsed);
  }
  return s.ok() ? ChangeLiveSettings(db, parsed) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
