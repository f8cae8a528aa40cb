// A write batch that is in the WAL, and that a memtable then refuses.

#include <array>
#include <atomic>
#include <thread>

#include "rocksdb/listener.h"
#include "rocksdb/write_batch.h"
#include "shale/test/harness.h"
#include "shale/test/patches/sync_points.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class FailedWriteTest : public DbTest {
 protected:
  // Opens a new DB with one key, and a family that has been dropped.
  void Start(const std::string& settings = "") {
    dropped_.reset();
    path_ = disk_ / std::to_string(++dbs_);
    ASSERT_OK(settings.empty() ? TryOpen() : TryOpen(settings));
    ColumnFamilyHandle* family = nullptr;
    ASSERT_OK(db_->CreateColumnFamily(options_, "dropped", &family));
    dropped_.reset(family);
    ASSERT_OK(db_->DropColumnFamily(family));
    model_.clear();
    Put("before", "value");
  }

  Status WriteHalfBadBatch() {
    WriteBatch batch;
    EXPECT_OK(batch.Put("half", "value"));
    EXPECT_OK(batch.Put(dropped_.get(), "key", "value"));
    return db_->Write(WriteOptions(), &batch);
  }

  std::unique_ptr<ColumnFamilyHandle> dropped_;
  int dbs_ = 0;
};

TEST_F(FailedWriteTest, NoPartOfItIsRead) {
  for (const bool pipelined : {false, true}) {
    SCOPED_TRACE(pipelined);
    options_.enable_pipelined_write = pipelined;
    Start();
    EXPECT_TRUE(FailsWith(WriteHalfBadBatch(), {"Invalid column family"}));
    EXPECT_TRUE(FailsWith(db_->Put(WriteOptions(), "after", "value"),
                          {"Invalid column family"}));
    ExpectModel();
  }
}

TEST_F(FailedWriteTest, NoPartOfItIsRecovered) {
  for (const std::string& settings : {std::string(), OnNvm()}) {
    for (const bool buffered : {false, true}) {
      SCOPED_TRACE(settings + (buffered ? " buffered" : ""));
      options_.manual_wal_flush = buffered;
      Start(settings);
      WriteBatch batch;
      ASSERT_OK(batch.Put("half", "value"));
      ASSERT_OK(batch.Merge("key", "operand"));
      EXPECT_TRUE(
          FailsWith(db_->Write(WriteOptions(), &batch), {"merge_operator"}));
      dropped_.reset();
      ASSERT_OK(settings.empty() ? TryOpen() : TryOpen(settings));
      ExpectModel();
      Put("after", "value");
    }
  }
}

TEST_F(FailedWriteTest, OnePipelinedEntryDoesNotStopTheDb) {
  options_.enable_pipelined_write = true;
  Start();
  EXPECT_TRUE(FailsWith(db_->Put(WriteOptions(), dropped_.get(), "key", "v"),
                        {"Invalid column family"}));
  Put("after", "value");
  ExpectModel();
}

TEST_F(FailedWriteTest, WritesGoOnIfAListenerClearsTheError) {
  struct Forgiving : EventListener {
    void OnBackgroundError(BackgroundErrorReason, Status* s) override {
      *s = Status::OK();
    }
  };
  options_.listeners.push_back(std::make_shared<Forgiving>());
  Start();
  EXPECT_TRUE(FailsWith(WriteHalfBadBatch(), {"Invalid column family"}));
  Put("half", "newer");
  ExpectModel();
  dropped_.reset();
  ASSERT_OK(TryOpen());
  ExpectModel();
}

#ifndef NDEBUG
TEST_F(FailedWriteTest, EachWriterOfItsGroupIsToldTheTruth) {
  constexpr size_t kWriters = 3;
  for (size_t round = 0; round < 4 * kWriters; ++round) {
    SCOPED_TRACE(round);
    options_.allow_concurrent_memtable_write = round % 2 == 1;
    options_.enable_pipelined_write = round / 2 % 2 == 1;
    const size_t bad = round / 4;
    Start();
    std::atomic<size_t> joined = 0;
    SyncPoints points;
    points.At("WriteThread::JoinBatchGroup:Wait", [&](void*) {
      if (joined++ == 0) {
        EXPECT_TRUE(Eventually([&] { return joined == kWriters; }));
      }
    });
    std::array<Status, kWriters> results;
    std::array<std::thread, kWriters> writers;
    // The writer with the most to insert is the one to end a parallel group.
    const auto keys_of = [&](size_t i) {
      return i == (bad + 1) % kWriters ? 1000 : 1;
    };
    for (size_t i = 0; i < kWriters; ++i) {
      writers[i] = std::thread([&, i] {
        WriteBatch batch;
        for (int key = 0; key < keys_of(i); ++key) {
          EXPECT_OK(batch.Put(Key(i), "value"));
        }
        results[i] =
            i == bad ? WriteHalfBadBatch() : db_->Write(WriteOptions(), &batch);
      });
      EXPECT_TRUE(Eventually([&] { return joined > i; }));
    }
    for (size_t i = 0; i < kWriters; ++i) {
      writers[i].join();
      if (results[i].ok()) {
        model_[Key(i)] = "value";
      }
    }
    EXPECT_TRUE(FailsWith(results[bad], {"Invalid column family"}));
    ExpectModel();
    if (!options_.enable_pipelined_write) {
      dropped_.reset();
      ASSERT_OK(TryOpen());
      ExpectModel();
    }
  }
}

TEST_F(FailedWriteTest, PipelinedWriteBehindItDoesNotPublishIt) {
  options_.enable_pipelined_write = true;
  Start();
  // The next write is logged while the bad one is being inserted.
  std::atomic<int> logged = 0;
  std::atomic<bool> first = true;
  std::thread next;
  Status result;
  SyncPoints points;
  points.At("WriteThread::ExitAsBatchGroupLeader:Start",
            [&](void*) { ++logged; });
  points.At("MemTable::Add:BeforeReturn:Encoded", [&](void*) {
    if (first.exchange(false)) {
      next = std::thread(
          [&] { result = db_->Put(WriteOptions(), "next", "value"); });
      EXPECT_TRUE(Eventually([&] { return logged == 2; }));
    }
  });
  EXPECT_TRUE(FailsWith(WriteHalfBadBatch(), {"Invalid column family"}));
  ASSERT_TRUE(next.joinable());
  next.join();
  EXPECT_TRUE(FailsWith(result, {"Invalid column family"}));
  ExpectModel();
}
#endif

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
