// Checks of one file each, by its own checksums and by what the MANIFEST says.

#pragma once

#include <string>

#include "shale/env/manifest.h"
#include "shale/tools/shale/inventory.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

Status VerifyTable(const StoredFile& file, const FileMetaData& meta,
                   const std::string& comparator);
Status VerifyBlobs(const StoredFile& file, const BlobFileAddition& meta);
Status VerifyWal(const StoredFile& file, uint64_t number);

}  // namespace ROCKSDB_NAMESPACE::shale::admin
