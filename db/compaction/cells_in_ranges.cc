// The part of DeleteFilesInRanges that is in L0.
//
// Stock leaves L0 alone, and so little. A matrix may hold most of the range, so
// it gives up the cells that stock would long have compacted.

#include <algorithm>

#include "db/column_family.h"
#include "db/version_set.h"
#include "shale/db/epochs.h"
#include "shale/db/file_range.h"
#include "shale/db/read/l0_index.h"
#include "shale/hooks/compaction.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

bool Covers(const KeyOrder& order, const UserKeyRangePtr& range,
            bool include_end, const FileRange& file) {
  const auto compare = [&](const Slice& bare, const Slice& user_key) {
    return order.ucmp()->CompareWithoutTimestamp(bare, false, user_key, true);
  };
  return (!range.start || compare(file.first, *range.start) >= 0) &&
         (!range.limit || compare(file.last, *range.limit) <
                              (include_end || file.last_excluded ? 1 : 0));
}

bool StaysBelow(const VersionStorageInfo& version, const KeyOrder& order,
                const FileMetaData& cell,
                const std::set<FileMetaData*>& deleted) {
  const FileRange range(order, cell);
  for (int level = 1; level < version.num_levels(); ++level) {
    std::vector<FileMetaData*> files;
    version.GetOverlappingInputs(level, &cell.smallest, &cell.largest, &files);
    for (FileMetaData* file : files) {
      if (deleted.count(file) == 0 &&
          range.Overlaps(order, FileRange(order, *file))) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

void DeleteCellsInRanges(ColumnFamilyData* cfd,
                         const autovector<UserKeyRangePtr>& ranges,
                         bool include_end, VersionEdit* edit,
                         std::set<FileMetaData*>* deleted) {
  const VersionStorageInfo& version = *cfd->current()->storage_info();
  if (version.shale_l0 == nullptr ||
      cfd->GetLatestMutableCFOptions()->disable_auto_compactions) {
    return;
  }
  const KeyOrder& order = version.shale_l0->order();
  const Census& census = version.shale_l0->census();
  const std::vector<FileMetaData*>& l0 = version.LevelFiles(0);
  // Stock compacts all of L0 each time that it reaches the trigger.
  uint64_t old_rows = census.held.rows - census.held.rows % census.held.trigger;
  std::vector<std::vector<FileRange>> staying(census.columns.size());
  for (size_t i = l0.size(); i-- > 0 && old_rows > 0;) {
    FileMetaData* const cell = l0[i];
    const FileRange range(order, *cell);
    const auto first = staying.begin() + census.files[i].first_column;
    const auto end = staying.begin() + census.files[i].last_column + 1;
    const auto covers = [&](const UserKeyRangePtr& wanted) {
      return Covers(order, wanted, include_end, range);
    };
    const auto overlaps = [&](const std::vector<FileRange>& older) {
      return std::any_of(older.begin(), older.end(), [&](const FileRange& it) {
        return it.Overlaps(order, range);
      });
    };
    // A cell stays over any older file that does, or old values would be back.
    if (!cell->being_compacted &&
        std::any_of(ranges.begin(), ranges.end(), covers) &&
        std::none_of(first, end, overlaps) &&
        !StaysBelow(version, order, *cell, *deleted)) {
      edit->SetColumnFamily(cfd->GetID());
      edit->DeleteFile(0, cell->fd.GetNumber());
      deleted->insert(cell);
      cell->being_compacted = true;
    } else {
      std::for_each(first, end, [&](auto& column) { column.push_back(range); });
    }
    if (i > 0 && RowOf(l0[i - 1]->epoch_number) != RowOf(cell->epoch_number)) {
      --old_rows;
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
