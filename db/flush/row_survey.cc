#include "shale/db/flush/row_survey.h"

#include <cmath>

#include "db/memtable.h"
#include "shale/db/write/memtable_samples.h"
#include "shale/table/row_format.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// What an entry takes in a write batch, beside its key and value.
constexpr uint64_t kBatchOverhead = 8;

// And in a memtable, at the most.
constexpr uint64_t kMemTableOverhead = 18;

// An estimate of a memtable's bytes may be off by this factor.
constexpr double kMostError = 1.25;

class Surveyor {
 public:
  Surveyor(const KeyOrder& order, size_t samples)
      : order_(order), samples_(samples) {}

  bool Repeats(const Slice& internal_key) const {
    return row.cell_entries > 0 && order_.Bare(internal_key) == previous_;
  }

  // In key order.
  void Add(const MemTableSample& entry) {
    const uint64_t size = entry.internal_key.size() + entry.value.size();
    row.written_bytes += entry.entries * (size + kBatchOverhead);
    // A flush drops most old versions, so a hot key is no heavy one.
    if (entry.repeated && ExtractValueType(entry.internal_key) != kTypeMerge) {
      return;
    }
    const bool same = Repeats(entry.internal_key);
    const Slice key = order_.Bare(entry.internal_key);
    previous_.assign(key.data(), key.size());
    if (row.samples.empty() || (!same && row.samples.back().bytes >= stride_)) {
      if (row.samples.size() == 2 * samples_) {
        HalveSamples(&row.samples);
        stride_ = row.cell_bytes / samples_;
      }
      row.samples.push_back({previous_, 0});
    }
    row.samples.back().bytes += entry.entries * (size + kCellEntryOverhead);
    row.cell_bytes += entry.entries * (size + kCellEntryOverhead);
    row.cell_entries += entry.entries;
  }

  RowSurvey row;

 private:
  const KeyOrder& order_;
  const size_t samples_;
  uint64_t stride_ = 1;
  std::string previous_;
};

bool AddUpTo(const std::vector<MemTableSample>& taken, uint64_t data_size) {
  double bytes = 0;
  double entries = 0;
  for (const MemTableSample& entry : taken) {
    entries += static_cast<double>(entry.entries);
    bytes += static_cast<double>(
        entry.entries * (entry.internal_key.size() + entry.value.size()));
  }
  const auto known = static_cast<double>(data_size);
  return bytes <= kMostError * known &&
         known <= kMostError * (bytes + kMemTableOverhead * entries);
}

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
  Surveyor surveyor(order, samples);
  for (entries->SeekToFirst(); entries->Valid(); entries->Next()) {
    const Slice key = entries->key();
    surveyor.row.addresses.push_back(key.data());
    surveyor.Add({key, entries->value(), 1, surveyor.Repeats(key)});
  }
  return std::move(surveyor.row);
}

InternalIterator* NewFlushIterator(ReadOnlyMemTable* memtable, Arena* arena) {
  ReadOptions options(Env::IOActivity::kFlush);
  options.total_order_seek = true;
  return memtable->NewIterator(
      options, /*seqno_to_time_mapping=*/nullptr, arena,
      /*prefix_extractor=*/nullptr, /*for_flush=*/true);
}

std::optional<RowSurvey> SampleRow(
    const KeyOrder& order, const autovector<ReadOnlyMemTable*>& memtables,
    size_t samples) {
  std::vector<MemTableSample> all;
  for (ReadOnlyMemTable* memtable : memtables) {
    Arena arena;
    const ScopedArenaPtr<InternalIterator> entries(
        NewFlushIterator(memtable, &arena));
    const auto taken = SampleMemTable(*entries, 2 * samples);
    if (!taken || !AddUpTo(*taken, memtable->GetDataSize())) {
      return std::nullopt;
    }
    const auto middle = all.insert(all.end(), taken->begin(), taken->end());
    std::inplace_merge(
        all.begin(), middle, all.end(), [&](const auto& a, const auto& b) {
          return order.icmp().Compare(a.internal_key, b.internal_key) < 0;
        });
  }
  Surveyor surveyor(order, samples);
  for (const MemTableSample& entry : all) {
    surveyor.Add(entry);
  }
  surveyor.row.sampled = true;
  return std::move(surveyor.row);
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
