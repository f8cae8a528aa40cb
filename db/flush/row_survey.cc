#include "shale/db/flush/row_survey.h"

#include <cmath>

#include "shale/table/row_format.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// What an entry takes in a write batch, beside its key and value.
constexpr uint64_t kBatchOverhead = 8;

}  // namespace

void RowSurvey::Shrink(double part) {
  cell_bytes = 0;
  for (Sample& sample : samples) {
    sample.bytes = static_cast<uint64_t>(
        std::ceil(static_cast<double>(sample.bytes) * part));
    cell_bytes += sample.bytes;
  }
}

void HalveSamples(std::vector<Sample>* samples) {
  size_t kept = 0;
  for (size_t i = 0; i < samples->size(); i += 2) {
    Sample pair = std::move((*samples)[i]);
    pair.bytes += i + 1 < samples->size() ? (*samples)[i + 1].bytes : 0;
    (*samples)[kept++] = std::move(pair);
  }
  samples->resize(kept);
}

RowSurvey SurveyRow(const KeyOrder& order, InternalIterator* entries,
                    size_t samples) {
  RowSurvey row;
  uint64_t stride = 1;
  std::string previous;
  for (entries->SeekToFirst(); entries->Valid(); entries->Next()) {
    const Slice internal_key = entries->key();
    const Slice key = order.Bare(internal_key);
    const uint64_t size = internal_key.size() + entries->value().size();
    row.written_bytes += size + kBatchOverhead;
    row.addresses.push_back(internal_key.data());
    // A flush drops most old versions, so a hot key is no heavy one.
    const bool repeated = row.cell_entries > 0 && key == previous;
    if (repeated && ExtractValueType(internal_key) != kTypeMerge) {
      continue;
    }
    previous.assign(key.data(), key.size());
    if (row.samples.empty() ||
        (!repeated && row.samples.back().bytes >= stride)) {
      if (row.samples.size() == 2 * samples) {
        HalveSamples(&row.samples);
        stride = row.cell_bytes / samples;
      }
      row.samples.push_back({previous, 0});
    }
    row.samples.back().bytes += size + kCellEntryOverhead;
    row.cell_bytes += size + kCellEntryOverhead;
    ++row.cell_entries;
  }
  return row;
}

std::vector<TombstoneList> ClipTombstones(
    const Boundaries& columns,
    const std::vector<std::unique_ptr<FragmentedRangeTombstoneIterator>>& all) {
  const size_t timestamp_size = columns.comparator()->timestamp_size();
  std::vector<TombstoneList> lists(columns.size());
  const auto clip = [&](const RangeTombstone& tombstone) {
    const Slice end =
        StripTimestampFromUserKey(tombstone.end_key_, timestamp_size);
    std::string start = tombstone.start_key_.ToString();
    size_t column =
        columns.Find(StripTimestampFromUserKey(start, timestamp_size));
    for (; column + 1 < columns.size() &&
           columns.Less(columns.starts()[column], end);
         ++column) {
      std::string cut = columns.starts()[column] + tombstone.ts_.ToString();
      lists[column].Add(start, cut, tombstone.seq_);
      start = std::move(cut);
    }
    lists[column].Add(start, tombstone.end_key_, tombstone.seq_);
  };
  for (const auto& fragments : all) {
    ForEachTombstone(fragments.get(), clip);
  }
  return lists;
}

}  // namespace ROCKSDB_NAMESPACE::shale
