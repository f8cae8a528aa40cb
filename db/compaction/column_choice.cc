#include "shale/db/compaction/column_choice.h"

#include <algorithm>

#include "shale/db/file_range.h"

namespace ROCKSDB_NAMESPACE::shale {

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

std::vector<FileMetaData*> ChooseColumn(const KeyOrder& order,
                                        const std::vector<FileMetaData*>& l0,
                                        const Census& census, const Move& move,
                                        uint64_t max_bytes,
                                        uint64_t max_wide_bytes) {
  // Each input is open for the whole job.
  constexpr size_t kMaxFiles = 4096;

  const std::vector<uint32_t>& own = census.columns[move.column].positions;
  const auto newest = std::find_if(own.begin(), own.end(), [&](uint32_t i) {
    return !l0[i]->being_compacted && (move.with_wide || !census.files[i].wide);
  });
  if (newest == own.end()) {
    return {};
  }
  // The older files of every column that one of them reaches into.
  std::vector<uint32_t> near;
  size_t first = move.column;
  size_t last = move.column;
  for (std::vector<size_t> pending = {move.column}; !pending.empty();) {
    const std::vector<uint32_t>& column =
        census.columns[pending.back()].positions;
    pending.pop_back();
    for (auto i = std::lower_bound(column.begin(), column.end(), *newest);
         i != column.end(); ++i) {
      near.push_back(*i);
      while (first > census.files[*i].first_column) {
        pending.push_back(--first);
      }
      while (last < census.files[*i].last_column) {
        pending.push_back(++last);
      }
    }
  }
  std::sort(near.begin(), near.end());
  near.erase(std::unique(near.begin(), near.end()), near.end());

  std::vector<FileMetaData*> files;
  std::vector<size_t> wanted;
  for (const uint32_t position : near) {
    if (std::binary_search(newest, own.end(), position)) {
      wanted.push_back(files.size());
    }
    files.push_back(l0[position]);
  }
  const bool ties_all = last - first + 1 == census.columns.size();
  files =
      ChooseCells(order, files, wanted, ties_all ? max_wide_bytes : max_bytes);
  if (files.size() > kMaxFiles) {
    files.erase(files.begin(), files.end() - kMaxFiles);
  }
  return files;
}

int ChooseThreads(uint64_t input_bytes, uint64_t target_file_size, int spare) {
  // Each part costs a thread, and ends in a short file.
  constexpr uint64_t kMinPartBytes = 32 << 20;
  const uint64_t parts =
      input_bytes / std::max(target_file_size, kMinPartBytes);
  return static_cast<int>(std::clamp<uint64_t>(parts, 1, std::max(spare, 1)));
}

}  // namespace ROCKSDB_NAMESPACE::shale
