#include "shale/test/db/history.h"

#include "rocksdb/compaction_filter.h"
#include "rocksdb/convenience.h"
#include "rocksdb/env_encryption.h"
#include "rocksdb/sst_file_writer.h"
#include "shale/env.h"
#include "util/coding.h"
#include "util/hash.h"
#include "utilities/merge_operators.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kKeys = 30'000;
constexpr char kExpired[] = "expired";

// When it runs depends on the shape of the tree, so until the end an expired
// value counts as no value.
class DropExpired : public CompactionFilter {
 public:
  const char* Name() const override { return "DropExpired"; }
  bool Filter(int, const Slice&, const Slice& value, std::string*,
              bool*) const override {
    return value.starts_with(kExpired);
  }
};

std::string Digest(const Slice& value) {
  return std::to_string(value.size()) + ":" +
         std::to_string(GetSliceHash64(value));
}

std::string Describe(const Status& s, const Slice& value) {
  if (s.IsNotFound() || (s.ok() && value.starts_with(kExpired))) {
    return "none";
  }
  EXPECT_OK(s);
  return Digest(value);
}

std::string Describe(const WideColumns& columns) {
  std::string text;
  for (const WideColumn& column : columns) {
    text += column.name().ToString() + "=" + Digest(column.value());
  }
  return text;
}

std::string Timestamp(uint64_t time) {
  std::string bytes;
  PutFixed64(&bytes, time);
  return bytes;
}

}  // namespace

History::History(const Variant& variant, uint64_t seed, std::string path,
                 const std::string& settings)
    : variant_(variant),
      path_(std::move(path)),
      tiered_(!settings.empty()),
      random_(seed),
      latest_time_(Timestamp(~uint64_t{0})),
      latest_time_slice_(latest_time_) {
  Env* base = Env::Default();
  if (variant.encrypted) {
    std::shared_ptr<EncryptionProvider> cipher;
    EXPECT_OK(EncryptionProvider::CreateFromString({}, "CTR://test", &cipher));
    encrypted_env_.reset(NewEncryptedEnv(base, cipher));
    base = encrypted_env_.get();
  }
  env_ = NewEnv(settings, base);
  options_.env = env_.get();
  options_.create_if_missing = true;
  options_.create_missing_column_families = true;
  options_.write_buffer_size = 128 * kKiB;
  options_.target_file_size_base = 128 * kKiB;
  options_.max_bytes_for_level_base = 512 * kKiB;
  options_.max_background_jobs = 6;
  options_.paranoid_file_checks = true;
  options_.merge_operator = MergeOperators::CreateStringAppendOperator();
  variant.configure(&options_);
  Open();
}

void History::Open() {
  static const DropExpired kFilter;
  std::vector<ColumnFamilyDescriptor> families = {
      {kDefaultColumnFamilyName, options_},
      {"once", options_},
      {"aging", options_}};
  families[kAging].options.compaction_filter = &kFilter;
  families[kAging].options.ttl = 1;
  DB* db = nullptr;
  if (variant_.transactions) {
    ASSERT_OK(TransactionDB::Open(options_, TransactionDBOptions(), path_,
                                  families, &families_, &transactions_));
    db = transactions_;
  } else {
    ASSERT_OK(DB::Open(options_, path_, families, &families_, &db));
  }
  owner_.reset(db);
  db_ = db->GetRootDB();
}

void History::Close() {
  if (owner_ == nullptr) {
    return;
  }
  kept_.reset();
  for (const Snapshot* snapshot : std::exchange(snapshots_, {})) {
    db_->ReleaseSnapshot(snapshot);
  }
  std::map<std::string, std::string> stats;
  EXPECT_EQ(db_->GetMapProperty("shale.stats", &stats), tiered_);
  for (const auto& [name, number] : stats) {
    counts_[name] += std::stoull(number);
  }
  for (ColumnFamilyHandle* family : families_) {
    EXPECT_OK(owner_->DestroyColumnFamilyHandle(family));
  }
  owner_.reset();
}

uint64_t History::Count(const std::string& counter) {
  return counts_[counter] + Stat(db_, counter);
}

// Uniform, hot, and a window that moves with time.
uint64_t History::NextKey() {
  switch (Below(4)) {
    case 0:
      return Below(50) * 97;
    case 1:
      return (time_ + Below(200)) % kKeys;
    default:
      return Below(kKeys);
  }
}

std::string History::NextValue() {
  const uint64_t size = Below(50) == 0 ? 20'000 : Below(1500);
  return Value(time_, size - size / 4) + std::string(size / 4, 'z');
}

std::pair<std::string, std::string> History::NextRange(uint64_t most_keys) {
  const uint64_t first = NextKey();
  std::string a = Key(first);
  std::string b = Key(first + 1 + Below(most_keys));
  if (options_.comparator->CompareWithoutTimestamp(a, false, b, false) > 0) {
    std::swap(a, b);
  }
  return {a, b};
}

ReadOptions History::NextReadOptions() {
  ReadOptions read;
  read.total_order_seek = true;
  if (!snapshots_.empty() && Below(3) == 0) {
    read.snapshot = snapshots_[Below(snapshots_.size())];
  }
  if (timestamps()) {
    const bool past = options_.persist_user_defined_timestamps && Below(2) == 0;
    read_time_ = past ? Timestamp(Below(time_)) : latest_time_;
    read_time_slice_ = read_time_;
    read.timestamp = &read_time_slice_;
  }
  return read;
}

std::string History::Step() {
  ++time_;
  const uint64_t roll = Below(10'000);
  if (roll < 6800) {
    return transactions_ != nullptr && roll < 1000 ? Transact() : Write();
  }
  if (roll < 8400) {
    return Get();
  }
  if (roll < 8900) {
    return MultiGet();
  }
  if (roll < 9800) {
    return Scan();
  }
  if (roll < 9920) {
    return KeepIterator();
  }
  if (roll < 9970) {
    return KeepSnapshot();
  }
  return roll < 9980 && !timestamps() ? Ingest() : Reshape();
}

// With timestamps nothing is merged or filtered: stock's own answers about the
// past would depend on when it compacts.
std::string History::Write() {
  WriteBatch batch(0, 0, 0, options_.comparator->timestamp_size());
  for (uint64_t n = 1 + Below(3); n > 0; --n) {
    const uint64_t roll = Below(1000);
    const uint64_t number = NextKey();
    const std::string key = Key(number);
    const std::string value = NextValue();
    if (roll < 100 && put_once_.insert(number).second) {
      EXPECT_OK(batch.Put(families_[kOnce], key, value));
    } else if (roll < 100) {
      put_once_.erase(number);
      EXPECT_OK(batch.SingleDelete(families_[kOnce], key));
    } else if (roll < 200) {
      EXPECT_OK(
          batch.Put(families_[kAging], key,
                    (roll < 130 && !timestamps() ? kExpired : "") + value));
    } else if (roll < 280) {
      EXPECT_OK(batch.Delete(families_[kMixed], key));
    } else if (roll < 283) {
      const auto [begin, end] = NextRange(Below(10) == 0 ? kKeys / 4 : 100);
      EXPECT_OK(batch.DeleteRange(families_[kMixed], begin, end));
    } else if (roll < 400 && !timestamps()) {
      EXPECT_OK(batch.Merge(families_[kMixed], key, value.substr(0, 20)));
    } else if (roll < 480 && !timestamps()) {
      EXPECT_OK(batch.PutEntity(families_[kMixed], key,
                                {{"", key}, {"wide", value}}));
    } else {
      EXPECT_OK(batch.Put(families_[kMixed], key, value));
    }
  }
  if (timestamps()) {
    EXPECT_OK(batch.UpdateTimestamps(
        Timestamp(time_), [](uint32_t) { return sizeof(uint64_t); }));
  }
  EXPECT_OK(db_->Write(WriteOptions(), &batch));
  return "write";
}

std::string History::Transact() {
  const std::unique_ptr<Transaction> txn(
      transactions_->BeginTransaction(WriteOptions()));
  EXPECT_OK(txn->SetName("t" + std::to_string(time_)));
  const std::string key = Key(NextKey());
  std::string value;
  const Status found = txn->GetForUpdate(ReadOptions(), key, &value);
  EXPECT_OK(txn->Put(key, NextValue()));
  EXPECT_OK(txn->Delete(Key(NextKey())));
  EXPECT_OK(txn->Prepare());
  EXPECT_OK(Below(4) == 0 ? txn->Rollback() : txn->Commit());
  return "transaction " + key + " " + Describe(found, value);
}

std::string History::Get() {
  const ReadOptions read = NextReadOptions();
  const uint64_t family = Below(2) == 0 ? uint64_t{kMixed} : Below(kFamilies);
  const std::string key = Key(NextKey());
  if (family == kMixed && !timestamps() && Below(3) == 0) {
    PinnableWideColumns entity;
    const Status s = db_->GetEntity(read, families_[family], key, &entity);
    return "entity " + key + Describe(s, "") + Describe(entity.columns());
  }
  PinnableSlice value;
  const Status s = db_->Get(read, families_[family], key, &value);
  return "get " + key + " " + Describe(s, value);
}

std::string History::MultiGet() {
  const ReadOptions read = NextReadOptions();
  ColumnFamilyHandle* family = families_[Below(kFamilies)];
  std::vector<std::string> keys(1 + Below(40));
  for (std::string& key : keys) {
    key = Key(NextKey());
  }
  const std::vector<Slice> slices(keys.begin(), keys.end());
  std::vector<PinnableSlice> values(keys.size());
  std::vector<Status> statuses(keys.size());
  db_->MultiGet(read, family, keys.size(), slices.data(), values.data(),
                statuses.data());
  std::string answer = "multiget";
  for (size_t i = 0; i < keys.size(); ++i) {
    answer += " " + keys[i] + "=" + Describe(statuses[i], values[i]);
  }
  return answer;
}

std::string History::Scan() {
  ReadOptions read = NextReadOptions();
  const auto [lower, upper] = NextRange(kKeys / 3);
  const Slice bounds[] = {lower, upper};
  read.iterate_lower_bound = Below(3) == 0 ? &bounds[0] : nullptr;
  read.iterate_upper_bound = Below(3) == 0 ? &bounds[1] : nullptr;
  read.pin_data = Below(4) == 0;
  if (Below(10) == 0) {
    read.table_filter = [](const TableProperties&) { return true; };
  }
  const bool by_prefix = options_.prefix_extractor != nullptr && Below(2) == 0;
  read.total_order_seek = !by_prefix;
  read.prefix_same_as_start = by_prefix;
  const std::unique_ptr<Iterator> it(
      db_->NewIterator(read, families_[Below(3) == 0 ? kOnce : kMixed]));
  if (!by_prefix) {
    return "scan" + Walk(it.get(), 25);
  }
  std::string answer = "prefix";
  for (it->Seek(Key(NextKey())); it->Valid(); it->Next()) {
    answer += " " + it->key().ToString() + "=" + Digest(it->value());
  }
  EXPECT_OK(it->status());
  return answer;
}

std::string History::Walk(Iterator* it, int steps) {
  std::string answer;
  bool forward = true;
  for (; steps > 0; --steps) {
    const uint64_t roll = Below(20);
    const std::string target = Key(NextKey());
    forward = roll == 0 ? !forward : forward;
    if (it->Valid() && roll < 18) {
      forward ? it->Next() : it->Prev();
    } else if (roll % 5 == 0) {
      forward ? it->SeekToFirst() : it->SeekToLast();
    } else {
      forward ? it->Seek(target) : it->SeekForPrev(target);
    }
    EXPECT_OK(it->status());
    answer += it->Valid() ? " " + it->key().ToString() + Describe(it->columns())
                          : " end";
  }
  return answer;
}

// It pins old rows while the history goes on.
std::string History::KeepIterator() {
  if (kept_ == nullptr || Below(20) == 0) {
    ReadOptions read;
    read.total_order_seek = true;
    read.timestamp = timestamps() ? &latest_time_slice_ : nullptr;
    kept_.reset(db_->NewIterator(read, families_[kMixed]));
  } else if (Below(20) == 0) {
    EXPECT_OK(kept_->Refresh());
    kept_->SeekToFirst();
  }
  return "kept" + Walk(kept_.get(), 10);
}

std::string History::KeepSnapshot() {
  snapshots_.push_back(db_->GetSnapshot());
  if (snapshots_.size() > 4) {
    std::swap(snapshots_[Below(snapshots_.size())], snapshots_.back());
    db_->ReleaseSnapshot(snapshots_.back());
    snapshots_.pop_back();
  }
  return "snapshot";
}

std::string History::Ingest() {
  const auto less = [&](const std::string& a, const std::string& b) {
    return options_.comparator->Compare(a, b) < 0;
  };
  std::set<std::string, decltype(less)> keys(less);
  const uint64_t first = NextKey();
  const uint64_t spread = Below(2) == 0 ? 100 : kKeys;
  while (keys.size() < 30) {
    keys.insert(Key((first + Below(spread)) % kKeys));
  }
  const std::string file = path_ + ".ingest";
  SstFileWriter writer(EnvOptions(), options_);
  EXPECT_OK(writer.Open(file));
  for (const std::string& key : keys) {
    EXPECT_OK(writer.Put(key, NextValue()));
  }
  if (Below(2) == 0) {
    const auto [begin, end] = NextRange(200);
    EXPECT_OK(writer.DeleteRange(begin, end));
  }
  EXPECT_OK(writer.Finish());
  // Stock's atomic flush can wait for another family's memtable number, and so
  // return early. The ingestion notices, and asks to be tried again.
  Status s = Status::TryAgain();
  for (int attempt = 0; s.IsTryAgain() && attempt < 10000; ++attempt) {
    s = db_->IngestExternalFile({file}, IngestExternalFileOptions());
  }
  EXPECT_OK(s);
  return "ingest";
}

// These change the shape of the tree, and no answer.
std::string History::Reshape() {
  ColumnFamilyHandle* family = families_[Below(kFamilies)];
  const uint64_t roll = Below(20);
  const uint64_t choice = random_();
  const auto [lower, upper] = NextRange(kKeys / 20);
  const Slice begin = lower;
  const Slice end = upper;
  if (roll < 2) {
    Close();
    Open();
    return "reopen";
  }
  if (roll < 4) {
    EXPECT_OK(db_->CompactRange(CompactRangeOptions(), family, &begin, &end));
    return "compact range";
  }
  if (roll < 9) {
    CompactSomeFiles(family, choice);
    return "compact files";
  }
  EXPECT_OK(db_->Flush(FlushOptions(), families_));
  return "flush";
}

void History::CompactSomeFiles(ColumnFamilyHandle* family, uint64_t choice) {
  ColumnFamilyMetaData tree;
  db_->GetColumnFamilyMetaData(family, &tree);
  const auto& l0 = tree.levels[0].files;
  if (l0.size() < 2) {
    return;
  }
  // A run of L0 into L0, or its oldest files into the last level.
  const bool down = choice % 2 == 0;
  const size_t first = down ? l0.size() - 2 : choice / 2 % (l0.size() - 1);
  const size_t last = std::min(first + 1 + choice / 64 % 20, l0.size() - 1);
  const Status s =
      db_->CompactFiles(CompactionOptions(), family,
                        {l0[first].name, l0[last].name}, down ? 6 : 0);
  // A background compaction may have taken the files, or be done with them.
  EXPECT_TRUE(s.ok() || s.IsAborted() || s.IsInvalidArgument()) << s.ToString();
}

std::string History::Finish() {
  Close();
  Open();
  CompactRangeOptions everything;
  everything.bottommost_level_compaction = BottommostLevelCompaction::kForce;
  std::string all;
  for (ColumnFamilyHandle* family : families_) {
    EXPECT_OK(db_->CompactRange(everything, family, nullptr, nullptr));
    ReadOptions read;
    read.total_order_seek = true;
    read.timestamp = timestamps() ? &latest_time_slice_ : nullptr;
    const std::unique_ptr<Iterator> it(db_->NewIterator(read, family));
    for (it->SeekToFirst(); it->Valid(); it->Next()) {
      all += it->key().ToString() + Describe(it->columns());
    }
    EXPECT_OK(it->status());
  }
  return Digest(all);
}

}  // namespace ROCKSDB_NAMESPACE::shale
