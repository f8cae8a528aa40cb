#include "shale/hooks/placement.h"

#include "db/column_family.h"
#include "db/compaction/compaction.h"
#include "file/filename.h"
#include "rocksdb/table.h"
#include "shale/db/compaction/fold.h"
#include "shale/db/epochs.h"
#include "shale/db/flush/run_recipe.h"
#include "shale/db/instance.h"
#include "shale/env/requests.h"
#include "shale/hooks/versions.h"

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
    request_ = std::make_unique<TableRequest>(ioptions.shale_db->tiers.get(),
                                              MakeTableFileName(number));
  }
}

TablePlacement::~TablePlacement() = default;

OutputPlacement::OutputPlacement(const Compaction& compaction, uint64_t number,
                                 FileOptions* options)
    : fold_(Fold::Of(compaction)) {
  if (fold_ != nullptr) {
    fold_->BeginCell(number, options);
  } else {
    table_.emplace(*compaction.immutable_options(),
                   *compaction.mutable_cf_options(), compaction.output_level(),
                   number);
  }
}

OutputPlacement::~OutputPlacement() {
  if (fold_ != nullptr) {
    fold_->AbandonCreation();
  }
}

TableBuilderOptions OutputPlacement::Format(const TableBuilderOptions& stock) {
  if (fold_ != nullptr) {
    return fold_->EndCreation(stock);
  }
  if (stock.level_at_creation == 0 ||
      !HasStacks(stock.ioptions, stock.moptions)) {
    return stock;
  }
  run_ = std::make_unique<RunRecipe>(stock);
  return run_->BuilderOptions();
}

uint64_t OutputPlacement::Epoch(uint64_t stock) const {
  return fold_ != nullptr ? fold_->TakeEpoch() : stock;
}

IOStatus SyncOutputs(const Compaction& compaction) {
  Fold* const fold = Fold::Of(compaction);
  return fold != nullptr ? fold->Sync() : IOStatus::OK();
}

bool MustRewrite(const ImmutableOptions& ioptions,
                 const MutableCFOptions& options, int from, int to) {
  return (from == 0 && ioptions.shale_matrix != nullptr) ||
         GoesRemote(ioptions, options, from) !=
             GoesRemote(ioptions, options, to);
}

std::optional<Status> PromoteCells(DB* db, ColumnFamilyHandle* family,
                                   const std::vector<FileMetaData*>& files,
                                   int level, InstrumentedMutex* db_mutex) {
  const ColumnFamilyData& cfd =
      *static_cast<ColumnFamilyHandleImpl*>(family)->cfd();
  std::vector<std::string> names;
  bool cells = false;
  for (const FileMetaData* file : files) {
    names.push_back(MakeTableFileName("", file->fd.GetNumber()));
    cells |= IsInRow(file->epoch_number);
  }
  if (!cells || cfd.ioptions()->shale_matrix == nullptr) {
    return std::nullopt;
  }
  CompactionOptions options;
  options.output_file_size_limit =
      cfd.GetLatestMutableCFOptions()->target_file_size_base;
  const InstrumentedMutexUnlock unlock(db_mutex);
  return db->CompactFiles(options, family, names, level);
}

}  // namespace ROCKSDB_NAMESPACE::shale
