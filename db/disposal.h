// The hooks that delete files in the tiers.

#pragma once

#include <string>

#include "options/db_options.h"

namespace ROCKSDB_NAMESPACE::shale {

// Recovery succeeded, so every live file is known to be linked.
void OnOpened(const ImmutableDBOptions& options);

// DestroyDB calls the first before it deletes a file, the second after all.
Status CheckDestroy(const ImmutableDBOptions& options,
                    const std::string& dbname);
Status Destroy(const ImmutableDBOptions& options, const std::string& dbname);

}  // namespace ROCKSDB_NAMESPACE::shale
