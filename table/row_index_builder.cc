#include "shale/table/row_index_builder.h"

#include <limits>

namespace ROCKSDB_NAMESPACE::shale {

RowIndexBuilder::RowIndexBuilder(const KeyOrder& order,
                                 const RowTable* predecessor,
                                 size_t expected_entries, bool filter_keys,
                                 const SliceTransform* extractor)
    : order_(order),
      predecessor_(predecessor),
      filter_keys_(filter_keys),
      extractor_(extractor) {
  entries_.reserve(expected_entries);
  hashes_.reserve(filter_keys ? expected_entries : 0);
  if (predecessor == nullptr) {
    return;
  }
  while (predecessor->size() >> hint_shift_ >
         std::numeric_limits<uint16_t>::max()) {
    ++hint_shift_;
  }
  if (order.kind() == KeyOrder::Kind::kOpaque) {
    opaque_predecessor_.emplace(std::vector{predecessor}, nullptr);
  }
}

inline void RowIndexBuilder::AddToFilter(const Slice& bytes,
                                         std::optional<uint64_t>* last_hash) {
  const uint64_t hash = FilterKey::Hash(bytes);
  if (*last_hash != hash) {
    *last_hash = hash;
    hashes_.push_back(hash);
  }
}

void RowIndexBuilder::Add(const Slice& internal_key, uint32_t offset,
                          uint32_t key_crc, uint32_t crc) {
  const Slice key = order_.Bare(internal_key);
  if (filter_keys_) {
    AddToFilter(key, &last_key_hash_);
  }
  if (extractor_ != nullptr && extractor_->InDomain(key)) {
    AddToFilter(extractor_->Transform(key), &last_prefix_hash_);
  }
  // Without prefixes the merge needs the keys, which are at hand only now. A
  // damaged predecessor spoils a hint, and is left to its readers to report.
  if (opaque_predecessor_) {
    Probe probe = opaque_predecessor_->MakeProbe(internal_key, false, true);
    hint_ = opaque_predecessor_->SearchNear(0, hint_, &probe);
  }
  const uint64_t prefix =
      order_.kind() == KeyOrder::Kind::kOpaque ? 0 : TakePrefix(key);
  entries_.push_back({prefix, offset, crc, static_cast<uint16_t>(key_crc),
                      static_cast<uint16_t>(hint_ >> hint_shift_)});
}

// What all keys have in common is known only at the end. It only shrinks, so a
// prefix is taken after what they have in common so far, and restated later.
uint64_t RowIndexBuilder::TakePrefix(const Slice& key) {
  if (runs_.empty()) {
    first_key_.assign(key.data(), std::min(key.size(), kMaxCommonSize));
    runs_.push_back({0, first_key_.size()});
  }
  const Slice common(first_key_.data(), runs_.back().skip);
  if (!key.starts_with(common)) {
    runs_.push_back({entries_.size(), key.difference_offset(common)});
  }
  return PrefixAfter(key, runs_.back().skip);
}

void RowIndexBuilder::SettlePrefixes() {
  const size_t skip = runs_.back().skip;
  for (size_t run = 0; run + 1 < runs_.size(); ++run) {
    const Rebase rebase(Slice(first_key_.data(), runs_[run].skip), skip);
    for (size_t i = runs_[run].first; i < runs_[run + 1].first; ++i) {
      entries_[i].prefix = rebase(entries_[i].prefix);
    }
  }
  first_key_.resize(skip);
}

// A merge of the two prefix arrays. On a tie the hint is the first of the tied.
void RowIndexBuilder::HintByPrefixes() {
  const size_t skip =
      Slice(first_key_).difference_offset(predecessor_->common());
  const Rebase ours(first_key_, skip);
  const Rebase theirs(predecessor_->common(), skip);
  const uint64_t flip = order_.flip();
  const RowEntry* const older = predecessor_->entries();
  const size_t older_size = predecessor_->size();
  size_t i = 0;
  size_t at = 0;
  // Which side advances is a coin toss, so the loop must not branch on it.
  while (i < entries_.size() && at < older_size) {
    const auto behind = static_cast<size_t>((theirs(older[at].prefix) ^ flip) <
                                            (ours(entries_[i].prefix) ^ flip));
    entries_[i].hint = static_cast<uint16_t>(at >> hint_shift_);
    at += behind;
    i += 1 - behind;
  }
  for (; i < entries_.size(); ++i) {
    entries_[i].hint = static_cast<uint16_t>(older_size >> hint_shift_);
  }
}

void RowIndexBuilder::Finish(std::string* out) {
  if (!runs_.empty()) {
    SettlePrefixes();
    if (predecessor_ != nullptr) {
      HintByPrefixes();
    }
  }
  RowIndexHeader header{};
  header.version = kRowIndexVersion;
  header.entries = static_cast<uint32_t>(entries_.size());
  header.predecessor =
      predecessor_ == nullptr ? 0 : predecessor_->source().file_number;
  header.filter_blocks = static_cast<uint32_t>(
      (hashes_.size() + kKeysPerFilterBlock - 1) / kKeysPerFilterBlock);
  header.common_size = static_cast<uint16_t>(first_key_.size());
  header.key_order = static_cast<uint8_t>(order_.kind());
  header.hint_shift = hint_shift_;
  out->append(reinterpret_cast<const char*>(&header), sizeof(header));

  const size_t filter = out->size();
  out->append(header.filter_blocks * sizeof(FilterBlock), '\0');
  for (const uint64_t hash : hashes_) {
    const FilterKey bits(hash);
    bits.AddTo(out->data() + filter + bits.Offset(header.filter_blocks));
  }
  out->append(reinterpret_cast<const char*>(entries_.data()),
              entries_.size() * sizeof(RowEntry));
  out->append(first_key_);
}

}  // namespace ROCKSDB_NAMESPACE::shale
