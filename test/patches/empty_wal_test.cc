// patches/fix-empty-wal.patch. Flink uploads every file of a checkpoint, and
// fails at an empty one.

#include <filesystem>

#include "rocksdb/utilities/checkpoint.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class EmptyWalTest : public DbTest,
                     public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    options_.track_and_verify_wals_in_manifest = true;
    const std::string mode = GetParam();
    ASSERT_OK(mode == "off" ? TryOpen()
                            : TryOpen(mode == "nvm" ? OnNvm() : mode));
  }

  // Checks a checkpoint and the list of live files, and counts their WALs.
  size_t WalsOfACheckpoint(uint64_t wal_size_for_flush) {
    const std::string dir = disk_ / std::to_string(++checkpoints_);
    Checkpoint* raw = nullptr;
    EXPECT_OK(Checkpoint::Create(db_.get(), &raw));
    EXPECT_OK(std::unique_ptr<Checkpoint>(raw)->CreateCheckpoint(
        dir, wal_size_for_flush));
    std::vector<LiveFileStorageInfo> files;
    LiveFilesStorageInfoOptions options;
    options.wal_size_for_flush = wal_size_for_flush;
    EXPECT_OK(db_->GetLiveFilesStorageInfo(options, &files));
    for (const LiveFileStorageInfo& file : files) {
      EXPECT_GT(file.size, 0U) << file.relative_filename;
    }
    for (const auto& file : std::filesystem::directory_iterator(dir)) {
      EXPECT_GT(file.file_size(), 0U) << file.path();
    }
    const size_t wals = FilesBelow(dir, ".log").size();
    ExpectModelAt(dir);
    return wals;
  }

  int checkpoints_ = 0;
};

TEST_P(EmptyWalTest, CheckpointHasOnlyTheWalsThatHoldSomething) {
  EXPECT_EQ(WalsOfACheckpoint(0), 0U);

  WriteOptions unlogged;
  unlogged.disableWAL = true;
  ASSERT_OK(db_->Put(unlogged, "unlogged", model_["unlogged"] = "value"));
  ASSERT_OK(db_->SyncWAL());
  EXPECT_EQ(WalsOfACheckpoint(0), 0U);

  Put("logged", "value");
  EXPECT_EQ(WalsOfACheckpoint(kMiB), 1U);
  EXPECT_EQ(WalsOfACheckpoint(0), 0U);
}

INSTANTIATE_TEST_SUITE_P(Modes, EmptyWalTest,
                         testing::Values("off", "auto", "nvm"),
                         [](const auto& mode) { return mode.param; });

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
