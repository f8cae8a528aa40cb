#include "shale/table/guide_builder.h"

#include "shale/table/guide.h"
#include "util/coding.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Keys that agree on more are not told apart.
constexpr size_t kMaxStemSize = 1024;

}  // namespace

void GuideBuilder::Add(const Slice& key) {
  const size_t shared = key.difference_offset(key_);
  if (versions_ > 0 && shared == key.size() && shared == key_.size()) {
    ++versions_;
    return;
  }
  EndKey(shared);
  key_.assign(key.data(), key.size());
  versions_ = 1;
  shared_with_previous_ = shared;
  if (filter_keys_) {
    hashes_.push_back(FilterKey::Hash(key));
  }
  if (extractor_ != nullptr && extractor_->InDomain(key)) {
    const uint64_t hash = FilterKey::Hash(extractor_->Transform(key));
    if (std::exchange(prefix_hash_, hash) != hash || hashes_.empty()) {
      hashes_.push_back(hash);
    }
  }
}

void GuideBuilder::EndKey(size_t shared_with_next) {
  if (!ordered_ || versions_ == 0) {
    return;
  }
  const size_t shared = std::max(shared_with_previous_, shared_with_next);
  const size_t size = std::min({shared + 2, key_.size(), kMaxStemSize});
  stem_bytes_.append(key_, 0, size);
  stems_.push_back({static_cast<uint32_t>(stem_bytes_.size()),
                    versions_ == 1 && size > shared});
}

Slice GuideBuilder::StemAt(size_t i) const {
  const size_t start = i == 0 ? 0 : stems_[i - 1].end;
  return {stem_bytes_.data() + start, stems_[i].end - start};
}

std::string GuideBuilder::Finish() {
  EndKey(0);
  Slice common = stems_.empty() ? Slice() : StemAt(0);
  for (size_t i = 1; i < stems_.size(); ++i) {
    common = Slice(common.data(), common.difference_offset(StemAt(i)));
  }
  std::string offsets;
  std::string stems;
  for (size_t i = 0; i < stems_.size(); ++i) {
    const bool first = i % kStemsPerGroup == 0;
    if (first) {
      PutFixed32(&offsets, static_cast<uint32_t>(stems.size()));
    }
    const Slice before = first ? common : StemAt(i - 1);
    const Slice stem = StemAt(i);
    const size_t kept = stem.difference_offset(before);
    const auto drop = static_cast<uint32_t>(before.size() - kept);
    const auto add = static_cast<uint32_t>(stem.size() - kept);
    stems.push_back(static_cast<char>(std::min(drop, kLongDrop) << 4 |
                                      std::min(add, kLongAdd) << 1 |
                                      (stems_[i].alone ? 1 : 0)));
    if (drop >= kLongDrop) {
      PutVarint32(&stems, drop);
    }
    if (add >= kLongAdd) {
      PutVarint32(&stems, add);
    }
    stems.append(stem.data() + kept, add);
  }

  const auto blocks = static_cast<uint32_t>(
      (hashes_.size() + kKeysPerFilterBlock - 1) / kKeysPerFilterBlock);
  std::string guide;
  for (const size_t word : {size_t{kGuideVersion}, size_t{blocks},
                            offsets.size() / sizeof(uint32_t), common.size()}) {
    PutFixed32(&guide, static_cast<uint32_t>(word));
  }
  const size_t filter = guide.size();
  guide.append(blocks * sizeof(FilterBlock), '\0');
  for (const uint64_t hash : hashes_) {
    const FilterKey bits(hash);
    bits.AddTo(guide.data() + filter + bits.Offset(blocks));
  }
  return guide.append(offsets).append(common.ToStringView()).append(stems);
}

}  // namespace ROCKSDB_NAMESPACE::shale
