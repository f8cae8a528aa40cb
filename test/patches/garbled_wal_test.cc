// patches/fix-garbled-wal.patch.

#include <fstream>

#include "db/log_format.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class GarbledWalTest : public DbTest {
 protected:
  // Leaves a closed DB whose WAL ends in a damaged header of `type`.
  void Garble(int type) {
    path_ = disk_ / std::to_string(type);
    model_.clear();
    ASSERT_OK(TryOpen());
    Put("before", "the damage");
    Close();
    const auto wals = FilesBelow(path_, ".log");
    ASSERT_EQ(wals.size(), 1U);
    std::string tail(100, 'x');
    tail.replace(4, 3, {20, 0, static_cast<char>(type)});
    std::ofstream(wals.begin()->first, std::ios::app | std::ios::binary)
        << tail;
  }
};

TEST_F(GarbledWalTest, EachTypeOfHeaderIsDamageAndNoHang) {
  for (int type = 1; type <= log::kMaxRecordType + 1; ++type) {
    SCOPED_TRACE(type);
    ASSERT_NO_FATAL_FAILURE(Garble(type));

    DB* raw = nullptr;
    const Status followed =
        DB::OpenAsSecondary(options_, path_, disk_ / "secondary", &raw);
    const std::unique_ptr<DB> secondary(raw);
    EXPECT_TRUE(followed.ok() || followed.IsCorruption());

    options_.wal_recovery_mode = WALRecoveryMode::kAbsoluteConsistency;
    EXPECT_TRUE(TryOpen().IsCorruption());
    options_.wal_recovery_mode = WALRecoveryMode::kPointInTimeRecovery;
    ASSERT_OK(TryOpen());
    ExpectModel();
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
