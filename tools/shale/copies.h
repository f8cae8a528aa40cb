// Which of a mirrored DB's live tables are on one server only.

#pragma once

#include <string>
#include <vector>

#include "shale/env/manifest.h"
#include "shale/tools/shale/inventory.h"

namespace ROCKSDB_NAMESPACE::shale::admin {

struct Copies {
  struct Single {
    std::string path;
    std::string server;  // The one that has it.
    uint64_t bytes = 0;
  };

  std::vector<Single> singles;
  std::vector<std::string> away;  // Why a server could not be asked.
};

// Empty without a mirror. With no `manifest`, every link counts as live.
Copies CountCopies(const Inventory& stored, const Manifest* manifest);

// Corruption if both servers have `file`, and their bytes differ.
Status CompareCopies(const Inventory& stored, const StoredFile& file);

}  // namespace ROCKSDB_NAMESPACE::shale::admin
