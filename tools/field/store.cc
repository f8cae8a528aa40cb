#include "shale/tools/field/store.h"

#include <endian.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <stdexcept>

#include "rocksdb/sst_file_writer.h"

namespace ROCKSDB_NAMESPACE::field {
namespace {

constexpr char kZeroKey[] = "user000000000000";
constexpr uint64_t kEndId = 1'000'000'000'000;
constexpr size_t kTextSize = kMiB;
constexpr std::chrono::minutes kPatience{2};

// Every 23 random bytes come twice.
const std::string& Text() {
  static const std::string text = [] {
    std::mt19937 random(1);
    std::string all;
    for (std::string piece(23, ' '); all.size() < 2 * kTextSize;) {
      for (char& c : piece) {
        c = static_cast<char>(' ' + random() % 95);
      }
      all.append(piece).append(piece);
    }
    return all;
  }();
  return text;
}

uint64_t IdOf(const Slice& key) {
  uint64_t id = 0;
  if (key.size() == std::strlen(kZeroKey)) {
    std::from_chars(key.data() + std::strlen("user"), key.data() + key.size(),
                    id);
    return id;
  }
  throw std::runtime_error("nobody wrote the key " + key.ToString(true));
}

}  // namespace

std::string KeyOf(uint64_t id) {
  std::string key = kZeroKey;
  for (size_t i = key.size(); id > 0; id /= 10) {
    key[--i] = static_cast<char>('0' + id % 10);
  }
  return key;
}

uint64_t VersionOf(const Slice& value) {
  uint64_t version = 0;
  std::memcpy(&version, value.data(), std::min(value.size(), sizeof(version)));
  return le64toh(version);
}

uint32_t& Store::Model::operator[](uint64_t id) {
  versions.resize(std::max<size_t>(versions.size(), id + 1));
  return versions[id];
}

Store::Store(Trial* trial, std::string path, Options options, Layout layout)
    : trial_(*trial),
      path_(std::move(path)),
      options_(std::move(options)),
      layout_(std::move(layout)),
      models_(layout_.families) {
  Open();
}

Store::~Store() { Close(); }

void Store::Open() {
  std::vector<ColumnFamilyDescriptor> families;
  for (size_t i = 0; i < layout_.families; ++i) {
    families.emplace_back(
        i == 0 ? kDefaultColumnFamilyName : "family" + std::to_string(i),
        options_);
    if (layout_.adjust) {
      layout_.adjust(i, &families.back().options);
    }
  }
  DB* db = nullptr;
  Check(DB::Open(options_, path_, families, &handles_, &db));
  db_.reset(db);
}

void Store::Close() {
  for (ColumnFamilyHandle* handle : handles_) {
    db_->DestroyColumnFamilyHandle(handle).PermitUncheckedError();
  }
  handles_.clear();
  db_.reset();
}

void Store::Reopen() {
  Close();
  Open();
  EndOperation();
}

void Store::Settle() {
  WaitForCompactOptions options;
  options.timeout = kPatience;
  Check(db_->WaitForCompact(options));
}

void Store::EndOperation() {
  if (trial_.setup().lockstep) {
    Settle();
    trial_.SampleNewTables();
  }
}

uint64_t Store::Property(const std::string& name) {
  std::string value;
  if (!db_->GetProperty(name, &value)) {
    throw std::runtime_error("there is no property " + name);
  }
  return std::stoull(value);
}

uint64_t Store::LiveKeys() const {
  uint64_t keys = 0;
  for (const Model& model : models_) {
    keys += std::count_if(model.versions.begin(), model.versions.end(),
                          [&](uint32_t v) { return v >= model.oldest; });
  }
  return keys;
}

Slice Store::ValueOf(uint64_t version) {
  const uint64_t hash = version * 0x9e3779b97f4a7c15 >> 24;
  const size_t sizes = layout_.max_value_size - layout_.min_value_size + 1;
  const size_t size = layout_.min_value_size + hash / kTextSize % sizes;
  const uint64_t stored = htole64(version);
  value_.assign(reinterpret_cast<const char*>(&stored), sizeof(stored));
  return value_.append(Text(), hash % kTextSize, size - sizeof(stored));
}

void Store::Put(uint64_t id, size_t family) {
  models_[family][id] = ++last_version_;
  Check(db_->Put({}, handles_[family], KeyOf(id), ValueOf(last_version_)));
  EndOperation();
}

void Store::Load(uint64_t count) {
  constexpr uint64_t kPrime = 2'654'435'761;
  for (uint64_t i = 0; i < count; ++i) {
    Put(i * kPrime % count);
  }
}

void Store::Increment(uint64_t id) {
  ++models_[0][id];
  Check(db_->Merge({}, KeyOf(id), ValueOf(1)));
  EndOperation();
}

void Store::Delete(uint64_t id) {
  models_[0][id] = 0;
  Check(db_->Delete({}, KeyOf(id)));
  EndOperation();
}

void Store::DeleteRange(uint64_t begin, uint64_t end) {
  for (uint64_t id = begin; id < end; ++id) {
    models_[0][id] = 0;
  }
  Check(db_->DeleteRange({}, handles_[0], KeyOf(begin), KeyOf(end)));
  EndOperation();
}

void Store::Ingest(const std::set<uint64_t>& ids) {
  const std::string file = path_ + ".ingest";
  SstFileWriter writer(EnvOptions(options_), options_);
  Check(writer.Open(file));
  for (const uint64_t id : ids) {
    models_[0][id] = ++last_version_;
    Check(writer.Put(KeyOf(id), ValueOf(last_version_)));
  }
  Check(writer.Finish());
  IngestExternalFileOptions options;
  options.move_files = true;
  Check(db_->IngestExternalFile({file}, options));
  EndOperation();
}

void Store::ExpireBefore(uint64_t version, size_t family) {
  models_[family].oldest = std::max(models_[family].oldest, version);
}

void Store::Flush(size_t family) {
  Check(db_->Flush({}, handles_[family]));
  EndOperation();
}

void Store::Compact(size_t family) {
  Check(db_->CompactRange({}, handles_[family], nullptr, nullptr));
  EndOperation();
}

void Store::Expect(size_t family, uint64_t id, const Slice* value) {
  const Model& model = models_[family];
  const bool found = value != nullptr && VersionOf(*value) >= model.oldest;
  if (found != model.Has(id) ||
      (found && *value != ValueOf(model.versions[id]))) {
    throw std::runtime_error(
        "wrong answer for " + KeyOf(id) + " in family " +
        std::to_string(family) + " of " + path_ + ": version " +
        (found ? std::to_string(VersionOf(*value)) : "none") + ", expected " +
        (model.Has(id) ? std::to_string(model.versions[id]) : "none"));
  }
  if (found) {
    trial_.Answer(*value);
  }
}

void Store::Get(uint64_t id, size_t family) {
  const std::string key = KeyOf(id);
  {
    PinnableSlice value;
    Status status;
    trial_.Read([&] { status = db_->Get({}, handles_[family], key, &value); });
    if (!status.IsNotFound()) {
      Check(status);
    }
    Expect(family, id, status.ok() ? &value : nullptr);
  }
  EndOperation();
}

void Store::MultiGet(uint64_t begin, size_t count) {
  std::vector<std::string> keys(count);
  for (size_t i = 0; i < count; ++i) {
    keys[i] = KeyOf(begin + i);
  }
  const std::vector<Slice> slices(keys.begin(), keys.end());
  std::vector<PinnableSlice> values(count);
  std::vector<Status> statuses(count);
  trial_.Read([&] {
    db_->MultiGet({}, handles_[0], count, slices.data(), values.data(),
                  statuses.data());
  });
  for (size_t i = 0; i < count; ++i) {
    if (!statuses[i].IsNotFound()) {
      Check(statuses[i]);
    }
    Expect(0, begin + i, statuses[i].ok() ? &values[i] : nullptr);
  }
  EndOperation();
}

bool Store::ExpectRange(size_t family, const ReadOptions& options,
                        uint64_t begin, uint64_t end, uint64_t count) {
  const Model& model = models_[family];
  found_.clear();
  found_values_.clear();
  bool on_key = false;
  trial_.Read([&] {
    const std::unique_ptr<Iterator> it(
        db_->NewIterator(options, handles_[family]));
    for (it->Seek(KeyOf(begin)); it->Valid(); it->Next()) {
      const uint64_t id = IdOf(it->key());
      if (id >= end) {
        break;
      }
      if (VersionOf(it->value()) >= model.oldest) {
        found_.emplace_back(id, it->value().size());
        found_values_.append(it->value().ToStringView());
      }
      if (found_.size() == count) {
        end = id + 1;
        break;
      }
    }
    Check(it->status());
    on_key = it->Valid();
  });

  uint64_t next = begin;
  const auto expect_none_before = [&](uint64_t id) {
    for (; next < std::min<uint64_t>(id, model.versions.size()); ++next) {
      if (model.Has(next)) {
        Expect(family, next, nullptr);
      }
    }
  };
  const char* data = found_values_.data();
  for (const auto& [id, size] : found_) {
    if (id < next) {
      throw std::runtime_error("a scan went back to " + KeyOf(id));
    }
    expect_none_before(id);
    const Slice value(data, size);
    Expect(family, id, &value);
    data += size;
    next = id + 1;
  }
  expect_none_before(end);
  return on_key;
}

void Store::Scan(uint64_t begin, uint64_t count, size_t family) {
  ExpectRange(family, {}, begin, kEndId, count);
  EndOperation();
}

bool Store::ScanPrefix(uint64_t id) {
  const uint64_t begin = id - id % kKeysPerPrefix;
  const bool on_key = ExpectRange(0, {}, begin, begin + kKeysPerPrefix, kEndId);
  EndOperation();
  return on_key && found_.empty();
}

void Store::Verify() {
  constexpr uint64_t kBatch = 10'000;
  ReadOptions options;
  options.total_order_seek = true;
  for (size_t family = 0; family < models_.size(); ++family) {
    uint64_t begin = 0;
    while (ExpectRange(family, options, begin, kEndId, kBatch)) {
      begin = found_.back().first + 1;
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::field
