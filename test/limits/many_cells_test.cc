// A DB with more cells than the process may map, as tiny flushes left one in
// the released Shale. SHALE_TEST_CELLS=70000 gives it that many, under the
// system's own limit on mappings.

#include <filesystem>

#include "db/log_writer.h"
#include "db/version_edit.h"
#include "file/filename.h"
#include "shale/db/epochs.h"
#include "shale/test/harness.h"
#include "shale/test/limits/process.h"
#include "shale/test/table/cell_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class ManyCellsTest : public DbTest {
 protected:
  static constexpr uint64_t kColumns = 64;
  static constexpr uint64_t kKeysPerColumn = 16;
  static constexpr rlim_t kDescriptors = 1024;

  void SetUp() override {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it.
    if (const char* count = std::getenv("SHALE_TEST_CELLS")) {
      cells_ = std::stoull(count);
    } else {
      OverrideAddressSpaceLimit(AddressSpace{cells_ / 4, UINT64_MAX});
    }
    path_ = memory_ / "db";
    options_ = Options();
    options_.create_if_missing = true;
    Open("nvm_allow_volatile=true;nvm_dir=" + nvm_.path());
    Close();
    WriteCells();
  }

  void TearDown() override {
    Close();
    OverrideAddressSpaceLimit(std::nullopt);
  }

  // Each row has one key in each column.
  void WriteCells() {
    const std::filesystem::path space =
        std::filesystem::directory_iterator(nvm_.path())->path();
    CellFixture fixture(options_.comparator);
    VersionEdit edit;
    uint64_t number = 100;
    uint64_t epoch = 0;
    for (uint64_t i = 0; i < cells_; ++i, ++number) {
      const uint64_t column = i % kColumns;
      epoch = column == 0 ? NextRowEpoch(epoch + 1) : epoch + 1;
      const std::string key =
          Key(column * kKeysPerColumn + i / kColumns % kKeysPerColumn);
      const SequenceNumber sequence = i + 1;
      const InternalKey internal(key, sequence, kTypeValue);
      model_[key] = Value(i, 100);
      const std::string cell =
          fixture.Build({{internal.Encode().ToString(), model_[key]}}, nullptr);
      const std::string target = space / ("0-" + std::to_string(i) + ".sst");
      WriteFile(target, cell);
      std::filesystem::create_symlink(target, MakeTableFileName(path_, number));
      FileMetaData file;
      file.fd = FileDescriptor(number, 0, cell.size(), sequence, sequence);
      file.smallest = file.largest = internal;
      file.epoch_number = epoch;
      edit.AddFile(0, file);
    }
    edit.SetComparatorName(options_.comparator->Name());
    edit.SetPersistUserDefinedTimestamps(true);
    edit.SetLogNumber(0);
    edit.SetLastSequence(cells_);
    edit.SetNextFile(number + 1);
    WriteManifest(edit, number);
  }

  void WriteManifest(const VersionEdit& edit, uint64_t number) const {
    const std::string path = DescriptorFileName(path_, number);
    std::unique_ptr<WritableFileWriter> file;
    ASSERT_OK(WritableFileWriter::Create(FileSystem::Default(), path,
                                         FileOptions(), &file, nullptr));
    log::Writer manifest(std::move(file), 0, /*recycle_log_files=*/false);
    std::string record;
    ASSERT_TRUE(edit.EncodeTo(&record, /*ts_sz=*/0));
    ASSERT_OK(manifest.AddRecord(WriteOptions(), record));
    ASSERT_OK(manifest.Close(WriteOptions()));
    WriteFile(CurrentFileName(path_), path.substr(path_.size() + 1) + "\n");
  }

  void ExpectWithinLimits(uint64_t parts = 8) const {
    EXPECT_LE(MappingsOf(nvm_.path()).mappings, AddressSpaceLimit().mappings);
    // The rest are the namespace's lock and the WAL.
    EXPECT_LE(DescriptorsOf(nvm_.path()), kDescriptors / parts + 2);
  }

  // A disk takes minutes to delete that many links.
  const TempDir memory_ = TempDir::InMemory();
  uint64_t cells_ = 2000;
  const ScopedRlimit descriptors_{RLIMIT_NOFILE, kDescriptors};
};

TEST_F(ManyCellsTest, AreReadWithFewMappingsAndDescriptors) {
  options_.disable_auto_compactions = true;
  for (const int max_open_files : {-1, 500}) {
    options_.max_open_files = max_open_files;
    ASSERT_OK(TryOpen());
    EXPECT_EQ(Stat("cells"), cells_);
    ExpectModel();
    ExpectWithinLimits();
    EXPECT_GT(MappingsOf(nvm_.path()).mappings,
              AddressSpaceLimit().mappings - 3);
    EXPECT_GE(DescriptorsOf(nvm_.path()), kDescriptors / 9);
    Close();
  }

  DB* reader = nullptr;
  options_.max_open_files = -1;
  ASSERT_OK(DB::OpenForReadOnly(options_, path_, &reader));
  db_.reset(reader);
  ExpectModel();
  ExpectWithinLimits(/*parts=*/2);
}

TEST_F(ManyCellsTest, DrainUnaidedWhileTheDbTakesWrites) {
  ASSERT_OK(TryOpen());
  EXPECT_LE(Stat("columns"), 2 * kColumns);
  ExpectModel();
  FillRandom(500, 100, 2 * kColumns * kKeysPerColumn);
  Flush();
  Settle();
  EXPECT_LE(Stat("cells"), 2 * kColumns);
  EXPECT_LE(Stat("column_compactions"), 2 * kColumns);
  EXPECT_LE(FilesBelow(nvm_.path(), ".sst").size(), 2 * kColumns);
  ExpectWithinLimits();
  ASSERT_OK(TryOpen());
  ExpectModel();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
