#include "shale/db/placement.h"

#include "file/filename.h"
#include "rocksdb/table.h"
#include "shale/db/instance.h"
#include "shale/env/requests.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Plain and cuckoo tables are read through mappings, so they stay local.
bool GoesRemote(const ImmutableOptions& ioptions,
                const MutableCFOptions& options, int level) {
  const Instance* db = ioptions.shale_db.get();
  return db != nullptr && db->tiers != nullptr &&
         db->settings.IsRemote(level) &&
         options.table_factory->IsInstanceOf(
             TableFactory::kBlockBasedTableName());
}

}  // namespace

TablePlacement::TablePlacement(const ImmutableOptions& ioptions,
                               const MutableCFOptions& options, int level,
                               uint64_t number) {
  if (GoesRemote(ioptions, options, level)) {
    request_ = std::make_unique<RemoteRequest>(ioptions.shale_db->tiers.get(),
                                               MakeTableFileName(number));
  }
}

TablePlacement::~TablePlacement() = default;

bool MustRewrite(const ImmutableOptions& ioptions,
                 const MutableCFOptions& options, int from, int to) {
  return (from == 0 && ioptions.shale_family != nullptr) ||
         GoesRemote(ioptions, options, from) !=
             GoesRemote(ioptions, options, to);
}

}  // namespace ROCKSDB_NAMESPACE::shale
