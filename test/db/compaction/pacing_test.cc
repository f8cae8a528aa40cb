// How a running DB paces its writers to match its drains.

#include <atomic>
#include <chrono>
#include <random>
#include <thread>

#include "rocksdb/statistics.h"
#include "shale/test/db/compaction/watched_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using PacedWritersTest = WatchedDbTest;

// facebook/rocksdb 10384 and 6889: L0 to L0 merges starve the way down.
TEST_F(PacedWritersTest, ManyWritersKeepL0DrainingWithinTheBudget) {
  Open(OnNvm("l0_size=8M"));
  std::atomic<int> samples{0};
  std::atomic<int> over_budget{0};
  std::atomic<int> paced{0};
  std::vector<std::thread> writers;
  for (uint64_t id = 0; id < 8; ++id) {
    writers.emplace_back([&, id] {
      std::mt19937_64 random(id);
      for (int i = 0; i < 2500; ++i) {
        ASSERT_OK(db_->Put(WriteOptions(), Key(random() % 1'000'000),
                           Value(i, 4000)));
        if (i % 20 == 0) {
          std::map<std::string, std::string> now;
          ASSERT_TRUE(db_->GetMapProperty("shale.stats", &now));
          ASSERT_LE(Number(now["nvm_bytes"]) - Number(now["nvm_wal_bytes"]),
                    9 * kMiB);
          ++samples;
          over_budget += Number(now["l0_bytes"]) > 8 * kMiB ? 1 : 0;
          paced += Number(now["write_rate_limit"]) > 0 ? 1 : 0;
        }
      }
    });
  }
  for (std::thread& writer : writers) {
    writer.join();
  }
  // The budget is soft, since a row waits only so long for room. At twice the
  // budget writes would stop.
  EXPECT_LT(over_budget * 4, samples);
  EXPECT_EQ(L0Stalls(), 0U);
  EXPECT_GT(paced, 0) << "pacing never began";
  EXPECT_GT(Stat("column_compactions"), 20U);
  EXPECT_LE(watcher_->into_l0 * 10, Stat("column_compactions"));
  Settle();
  EXPECT_LE(Stat("l0_bytes"), 8 * kMiB);
  EXPECT_TRUE(Eventually([&] { return Stat("write_rate_limit") == 0; }));
  EXPECT_EQ(Property("rocksdb.actual-delayed-write-rate"), 0U);
}

TEST_F(PacedWritersTest, StuckCompactionSlowsWritersAndSaysSo) {
  options_.max_background_jobs = 2;
  watcher_->hold = true;
  Open("l0_size=4M");
  WriteOptions impatient;
  impatient.no_slowdown = true;
  Status s;
  for (uint64_t i = 0; i < 100'000 && watcher_->delays == 0; ++i) {
    ASSERT_OK(
        db_->Put(WriteOptions(), Key(i * 7919 % 100'003), Value(i, 1000)));
  }
  for (int i = 0; i < 100 && s.ok(); ++i) {
    s = db_->Put(impatient, "key", Value(i, 100 * kKiB));
  }
  EXPECT_TRUE(s.IsIncomplete());
  EXPECT_GT(watcher_->delays, 0);
  EXPECT_GT(Stat("write_rate_limit"), 0U);
  EXPECT_EQ(L0Stalls(), 0U);
  watcher_->release.set_value();
  Settle();
  EXPECT_TRUE(Eventually([&] { return Stat("write_rate_limit") == 0; }));
}

TEST_F(PacedWritersTest, RefusedWritesRunUpNoDebt) {
  options_.max_background_jobs = 2;
  watcher_->hold = true;
  Open("l0_size=4M");
  for (uint64_t i = 0; i < 100'000 && watcher_->delays == 0; ++i) {
    ASSERT_OK(
        db_->Put(WriteOptions(), Key(i * 7919 % 100'003), Value(i, 1000)));
  }
  WriteOptions impatient;
  impatient.no_slowdown = true;
  // Costs rate, but no room in L0 and so little time that even a starved writer
  // outruns the limit.
  impatient.disableWAL = true;
  WriteBatch batch;
  ASSERT_OK(batch.PutLogData(Value(0, 256 * kKiB)));
  int taken = 0;
  int refused = 0;
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (taken < 10 && std::chrono::steady_clock::now() < end) {
    const Status s = db_->Write(impatient, &batch);
    refused += s.IsIncomplete() ? 1 : 0;
    taken += s.ok() && refused > 10'000 ? 1 : 0;
  }
  EXPECT_EQ(taken, 10) << "after " << refused << " refusals";
  EXPECT_GT(Stat("write_rate_limit"), 0U);
  watcher_->release.set_value();
  Settle();
}

TEST_F(PacedWritersTest, PacingShowsInStocksGaugesAndSparesOtherFamilies) {
  options_.max_background_jobs = 2;
  options_.statistics = CreateDBStatistics();
  watcher_->hold = true;
  Open("l0_size=8M");
  ColumnFamilyOptions fifo = options_;
  fifo.compaction_style = kCompactionStyleFIFO;
  fifo.write_buffer_size = 64 * kMiB;
  ColumnFamilyHandle* other = nullptr;
  ASSERT_OK(db_->CreateColumnFamily(fifo, "other", &other));
  while (Stat("l0_bytes") < 8 * kMiB && !HasFailure()) {
    FillRandom(10, 4000);
  }
  // One key takes no room in L0, so even a starved writer outruns the limit.
  WriteBatch batch;
  const std::string value = Value(0, 64 * kKiB);
  for (int i = 0; i < 256; ++i) {
    ASSERT_OK(batch.Put("key", value));
  }
  WriteOptions unlogged;
  unlogged.disableWAL = true;
  while (Stat("paced_writes") == 0 && Stat("l0_bytes") < 14 * kMiB) {
    ASSERT_OK(db_->Write(unlogged, &batch));
  }
  std::string files;
  EXPECT_TRUE(db_->GetProperty("rocksdb.num-files-at-level0", &files));
  EXPECT_EQ(std::stoi(files), options_.level0_slowdown_writes_trigger);
  EXPECT_GT(options_.statistics->getTickerCount(STALL_MICROS), 0U);

  ASSERT_OK(db_->SetDBOptions({{"delayed_write_rate", "1000"}}));
  EXPECT_GT(Property("rocksdb.actual-delayed-write-rate"), 64 * kKiB);
  const uint64_t paced = Stat("paced_writes");
  for (uint64_t i = 0; i < 200; ++i) {
    EXPECT_OK(db_->Put(WriteOptions(), other, Key(i), Value(i, 100 * kKiB)));
  }
  EXPECT_EQ(Stat("paced_writes"), paced);
  EXPECT_GT(Stat("write_rate_limit"), 0U);
  watcher_->release.set_value();
  Settle();
  ASSERT_OK(db_->DestroyColumnFamilyHandle(other));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
