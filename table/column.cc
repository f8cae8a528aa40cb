#include "shale/table/column.h"

#include <algorithm>

namespace ROCKSDB_NAMESPACE::shale {

uint64_t StripedCounter::Sum() const {
  uint64_t sum = 0;
  for (size_t i = 0; i < stripes_.Size(); ++i) {
    sum += stripes_.AccessAtCore(i)->value.load(std::memory_order_relaxed);
  }
  return sum;
}

Column::Column(const std::vector<const RowTable*>& tables, SearchPolicy* policy,
               const Prefixes* prefixes)
    : order_(tables.front()->order()),
      policy_(policy),
      prefixes_(prefixes),
      common_(tables.front()->common()) {
  const bool use_hints = policy == nullptr || policy->use_hints;
  bool use_filters = policy == nullptr || policy->use_filters;
  for (const RowTable* table : tables) {
    common_.resize(Slice(common_).difference_offset(table->common()));
    use_filters &= table->filter() != nullptr || table->size() == 0;
  }
  const auto filter_or = [](const RowTable& table, const char* bits,
                            const Filter& otherwise) {
    return bits != nullptr ? Filter{bits, table.header().filter_blocks}
                           : otherwise;
  };
  lanes_.reserve(tables.size());
  for (size_t i = 0; i < tables.size(); ++i) {
    const RowTable& table = *tables[i];
    const bool hints_next =
        use_hints && table.size() > 0 && i + 1 < tables.size() &&
        table.header().predecessor == tables[i + 1]->source().file_number;
    hinted_ |= hints_next;
    lanes_.push_back({table.entries(), Rebase(table.common(), common_.size()),
                      order_.flip(), &table, table.size(),
                      table.header().hint_shift, hints_next});
    if (use_filters) {
      filters_.push_back(filter_or(table, table.filter(), Filter::Nothing()));
    }
    if (prefixes != nullptr) {
      prefix_filters_.push_back(filter_or(
          table, table.prefix_filter(prefixes->name), Filter::Everything()));
    }
  }
}

Probe Column::MakeProbe(const Slice& internal_key, bool past_equal,
                        bool verify) const {
  Probe probe;
  probe.key = internal_key;
  probe.past_equal = past_equal;
  probe.verify = verify;
  if (order_.kind() != KeyOrder::Kind::kOpaque) {
    const Slice key = order_.Bare(internal_key);
    const int side = Slice(key.data(), std::min(key.size(), common_.size()))
                         .compare(common_);
    probe.side = order_.flip() == 0 ? side : -side;
    probe.prefix = PrefixAfter(key, common_.size()) ^ order_.flip();
  }
  return probe;
}

inline bool Column::IsBefore(const Lane& lane, uint32_t i, Probe* probe) const {
  const uint64_t prefix = lane.Prefix(i);
  if (prefix != probe->prefix) {
    return prefix < probe->prefix;
  }
  RowItem item;
  if (!lane.table->ReadKey(i, probe->verify, &item)) {
    probe->damaged = lane.table;
    return false;
  }
  return order_.icmp().Compare(item.key, probe->key) <
         (probe->past_equal ? 1 : 0);
}

uint32_t Column::Bisect(const Lane& lane, uint32_t begin, uint32_t end,
                        Probe* probe) const {
  while (begin < end) {
    const uint32_t half = (end - begin) / 2;
    const uint32_t middle = begin + half;
    // Either of these is next, and waiting for both takes no longer than one.
    __builtin_prefetch(lane.entries + begin + half / 2);
    __builtin_prefetch(lane.entries + middle + half / 2);
    const bool before = IsBefore(lane, middle, probe);
    begin = before ? middle + 1 : begin;
    end = before ? end : middle;
  }
  return begin;
}

uint32_t Column::Search(size_t lane, Probe* probe) const {
  const Lane& in = lanes_[lane];
  if (probe->side != 0) {
    return probe->side < 0 ? 0 : in.size;
  }
  return Bisect(in, 0, in.size, probe);
}

uint32_t Column::SearchNear(size_t lane, uint32_t guess, Probe* probe) const {
  const Lane& in = lanes_[lane];
  if (probe->side != 0) {
    return Search(lane, probe);
  }
  // Everything below `begin` is before the probe, and nothing from `end` on.
  uint32_t begin = 0;
  uint32_t end = std::min(guess, in.size);
  if (end < in.size && IsBefore(in, end, probe)) {
    for (uint32_t step = 1;; step *= 2) {
      begin = end + 1;
      end += std::min(step, in.size - end);
      if (end == in.size || !IsBefore(in, end, probe)) {
        break;
      }
    }
  } else {
    for (uint32_t step = 1; end > 0; step *= 2) {
      const uint32_t lower = end - std::min(step, end);
      if (IsBefore(in, lower, probe)) {
        begin = lower + 1;
        break;
      }
      end = lower;
    }
  }
  return Bisect(in, begin, end, probe);
}

void Column::Cascade(Probe* probe, uint32_t* positions) const {
  // Each step waits for the one before. Rows have much the same key density, so
  // the same relative position some lanes ahead is fetched meanwhile.
  constexpr size_t kLookAhead = 8;
  positions[0] = Search(0, probe);
  for (size_t i = 1; i < lanes_.size(); ++i) {
    const Lane& above = lanes_[i - 1];
    const uint32_t at = positions[i - 1];
    if (!above.hints_next) {
      positions[i] = Search(i, probe);
      continue;
    }
    if (i + kLookAhead < lanes_.size()) {
      const Lane& ahead = lanes_[i + kLookAhead];
      __builtin_prefetch(ahead.entries +
                         uint64_t{at} * ahead.size / above.size);
    }
    const uint32_t hint = above.entries[std::min(at, above.size - 1)].hint;
    positions[i] = SearchNear(i, hint << above.hint_shift, probe);
  }
  if (hinted_ && policy_ != nullptr) {
    policy_->hinted_searches.Add(1);
  }
}

void Column::Sift(const std::vector<Filter>& filters, const Slice& bytes,
                  std::vector<uint32_t>* lanes) const {
  ProbeFilters(filters, FilterKey(FilterKey::Hash(bytes)),
               policy_ == nullptr || policy_->use_vectors, lanes);
}

bool Column::FindHolders(const Slice& internal_key,
                         std::vector<uint32_t>* holders) const {
  const Slice key = order_.Bare(internal_key);
  if (!filters_.empty()) {
    Sift(filters_, key, holders);
  } else if (prefixes_ != nullptr && prefixes_->extractor->InDomain(key)) {
    Sift(prefix_filters_, prefixes_->extractor->Transform(key), holders);
  } else {
    FindByHints(internal_key, holders);
    return false;
  }
  if (policy_ != nullptr) {
    policy_->filtered_searches.Add(1);
  }
  return true;
}

// Whoever reads a damaged cell reports it, so none may be passed over.
bool Column::IsAt(const Lane& lane, uint32_t i, const Probe& probe) const {
  RowItem item;
  return probe.damaged != nullptr ||
         (probe.side == 0 && i < lane.size && lane.Prefix(i) == probe.prefix &&
          (!lane.table->ReadKey(i, /*verify=*/true, &item) ||
           order_.CompareBare(order_.Bare(item.key), order_.Bare(probe.key)) ==
               0));
}

void Column::FindByHints(const Slice& key,
                         std::vector<uint32_t>* holders) const {
  Probe probe = MakeProbe(key, /*past_equal=*/false, /*verify=*/true);
  std::vector<uint32_t> positions(lanes_.size());
  Cascade(&probe, positions.data());
  for (uint32_t i = 0; i < lanes_.size(); ++i) {
    if (IsAt(lanes_[i], positions[i], probe)) {
      holders->push_back(i);
    }
  }
}

bool Column::Holds(size_t lane, const Slice& internal_key) const {
  Probe probe = MakeProbe(internal_key, /*past_equal=*/false, /*verify=*/true);
  const uint32_t at = Search(lane, &probe);
  return IsAt(lanes_[lane], at, probe);
}

// In a deep column some filter often errs, so a match is checked. The keys of a
// prefix are adjacent, so one of them is next to any other.
bool Column::HoldsPrefix(const Slice& internal_key, const Slice& prefix) const {
  std::vector<uint32_t> matches;
  Sift(prefix_filters_, prefix, &matches);
  for (const uint32_t match : matches) {
    const Lane& lane = lanes_[match];
    Probe probe = MakeProbe(internal_key, /*past_equal=*/false, true);
    const uint32_t at = Search(match, &probe);
    const auto has_prefix = [&](uint32_t i) {
      RowItem item;
      return i < lane.size && (!lane.table->ReadKey(i, true, &item) ||
                               prefixes_->Has(order_.Bare(item.key), prefix));
    };
    if (probe.damaged != nullptr || has_prefix(at) || has_prefix(at - 1)) {
      return true;
    }
  }
  if (policy_ != nullptr) {
    policy_->prefix_filtered_seeks.Add(1);
  }
  return false;
}

}  // namespace ROCKSDB_NAMESPACE::shale
