// The memtable's index in a DB. tree_test.cc has the tree itself.

#include "db/memtable.h"

#include <thread>

#include "db/column_family.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/write_buffer_manager.h"
#include "shale/db/write/memtable_samples.h"
#include "shale/test/harness.h"
#include "utilities/merge_operators.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class MemTableTest : public DbTest {
 protected:
  MemTableTest() { options_.write_buffer_size = 64 * kMiB; }

  void OpenIndexed() {
    Open("l0_size=256M");
    ASSERT_GT(Stat("indexed_memtables"), 0U);
  }

  void Reset() {
    Close();
    model_.clear();
    ASSERT_OK(DestroyDB(path_, options_));
  }

  uint64_t Property(const std::string& name) {
    uint64_t value = 0;
    EXPECT_TRUE(db_->GetIntProperty(name, &value));
    return value;
  }

  // Of a new DB, after one flush.
  uint64_t IndexedMemTables(const std::string& settings = "l0_size=256M") {
    Open(settings);
    EXPECT_OK(db_->Put(WriteOptions(), "key", "value"));
    Flush();
    const uint64_t count = Stat("indexed_memtables");
    Reset();
    return count;
  }

  MemTable* Active() {
    return static_cast<ColumnFamilyHandleImpl*>(db_->DefaultColumnFamily())
        ->cfd()
        ->mem();
  }

  std::optional<std::vector<MemTableSample>> Sample(size_t count) {
    Arena arena;
    const ScopedArenaPtr<InternalIterator> entries(Active()->NewIterator(
        ReadOptions(), nullptr, &arena, nullptr, /*for_flush=*/true));
    return SampleMemTable(*entries, count);
  }
};

TEST_F(MemTableTest, TakesThePlaceOfOnlyThePlainSkipList) {
  class OwnFactory : public SkipListFactory {};
  EXPECT_EQ(IndexedMemTables(), 2U);
  EXPECT_EQ(IndexedMemTables("l0_size=256M;ablate=memtable"), 0U);
  const Options plain = options_;
  for (const auto& change : std::vector<std::function<void(Options*)>>{
           [](Options* o) { o->comparator = ReverseBytewiseComparator(); },
           [](Options* o) { o->compaction_style = kCompactionStyleUniversal; },
           [](Options* o) {
             o->memtable_factory = std::make_shared<SkipListFactory>(4);
           },
           [](Options* o) {
             o->memtable_factory = std::make_shared<OwnFactory>();
           },
           [](Options* o) {
             o->memtable_factory = std::make_shared<VectorRepFactory>();
             o->allow_concurrent_memtable_write = false;
           }}) {
    options_ = plain;
    change(&options_);
    EXPECT_EQ(IndexedMemTables(), 0U);
  }
}

TEST_F(MemTableTest, ServesNewFamiliesAndRecoveryAndIsInNoOption) {
  OpenIndexed();
  FillRandom(3000, 20, 1000);
  ColumnFamilyHandle* other = nullptr;
  ASSERT_OK(db_->CreateColumnFamily(options_, "other", &other));
  EXPECT_EQ(Stat("indexed_memtables"), 2U);
  ASSERT_OK(db_->DropColumnFamily(other));
  ASSERT_OK(db_->DestroyColumnFamilyHandle(other));
  EXPECT_EQ(db_->GetOptions().memtable_factory, options_.memtable_factory);
  Close();
  options_.avoid_flush_during_recovery = true;
  OpenIndexed();
  EXPECT_EQ(Property("rocksdb.num-entries-active-mem-table"), 3000U);
  ExpectModel();
}

TEST_F(MemTableTest, ServesEachOptionThatReachesTheSkipList) {
  const Options plain = options_;
  for (const auto& change : std::vector<std::function<void(Options*)>>{
           [](Options* o) { o->paranoid_memory_checks = true; },
           [](Options* o) { o->memtable_protection_bytes_per_key = 8; },
           [](Options* o) {
             o->memtable_insert_with_hint_prefix_extractor.reset(
                 NewCappedPrefixTransform(Key(0).size() - 2));
           }}) {
    options_ = plain;
    change(&options_);
    OpenIndexed();
    FillRandom(5000, 20, 2000);
    EXPECT_EQ(Property("rocksdb.num-entries-active-mem-table"), 5000U);
    ExpectModel();
    Reset();
  }
}

TEST_F(MemTableTest, UpdatesInPlace) {
  options_.inplace_update_support = true;
  options_.allow_concurrent_memtable_write = false;
  OpenIndexed();
  FillRandom(5000, 20, 2000);
  EXPECT_EQ(Property("rocksdb.num-entries-active-mem-table"), model_.size());
  // RocksDB cannot scan such a memtable backwards.
  Flush();
  ExpectModel();
}

TEST_F(MemTableTest, RefusesASequenceNumberThatAKeyHasWhateverTheType) {
  OpenIndexed();
  Put("key", "value");
  const SequenceNumber last = db_->GetLatestSequenceNumber();
  EXPECT_TRUE(
      Active()->Add(last, kTypeDeletion, "key", "", nullptr).IsTryAgain());
  ExpectModel();
}

// RocksDB gives a batch's one hint to the skip list of range tombstones too.
TEST_F(MemTableTest, ConcurrentWritersMixPointsAndRangesUnderHints) {
  options_.merge_operator = MergeOperators::CreateUInt64AddOperator();
  options_.unordered_write = true;  // Every insert is then a concurrent one.
  OpenIndexed();
  std::string one;
  PutFixed64(&one, 1);
  std::vector<std::thread> writers;
  writers.reserve(4);
  for (uint64_t id = 0; id < 4; ++id) {
    writers.emplace_back([&, id] {
      WriteOptions hinted;
      hinted.memtable_insert_hint_per_batch = true;
      for (uint64_t i = id; i < 2000; i += 4) {
        WriteBatch batch;
        ASSERT_OK(batch.Put(Key(i), Value(i, 20)));
        if (i % 100 < 4) {
          ASSERT_OK(batch.DeleteRange(Key(i) + "a", Key(i) + "b"));
        }
        ASSERT_OK(batch.Merge("sum", one));
        ASSERT_OK(db_->Write(hinted, &batch));
      }
    });
  }
  for (std::thread& writer : writers) {
    writer.join();
  }
  for (uint64_t i = 0; i < 2000; ++i) {
    model_[Key(i)] = Value(i, 20);
  }
  PutFixed64(&model_["sum"], 2000);
  ExpectModel();
}

TEST_F(MemTableTest, MemPurgeSamplesItAndDropsOverwrites) {
  options_.write_buffer_size = 256 * kKiB;
  options_.experimental_mempurge_threshold = 1.0;
  OpenIndexed();
  FillRandom(10'000, 100, 50);
  Settle();
  EXPECT_GT(Stat("indexed_memtables"), 4U);
  EXPECT_EQ(Stat("l0_bytes"), 0U);
  ExpectModel();
}

TEST_F(MemTableTest, TakesAboutTheSkipListsMemoryAndIsChargedForIt) {
  options_.arena_block_size = 16 * kKiB;
  for (const auto& [entries, value_size] :
       {std::pair(0, 0), {8, 100}, {20'000, 0}, {20'000, 100}}) {
    std::vector<uint64_t> charged;
    for (const char* more : {"", ";ablate=memtable"}) {
      options_.write_buffer_manager =
          std::make_shared<WriteBufferManager>(1024 * kMiB);
      Open(std::string("l0_size=256M") + more);
      for (int i = 0; i < entries; ++i) {
        ASSERT_OK(db_->Put(WriteOptions(), Key(i * 7919 % 20'011),
                           std::string(value_size, 'v')));
      }
      charged.push_back(options_.write_buffer_manager->memory_usage());
      EXPECT_GE(charged.back(),
                Active()->GetDataSize() + entries * sizeof(void*));
      Reset();
    }
    EXPECT_LE(charged[0], charged[1] * 12 / 10) << entries << " " << value_size;
  }
}

TEST_F(MemTableTest, EstimatesTheEntriesOfARange) {
  OpenIndexed();
  uint64_t i = 0;
  Fill(10'007, 20, [&] { return i++ * 7919 % 10'007; });
  for (const uint64_t length : {0, 50, 5000}) {
    uint64_t count = 0;
    uint64_t size = 0;
    db_->GetApproximateMemTableStats(Range(Key(100), Key(100 + length)), &count,
                                     &size);
    EXPECT_NEAR(count, length, length * 0.3);
  }
}

TEST_F(MemTableTest, GivesAFlushEvenSamples) {
  OpenIndexed();
  EXPECT_EQ(Sample(100).value().size(), 0U);
  // With an even stride, every sample would be the newer version, or none.
  uint64_t i = 0;
  Fill(10'000, 20, [&] { return i++ % 5000; });
  const std::vector<MemTableSample> samples = Sample(500).value();
  ASSERT_EQ(samples.size(), 500U);
  int repeated = 0;
  for (size_t n = 0; n < samples.size(); ++n) {
    const std::string key = ExtractUserKey(samples[n].internal_key).ToString();
    EXPECT_GE(key, Key(n * 10));
    EXPECT_LT(key, Key(n * 10 + 10));
    EXPECT_EQ(samples[n].entries, 20U);
    EXPECT_EQ(samples[n].repeated, samples[n].value != model_[key]);
    repeated += samples[n].repeated ? 1 : 0;
  }
  EXPECT_NEAR(repeated, 250, 50);

  Reset();
  Open("l0_size=256M;ablate=memtable");
  EXPECT_FALSE(Sample(100).has_value());
}

TEST_F(MemTableTest, ParanoidChecksReportADamagedKey) {
  options_.paranoid_memory_checks = true;
  options_.avoid_flush_during_shutdown = true;
  OpenIndexed();
  uint64_t i = 0;
  Fill(1000, 20, [&] { return i++; });
  const Slice damaged = Sample(1000).value()[500].internal_key;
  const_cast<char*>(damaged.data())[0] = 1;

  std::string value;
  EXPECT_OK(db_->Get(ReadOptions(), Key(100), &value));
  const Status s = db_->Get(ReadOptions(), Key(500), &value);
  EXPECT_TRUE(FailsWith(s, {"Corruption", "Out-of-order"}));
  EXPECT_EQ(s.ToString().find("prev key"), std::string::npos);
  const std::unique_ptr<Iterator> it(db_->NewIterator(ReadOptions()));
  for (it->SeekToFirst(); it->Valid(); it->Next()) {
    ASSERT_LT(it->key().ToString(), Key(500));
  }
  EXPECT_TRUE(it->status().IsCorruption());
  for (it->SeekToLast(); it->Valid(); it->Prev()) {
    ASSERT_GT(it->key().ToString(), Key(500));
  }
  EXPECT_TRUE(it->status().IsCorruption());
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
