// What a secondary reads once the primary has flushed a WAL.

#include <filesystem>
#include <utility>

#include "rocksdb/utilities/transaction_db.h"
#include "shale/test/harness.h"
#include "utilities/merge_operators.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Runs `action` before the next listing of a directory.
struct BeforeListing : EnvWrapper {
  BeforeListing() : EnvWrapper(Env::Default()) {}
  Status GetChildren(const std::string& dir,
                     std::vector<std::string>* names) override {
    if (action) {
      std::exchange(action, nullptr)();
    }
    return target()->GetChildren(dir, names);
  }
  std::function<void()> action;
};

class SecondaryTest : public DbTest {
 protected:
  void Follow() {
    Options options = options_;
    options.env = &listing_;
    DB* db = nullptr;
    ASSERT_OK(DB::OpenAsSecondary(options, path_, disk_ / "secondary", &db));
    secondary_.reset(db);
  }

  void CatchUpAndExpectModel() {
    ASSERT_OK(secondary_->TryCatchUpWithPrimary());
    ExpectModel(secondary_.get());
  }

  uint64_t EntriesInMemory() {
    uint64_t active = 0;
    uint64_t sealed = 0;
    EXPECT_TRUE(secondary_->GetIntProperty(
        DB::Properties::kNumEntriesActiveMemTable, &active));
    EXPECT_TRUE(secondary_->GetIntProperty(
        DB::Properties::kNumEntriesImmMemTables, &sealed));
    return active + sealed;
  }

  // The secondary has the older value in its memtable, and not yet the newer.
  void OverwriteAKeyThatWasReplayed() {
    Put("key", "older");
    Follow();
    ASSERT_EQ(EntriesInMemory(), 1U);
    Put("key", "newer");
  }

  BeforeListing listing_;
  std::unique_ptr<DB> secondary_;
};

TEST_F(SecondaryTest, DropsAMemtableThatWasFlushed) {
  ASSERT_OK(TryOpen());
  OverwriteAKeyThatWasReplayed();
  Flush();
  Settle();
  CatchUpAndExpectModel();
  EXPECT_EQ(EntriesInMemory(), 0U);
  Put("unflushed", "value");
  CatchUpAndExpectModel();
  CatchUpAndExpectModel();
  EXPECT_EQ(EntriesInMemory(), 1U);
}

TEST_F(SecondaryTest, DropsAMemtableThatAReopenFlushed) {
  ASSERT_OK(TryOpen());
  OverwriteAKeyThatWasReplayed();
  ASSERT_OK(TryOpen());
  Put("unflushed", "value");
  CatchUpAndExpectModel();
  EXPECT_EQ(EntriesInMemory(), 1U);
}

TEST_F(SecondaryTest, CountsAFlushedOperandOnce) {
  options_.merge_operator = MergeOperators::CreateStringAppendOperator();
  ASSERT_OK(TryOpen());
  ASSERT_OK(db_->Merge(WriteOptions(), "key", "once"));
  model_["key"] = "once";
  Follow();
  Flush();
  CatchUpAndExpectModel();
}

TEST_F(SecondaryTest, KeepsAMemtableUntilItCanOpenTheTable) {
  ASSERT_OK(TryOpen());
  Put("key", "value");
  Follow();
  Flush();
  Settle();
  const std::string table = FilesBelow(path_, ".sst").begin()->first;
  std::filesystem::rename(table, disk_ / "away");
  Put("unflushed", "value");
  CatchUpAndExpectModel();
  EXPECT_EQ(EntriesInMemory(), 2U);

  std::filesystem::rename(disk_ / "away", table);
  Put("key", "newer");
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  CatchUpAndExpectModel();
  EXPECT_EQ(EntriesInMemory(), 0U);
}

TEST_F(SecondaryTest, KeepsACommitOfWhatAFlushedWalPrepared) {
  options_.allow_2pc = true;
  TransactionDB* db = nullptr;
  ASSERT_OK(TransactionDB::Open(options_, TransactionDBOptions(), path_, &db));
  db_.reset(db);
  const std::unique_ptr<Transaction> transaction(
      db->BeginTransaction(WriteOptions()));
  ASSERT_OK(transaction->SetName("name"));
  ASSERT_OK(transaction->Put("prepared", "value"));
  ASSERT_OK(transaction->Prepare());
  OverwriteAKeyThatWasReplayed();
  Flush();
  ASSERT_OK(transaction->Commit());
  model_["prepared"] = "value";
  CatchUpAndExpectModel();
  EXPECT_EQ(EntriesInMemory(), 1U);
}

TEST_F(SecondaryTest, SkipsNoWalThatIsFlushedDuringACatchUp) {
  ASSERT_OK(TryOpen());
  OverwriteAKeyThatWasReplayed();
  listing_.action = [&] {
    Flush();
    Settle();
    Put("later", "value");
  };
  CatchUpAndExpectModel();
  EXPECT_EQ(EntriesInMemory(), 1U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
