#include "shale/table/guide.h"

#include "shale/table/newer_format.h"
#include "util/coding.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

struct StemChange {
  uint32_t drop = 0;
  Slice bytes;
  bool alone = false;
};

// Returns the next one's place, or null if it would pass `end`.
const char* DecodeStem(const char* at, const char* end, StemChange* change) {
  const auto head = static_cast<uint8_t>(*at++);
  uint32_t add = head >> 1 & kLongAdd;
  change->drop = head >> 4;
  change->alone = (head & 1) != 0;
  if (change->drop == kLongDrop) {
    at = GetVarint32Ptr(at, end, &change->drop);
  }
  if (add == kLongAdd && at != nullptr) {
    at = GetVarint32Ptr(at, end, &add);
  }
  if (at == nullptr || add > static_cast<size_t>(end - at)) {
    return nullptr;
  }
  change->bytes = Slice(at, add);
  return at + add;
}

}  // namespace

Status Guide::Parse(Slice bytes, const std::string& file_name) {
  uint32_t version = 0;
  if (GetFixed32(&bytes, &version) && version > kGuideVersion) {
    return NewerFormat(file_name + " has a guide of", version, kGuideVersion);
  }
  uint32_t common_size = 0;
  const auto take = [&](uint64_t size, const char** start) {
    *start = bytes.data();
    const bool fits = size <= bytes.size();
    bytes.remove_prefix(fits ? size : 0);
    return fits;
  };
  const char* common = nullptr;
  const bool whole =
      GetFixed32(&bytes, &filter_.blocks) && GetFixed32(&bytes, &groups_) &&
      GetFixed32(&bytes, &common_size) &&
      take(filter_.blocks * sizeof(FilterBlock), &filter_.bits) &&
      take(groups_ * sizeof(uint32_t), &offsets_) && take(common_size, &common);
  common_ = Slice(common, common_size);
  stems_ = bytes;
  return whole && AreStemsSound() ? Status::OK()
                                  : Status::Corruption("bad guide", file_name);
}

bool Guide::AreStemsSound() const {
  const char* at = stems_.data();
  const char* const end = at + stems_.size();
  for (uint32_t group = 0; group < groups_; ++group) {
    if (at == end || DecodeFixed32(offsets_ + group * sizeof(uint32_t)) !=
                         static_cast<size_t>(at - stems_.data())) {
      return false;
    }
    size_t length = 0;
    for (size_t i = 0; i < kStemsPerGroup && at != end; ++i) {
      StemChange change;
      at = DecodeStem(at, end, &change);
      if (at == nullptr || change.drop > length) {
        return false;
      }
      length = length - change.drop + change.bytes.size();
    }
  }
  return at == end;
}

const char* Guide::GroupStart(uint32_t group) const {
  return stems_.data() + DecodeFixed32(offsets_ + group * sizeof(uint32_t));
}

// Sides need not rise from stem to stem, since one may be the start of the
// next. But the two that the search ends between were each looked at.
uint32_t Guide::GroupBefore(const Slice& key, int least) const {
  if (const int side = Side(common_, key); side != 0) {
    return side < 0 ? groups_ - 1 : 0;
  }
  const Slice rest(key.data() + common_.size(), key.size() - common_.size());
  uint32_t before = 0;
  for (uint32_t after = groups_; after - before > 1;) {
    const uint32_t middle = before + (after - before) / 2;
    StemChange first;
    DecodeStem(GroupStart(middle), stems_.data() + stems_.size(), &first);
    (Side(first.bytes, rest) < least ? before : after) = middle;
  }
  return before;
}

void Guide::Cursor::Start(uint32_t group) {
  next_ = guide_->GroupStart(group);
  in_group_ = 0;
  if (stem_.size() < guide_->common_.size()) {
    stem_ = guide_->common_.ToString();
  }
  Next();
}

void Guide::Cursor::Next() {
  const char* const end = guide_->stems_.data() + guide_->stems_.size();
  valid_ = next_ != end;
  if (!valid_) {
    return;
  }
  StemChange change;
  next_ = DecodeStem(next_, end, &change);
  stem_.resize(in_group_ == 0 ? guide_->common_.size()
                              : stem_.size() - change.drop);
  stem_.append(change.bytes.data(), change.bytes.size());
  alone_ = change.alone;
  in_group_ = (in_group_ + 1) % kStemsPerGroup;
}

void Guide::Cursor::SeekToLast() {
  Start(guide_->groups_ - 1);
  while (valid_) {
    Next();
  }
  valid_ = true;
}

void Guide::Cursor::Seek(const Slice& key) {
  Start(guide_->GroupBefore(key, 0));
  while (valid_ && guide_->Side(stem_, key) < 0) {
    Next();
  }
}

void Guide::Cursor::SeekForPrev(const Slice& key) {
  const uint32_t group = guide_->GroupBefore(key, 1);
  size_t stems = 0;
  for (Start(group); valid_ && guide_->Side(stem_, key) <= 0; Next()) {
    ++stems;
  }
  valid_ = false;
  for (size_t i = 0; i < stems; ++i) {
    i == 0 ? Start(group) : Next();
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
