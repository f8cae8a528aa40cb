// patches/fix-parted-key.patch.

#include "rocksdb/perf_context.h"
#include "shale/test/harness.h"
#include "util/coding.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

std::string TimeOf(uint64_t time) {
  std::string bytes;
  PutFixed64(&bytes, time);
  return bytes;
}

using PartedKeyTest = DbTest;

TEST_F(PartedKeyTest, OlderRangeTombstoneDoesNotHideAVersionInTheNextFile) {
  options_.comparator = BytewiseComparatorWithU64Ts();
  options_.target_file_size_base = 16 * kKiB;
  ASSERT_OK(TryOpen());
  ColumnFamilyHandle* family = db_->DefaultColumnFamily();
  ASSERT_OK(db_->Put({}, "gone", TimeOf(1), "value"));
  ASSERT_OK(db_->DeleteRange({}, family, "a", "z", TimeOf(2)));
  ASSERT_OK(db_->Put({}, "key", TimeOf(3), "seen"));
  ManagedSnapshot snapshot(&*db_);
  for (uint64_t time = 4; time < 12; ++time) {
    ASSERT_OK(db_->Put({}, "key", TimeOf(time), Value(time, 20 * kKiB)));
  }
  CompactRangeOptions rewrite;
  rewrite.bottommost_level_compaction = BottommostLevelCompaction::kForce;
  ASSERT_OK(db_->CompactRange(rewrite, nullptr, nullptr));
  ASSERT_GT(FilesBelow(path_, ".sst").size(), 2U);

  const std::string latest = TimeOf(UINT64_MAX);
  const Slice time = latest;
  ReadOptions read;
  read.timestamp = &time;
  read.snapshot = snapshot.snapshot();
  std::string value;
  EXPECT_OK(db_->Get(read, "key", &value));
  EXPECT_EQ(value, "seen");
  std::string when;
  EXPECT_TRUE(db_->Get(read, "gone", &value, &when).IsNotFound());
  EXPECT_EQ(when, TimeOf(2));
  std::vector<std::string> values;
  const std::vector<Status> found =
      db_->MultiGet(read, {"gone", "key"}, &values);
  EXPECT_TRUE(found[0].IsNotFound());
  EXPECT_OK(found[1]);
  EXPECT_EQ(values[1], "seen");

  // Any other covered key is still settled without a look at the files.
  ASSERT_OK(db_->DeleteRange({}, family, "a", "z", TimeOf(12)));
  read.snapshot = nullptr;
  get_perf_context()->Reset();
  EXPECT_TRUE(db_->Get(read, "gone", &value).IsNotFound());
  EXPECT_EQ(get_perf_context()->block_read_count +
                get_perf_context()->block_cache_hit_count,
            0U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
