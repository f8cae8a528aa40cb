#include "shale/db/column_choice.h"

#include <algorithm>

#include "shale/db/file_range.h"

namespace ROCKSDB_NAMESPACE::shale {

std::vector<ColumnCells> RankColumns(const KeyOrder& order,
                                     const Columns& columns,
                                     const Budget& budget,
                                     const std::vector<FileMetaData*>& l0) {
  std::vector<ColumnCells> ranked(columns.size());
  for (size_t i = 0; i < l0.size(); ++i) {
    if (!l0[i]->being_compacted) {
      const size_t column = columns.Find(FileRange(order, *l0[i]).first);
      ranked[column].column = column;
      ranked[column].weight += budget.Weight(l0[i]->compensated_file_size);
      ranked[column].positions.push_back(i);
    }
  }
  ranked.erase(std::remove_if(ranked.begin(), ranked.end(),
                              [](const ColumnCells& cells) {
                                return cells.positions.empty();
                              }),
               ranked.end());
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const ColumnCells& a, const ColumnCells& b) {
                     return a.weight > b.weight;
                   });
  return ranked;
}

std::vector<FileMetaData*> ChooseCells(const KeyOrder& order,
                                       const std::vector<FileMetaData*>& l0,
                                       const std::vector<size_t>& positions,
                                       uint64_t max_bytes) {
  std::vector<FileMetaData*> chosen;
  FileRange span(order, *l0[positions.front()]);
  auto wanted = positions.begin();
  for (size_t i = positions.front(); i < l0.size(); ++i) {
    const bool ours = wanted != positions.end() && *wanted == i;
    wanted += ours ? 1 : 0;
    const FileRange range(order, *l0[i]);
    if (ours || span.Overlaps(order, range)) {
      if (l0[i]->being_compacted) {
        return {};
      }
      span.Cover(order, range);
      chosen.push_back(l0[i]);
    }
  }
  auto newest = chosen.end() - 1;
  for (uint64_t bytes = (*newest)->fd.GetFileSize(); newest != chosen.begin();
       --newest) {
    bytes += newest[-1]->fd.GetFileSize();
    if (bytes > max_bytes) {
      break;
    }
  }
  chosen.erase(chosen.begin(), newest);
  return chosen;
}

int ChooseThreads(uint64_t input_bytes, uint64_t target_file_size, int spare) {
  // Each part costs a thread, and ends in a short file.
  constexpr uint64_t kMinPartBytes = 32 << 20;
  const uint64_t parts =
      input_bytes / std::max(target_file_size, kMinPartBytes);
  return static_cast<int>(std::clamp<uint64_t>(parts, 1, std::max(spare, 1)));
}

}  // namespace ROCKSDB_NAMESPACE::shale
