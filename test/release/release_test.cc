// What the release stored opens whole.

#include <filesystem>

#include "shale/test/release/fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class EachReleasedDb : public ReleasedDbTest,
                       public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { Unpack(GetParam()); }

  void ExpectCellsAsReleased() {
    std::vector<LiveFileMetaData> files;
    db_->GetLiveFilesMetaData(&files);
    size_t cells = 0;
    for (const LiveFileMetaData& file : files) {
      cells += file.level == 0 ? 1 : 0;
      EXPECT_EQ(fs::is_symlink(path_ + file.name),
                file.level == 0 ? GetParam() != "cells_on_disk"
                                : GetParam() == "remote")
          << file.name;
    }
    EXPECT_GT(cells, 40U);
    EXPECT_GT(files.size(), cells);
    EXPECT_GT(Stat(db_.get(), "hinted_searches"), 0U);
    EXPECT_GT(Stat(db_.get(), "filtered_searches"), 0U);
  }
};

INSTANTIATE_TEST_SUITE_P(Fixtures, EachReleasedDb,
                         testing::Values("cells_on_disk", "cells_on_nvm",
                                         "killed", "remote"),
                         [](const auto& test) { return test.param; });

TEST_P(EachReleasedDb, OpensReadOnly) {
  ASSERT_OK(Open(/*read_only=*/true));
  ExpectModels();
  ExpectCellsAsReleased();
  EXPECT_OK(db_->VerifyChecksum());
}

TEST_P(EachReleasedDb, OpensWholeTakesWritesAndCompacts) {
  for (ColumnFamilyDescriptor& family : descriptors_) {
    family.options.disable_auto_compactions = true;
  }
  ASSERT_OK(Open());
  ExpectModels();
  ExpectCellsAsReleased();

  // Today's cells lie over the released ones, and their hints point into them.
  for (ColumnFamilyHandle* family : families_) {
    for (int prefix = 1000; prefix < 1080; prefix += 3) {
      const std::string key = std::to_string(prefix) + "-5";
      ASSERT_OK(db_->Put(WriteOptions(), family, key, "today"));
      models_[family->GetName()][key] = "today";
    }
  }
  ASSERT_OK(db_->Flush(FlushOptions(), families_));
  ExpectModels();

  ASSERT_OK(db_->EnableAutoCompaction(families_));
  for (ColumnFamilyHandle* family : families_) {
    ASSERT_OK(db_->CompactRange({}, family, nullptr, nullptr));
  }
  EXPECT_EQ(Stat(db_.get(), "cells"), 0U);
  ASSERT_OK(Open());
  ExpectModels();
}

TEST_F(ReleasedDbTest, AutoReadsItsCellsUnmappedAndDrainsThem) {
  Unpack("cells_on_disk");
  const ScopedVariable settings("SHALE_OPTIONS", "auto");
  ASSERT_OK(Open(/*read_only=*/true));
  ExpectModels();
  EXPECT_GT(Stat(db_.get(), "cells"), 40U);
  EXPECT_EQ(Stat(db_.get(), "mapped_cells"), 0U);
  ASSERT_OK(Open());
  EXPECT_TRUE(Eventually([&] {
    ExpectModels();
    return Stat(db_.get(), "column_compactions") > 0;
  }));
  ExpectModels();
}

TEST_P(EachReleasedDb, IsDestroyedWithItsTiers) {
  ASSERT_OK(DestroyDB(path_, Options(options_, {}), descriptors_));
  EXPECT_FALSE(fs::exists(path_));
  EXPECT_TRUE(FilesBelow(root_ / "nvm").empty());
  EXPECT_TRUE(FilesBelow(root_ / "server", "META").empty());
}

TEST_F(ReleasedDbTest, KilledOneHasAMappedWalWithRecords) {
  Unpack("killed");
  const auto wals = FilesBelow(path_, ".log");
  EXPECT_TRUE(wals.empty()) << "it is a link";
  size_t mapped = 0;
  for (const auto& entry : fs::directory_iterator(path_)) {
    uint64_t length = 0;
    if (entry.path().extension() == ".log") {
      ASSERT_OK(Env::Default()->GetFileSize(entry.path(), &length));
      mapped += length > 10'000 && length < entry.file_size() ? 1 : 0;
    }
  }
  EXPECT_EQ(mapped, 1U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
