#include "shale/db/disposal.h"

#include "shale/db/instance.h"
#include "shale/env/requests.h"

namespace ROCKSDB_NAMESPACE::shale {

void OnOpened(const ImmutableDBOptions& options) {
  if (options.shale_db && options.shale_db->tiers) {
    options.shale_db->tiers->CollectOrphans();
  }
}

Status CheckDestroy(const ImmutableDBOptions& options,
                    const std::string& dbname) {
  std::optional<std::string> dir;
  const IOStatus s = ResolveDirectory(options.fs.get(), dbname, &dir);
  return s.ok() && dir ? CheckTiersForDestroy(*dir) : s;
}

Status Destroy(const ImmutableDBOptions& options, const std::string& dbname) {
  std::optional<std::string> dir;
  const IOStatus s = ResolveDirectory(options.fs.get(), dbname, &dir);
  return s.ok() && dir ? DestroyTiers(*dir) : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
