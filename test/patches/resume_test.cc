// Resuming a DB that a failed write to its WAL has stopped.

#include <atomic>
#include <future>

#include "rocksdb/convenience.h"
#include "rocksdb/file_system.h"
#include "rocksdb/utilities/transaction_db.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Stores half of the next append once `tear` is set, and fails it.
class TearingFile : public FSWritableFileOwnerWrapper {
 public:
  TearingFile(std::unique_ptr<FSWritableFile> file, std::atomic<bool>* tear)
      : FSWritableFileOwnerWrapper(std::move(file)), tear_(tear) {}

  using FSWritableFileOwnerWrapper::Append;
  IOStatus Append(const Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    if (!tear_->exchange(false)) {
      return target()->Append(data, options, debug);
    }
    EXPECT_OK(
        target()->Append(Slice(data.data(), data.size() / 2), options, debug));
    IOStatus s = IOStatus::IOError("torn");
    s.SetRetryable(true);
    return s;
  }

 private:
  std::atomic<bool>* const tear_;
};

struct TearingWals : FileSystemWrapper {
  TearingWals() : FileSystemWrapper(FileSystem::Default()) {}
  const char* Name() const override { return "TearingWals"; }
  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<FSWritableFile>* file,
                           IODebugContext* debug) override {
    IOStatus s = target()->NewWritableFile(path, options, file, debug);
    if (s.ok() && Slice(path).ends_with(".log")) {
      *file = std::make_unique<TearingFile>(std::move(*file), &tear);
    }
    return s;
  }
  std::atomic<bool> tear = false;
};

class ResumeTest : public DbTest {
 protected:
  ResumeTest() {
    env_ = NewCompositeEnv(wals_);
    base_env_ = options_.env = env_.get();
    options_.max_bgerror_resume_count = 0;
  }

  void FailAWrite() {
    wals_->tear = true;
    EXPECT_TRUE(FailsWith(db_->Put(WriteOptions(), "torn", "value"), {"torn"}));
  }

  const std::shared_ptr<TearingWals> wals_ = std::make_shared<TearingWals>();
};

TEST_F(ResumeTest, DbWithTwoWriteQueuesReopens) {
  options_.two_write_queues = true;
  options_.disable_auto_compactions = true;
  for (const TxnDBWritePolicy policy :
       {WRITE_COMMITTED, WRITE_PREPARED, WRITE_UNPREPARED}) {
    SCOPED_TRACE(policy);
    TransactionDBOptions transactions;
    transactions.write_policy = policy;
    const std::string path = disk_ / std::to_string(policy);
    TransactionDB* db = nullptr;
    ASSERT_OK(TransactionDB::Open(options_, transactions, path, &db));
    db_.reset(db);
    Put("before", "value");
    {
      // This keeps the torn WAL alive past the flush that resumes the DB.
      const std::unique_ptr<Transaction> pending(
          db->BeginTransaction(WriteOptions()));
      ASSERT_OK(pending->SetName("name"));
      ASSERT_OK(pending->Put("prepared", "value"));
      ASSERT_OK(pending->Prepare());
      FailAWrite();
      ASSERT_OK(db_->Resume());
      ASSERT_OK(pending->Commit());
      model_["prepared"] = "value";
    }
    Put("after", "value");
    db_.reset();
    ASSERT_OK(TransactionDB::Open(options_, transactions, path, &db));
    db_.reset(db);
    ExpectModel();
  }
}

TEST_F(ResumeTest, FlushThatWasQueuedDoesNotBlockIt) {
  ASSERT_OK(TryOpen());
  ASSERT_OK(db_->PauseBackgroundWork());
  Put("before", "value");
  FlushOptions no_wait;
  no_wait.wait = false;
  no_wait.allow_write_stall = true;
  ASSERT_OK(db_->Flush(no_wait));
  FailAWrite();
  ASSERT_OK(db_->ContinueBackgroundWork());
  auto resumed = std::async(std::launch::async, [&] { return db_->Resume(); });
  if (resumed.wait_for(std::chrono::seconds(20)) != std::future_status::ready) {
    CancelAllBackgroundWork(db_.get());
  }
  ASSERT_OK(resumed.get());
  Put("after", "value");
  ASSERT_OK(TryOpen());
  ExpectModel();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
