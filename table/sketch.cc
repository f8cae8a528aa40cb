#include "shale/table/sketch.h"

#include <algorithm>
#include <map>

#include "db/blob/blob_index.h"
#include "db/dbformat.h"
#include "shale/table/newer_format.h"
#include "util/coding.h"
#include "util/xxhash.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint32_t kSketchVersion = 1;
constexpr size_t kMaxSketchKeys = 256;

class SketchCollector : public InternalTblPropColl {
 public:
  explicit SketchCollector(size_t timestamp_size)
      : suffix_size_(timestamp_size + kNumInternalBytes) {}

  const char* Name() const override { return kSketchProperty; }

  Status InternalAdd(const Slice& key, const Slice& value, uint64_t) override {
    const ValueType type = ExtractValueType(key);
    uint64_t bytes = key.size() + value.size();
    if (type == kTypeBlobIndex) {
      if (BlobIndex blob; blob.DecodeFrom(value).ok() && !blob.IsInlined()) {
        bytes += blob.size();
        blob_bytes_ += blob.size();
      }
    }
    const uint32_t hash = Sketch::Hash({key.data(), key.size() - suffix_size_});
    if (hash <= limit_ && type != kTypeRangeDeletion) {
      keys_[hash] += bytes;
      if (keys_.size() > kMaxSketchKeys) {
        limit_ = keys_.rbegin()->first - 1;
        keys_.erase(limit_ + 1);
      }
    }
    return Status::OK();
  }

  Status Finish(UserCollectedProperties* properties) override {
    std::string& out = (*properties)[kSketchProperty];
    PutFixed32(&out, kSketchVersion);
    PutFixed32(&out, limit_);
    PutFixed64(&out, blob_bytes_);
    for (const auto& [hash, bytes] : keys_) {
      PutFixed32(&out, hash);
      PutFixed32(&out, std::min<uint64_t>(bytes, UINT32_MAX));
    }
    return Status::OK();
  }

  void BlockAdd(uint64_t, uint64_t, uint64_t) override {}
  UserCollectedProperties GetReadableProperties() const override { return {}; }

 private:
  const size_t suffix_size_;
  uint32_t limit_ = UINT32_MAX;
  uint64_t blob_bytes_ = 0;
  std::map<uint32_t, uint64_t> keys_;
};

class SketchCollectors : public InternalTblPropCollFactory {
 public:
  explicit SketchCollectors(size_t timestamp_size)
      : timestamp_size_(timestamp_size) {}

  const char* Name() const override { return kSketchProperty; }
  InternalTblPropColl* CreateInternalTblPropColl(uint32_t, int, int,
                                                 SequenceNumber) override {
    return new SketchCollector(timestamp_size_);
  }

 private:
  const size_t timestamp_size_;
};

}  // namespace

uint32_t Sketch::Hash(const Slice& bare_key) {
  return static_cast<uint32_t>(XXH3_64bits(bare_key.data(), bare_key.size()));
}

bool Sketch::Lists(uint32_t hash) const {
  return std::binary_search(
      keys.begin(), keys.end(), Key{hash, 0},
      [](const Key& a, const Key& b) { return a.hash < b.hash; });
}

Status Sketch::Read(const TableProperties& table) {
  const auto property = table.user_collected_properties.find(kSketchProperty);
  if (property == table.user_collected_properties.end()) {
    return Status::NotFound();
  }
  Slice bytes = property->second;
  uint32_t version = 0;
  if (GetFixed32(&bytes, &version) && version > kSketchVersion) {
    return NewerFormat(
        "table " + std::to_string(table.orig_file_number) + " has a sketch of",
        version, kSketchVersion);
  }
  if (!GetFixed32(&bytes, &limit) || !GetFixed64(&bytes, &blob_bytes)) {
    return Status::Corruption("a short sketch");
  }
  keys.clear();
  for (Key key{};
       GetFixed32(&bytes, &key.hash) && GetFixed32(&bytes, &key.bytes);) {
    keys.push_back(key);
  }
  return Status::OK();
}

double Sketch::PartIn(const std::vector<const Sketch*>& newer) const {
  uint32_t known_to = limit;
  for (const Sketch* other : newer) {
    known_to = std::min(known_to, other->limit);
  }
  std::vector<uint32_t> hashes;
  for (const Sketch* other : newer) {
    for (auto key = other->keys.begin();
         key != other->keys.end() && key->hash <= limit; ++key) {
      hashes.push_back(key->hash);
    }
  }
  std::sort(hashes.begin(), hashes.end());
  double all = 0;
  double found = 0;
  for (auto key = keys.begin(); key != keys.end() && key->hash <= known_to;
       ++key) {
    all += key->bytes;
    found += std::binary_search(hashes.begin(), hashes.end(), key->hash)
                 ? key->bytes
                 : 0;
  }
  return found / std::max(all, 1.0);
}

std::unique_ptr<InternalTblPropCollFactory> NewSketchCollectors(
    size_t timestamp_size) {
  return std::make_unique<SketchCollectors>(timestamp_size);
}

}  // namespace ROCKSDB_NAMESPACE::shale
