#include "shale/db/live_settings.h"

#include <algorithm>

#include "db/db_impl/db_impl.h"
#include "shale/db/instance.h"
#include "shale/db/sizing.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

Status CheckChanges(const Instance* db, const ParsedSettings& changes) {
  if (db == nullptr || db->scheduler == nullptr) {
    return Status::InvalidArgument(
        "the DB has no matrix; open it with auto, l0_size or nvm_dir");
  }
  if (db->read_only) {
    return Status::NotSupported("the DB is open only for reading");
  }
  const auto present = db->settings.Items();
  for (const auto& item : changes.Items()) {
    if (item.first != "l0_size" && item.first != "max_runs" &&
        std::find(present.begin(), present.end(), item) == present.end()) {
      return Status::InvalidArgument(
          item.first + "=" + item.second +
          " needs a new open; only l0_size and max_runs change on an open DB");
    }
  }
  return Status::OK();
}

}  // namespace

Status ChangeLiveSettings(DB* db, const ParsedSettings& changes) {
  auto* const impl =
      db == nullptr ? nullptr : dynamic_cast<DBImpl*>(db->GetRootDB());
  Instance* const instance =
      impl == nullptr ? nullptr : impl->immutable_db_options().shale_db.get();
  Status s = CheckChanges(instance, changes);
  if (!s.ok()) {
    return s;
  }
  const std::lock_guard one_at_a_time(instance->live_mutex);
  ParsedSettings next = instance->live.value_or(instance->settings);
  next.l0_size = changes.l0_size ? changes.l0_size : next.l0_size;
  next.max_runs = changes.max_runs ? changes.max_runs : next.max_runs;
  const Sizing sizing = SizingOf(*instance, next);
  instance->live = next;
  if (instance->tiers != nullptr) {
    instance->tiers->LimitCells(sizing.l0_size);
  }
  Header(impl->immutable_db_options().logger, "Shale settings, changed: %s",
         next.ToString().c_str());
  const InstrumentedMutexLock lock(impl->mutex());
  instance->scheduler->Resize(sizing);
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
