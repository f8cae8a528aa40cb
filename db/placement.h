// Which tier a table goes to, by the level that it is written for.

#pragma once

#include <memory>

#include "options/cf_options.h"

namespace ROCKSDB_NAMESPACE::shale {

class RemoteRequest;

// Lives while the table with this number is created.
class TablePlacement {
 public:
  TablePlacement(const ImmutableOptions& ioptions,
                 const MutableCFOptions& options, int level, uint64_t number);
  ~TablePlacement();

 private:
  std::unique_ptr<RemoteRequest> request_;
};

// Whether a table must be written anew to go from one level to another. A cell
// would stay uncompressed and keep its persistent memory, and a local table
// would stay local.
bool MustRewrite(const ImmutableOptions& ioptions,
                 const MutableCFOptions& options, int from, int to);

}  // namespace ROCKSDB_NAMESPACE::shale
