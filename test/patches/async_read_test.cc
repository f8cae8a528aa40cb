// patches/fix-async-reads.patch.

#include <array>

#include "rocksdb/file_system.h"
#include "shale/test/harness.h"

// RocksDB uses io_uring only in a program that defines this.
extern "C" bool RocksDbIOUringEnable() { return true; }

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// A read of four cached bytes, which the kernel completes as it is submitted.
class PendingRead {
 public:
  PendingRead() = default;
  PendingRead(const PendingRead&) = delete;
  PendingRead& operator=(const PendingRead&) = delete;
  ~PendingRead() {
    if (handles[0] != nullptr) {
      free_(handles[0]);
    }
  }

  IOStatus Start(FSRandomAccessFile& file, uint64_t offset) {
    FSReadRequest request;
    request.offset = offset;
    request.len = scratch_.size();
    request.scratch = scratch_.data();
    const auto note = [this](FSReadRequest& done, void*) {
      outcome += done.status.IsAborted() ? "aborted" : done.result.ToString();
    };
    return file.ReadAsync(request, IOOptions(), note, nullptr, handles.data(),
                          &free_, nullptr);
  }

  std::vector<void*> handles{nullptr};
  std::string outcome;

 private:
  std::array<char, 4> scratch_{};
  IOHandleDeleter free_;
};

class AsyncReadTest : public DbTest {
 protected:
  void SetUp() override {
    WriteFile(disk_ / "file", "aaaabbbbcccc");
    ASSERT_OK(files_.NewRandomAccessFile(disk_ / "file", FileOptions(), &file_,
                                         nullptr));
    const IOStatus s = first_.Start(*file_, 0);
    if (s.IsNotSupported()) {
      GTEST_SKIP() << "no io_uring";
    }
    ASSERT_OK(s);
  }

  FileSystem& files_ = *FileSystem::Default();
  std::unique_ptr<FSRandomAccessFile> file_;
  PendingRead first_;
};

TEST_F(AsyncReadTest, AnAbortLeavesOtherReadsTheirResults) {
  PendingRead second;
  PendingRead third;
  ASSERT_OK(second.Start(*file_, 4));
  ASSERT_OK(third.Start(*file_, 8));
  ASSERT_OK(files_.AbortIO(third.handles));
  EXPECT_EQ(third.outcome, "aborted");
  ASSERT_EQ(first_.outcome + second.outcome, "aaaabbbb") << "Poll would hang";
  EXPECT_OK(files_.Poll(first_.handles, 1));

  PendingRead next;
  ASSERT_OK(next.Start(*file_, 4));
  EXPECT_OK(files_.Poll(next.handles, 1));
  EXPECT_EQ(next.outcome, "bbbb");
}

TEST_F(AsyncReadTest, ReadsAreAbortedInAnyOrder) {
  PendingRead second;
  ASSERT_OK(second.Start(*file_, 4));
  std::vector<void*> both = {second.handles[0], first_.handles[0]};
  ASSERT_OK(files_.AbortIO(both));
  EXPECT_EQ(first_.outcome, "aborted");
  EXPECT_EQ(second.outcome, "aborted");
}

TEST_F(AsyncReadTest, AMultiReadLeavesThemAlone) {
  std::array<char, 4> scratch{};
  FSReadRequest request;
  request.offset = 8;
  request.len = scratch.size();
  request.scratch = scratch.data();
  ASSERT_OK(file_->MultiRead(&request, 1, IOOptions(), nullptr));
  EXPECT_EQ(request.result, "cccc");
  EXPECT_OK(files_.Poll(first_.handles, 1));
  EXPECT_EQ(first_.outcome, "aaaa");
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
