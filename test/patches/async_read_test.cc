// patches/fix-async-reads.patch.

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <thread>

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

// Reads of a pipe, which last until the test writes to it.
class InterruptedReadTest : public AsyncReadTest {
 protected:
  void SetUp() override {
    AsyncReadTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) {
      return;
    }
    ASSERT_OK(files_.Poll(first_.handles, 1));
    const std::string path = disk_ / "pipe";
    ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
    writer_ = open(path.c_str(), O_RDWR | O_CLOEXEC);
    ASSERT_OK(files_.NewRandomAccessFile(path, FileOptions(), &pipe_, nullptr));
  }
  ~InterruptedReadTest() override { close(writer_); }

  // Signals the calling thread while it waits, and then gives it "dddd".
  std::thread InterruptAndWrite() const {
    std::signal(SIGURG, [](int) {});
    return std::thread([this, reader = pthread_self()] {
      for (int i = 0; i < 20; i++) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        pthread_kill(reader, SIGURG);
      }
      EXPECT_EQ(write(writer_, "dddd", 4), 4);
    });
  }

  int writer_ = -1;
  std::unique_ptr<FSRandomAccessFile> pipe_;
};

TEST_F(InterruptedReadTest, PollOutlastsSignals) {
  PendingRead read;
  ASSERT_OK(read.Start(*pipe_, 0));
  std::thread other = InterruptAndWrite();
  EXPECT_OK(files_.Poll(read.handles, 1));
  other.join();
  EXPECT_EQ(read.outcome, "dddd");
}

TEST_F(InterruptedReadTest, MultiReadOutlastsSignals) {
  std::array<char, 4> scratch{};
  FSReadRequest request;
  request.len = scratch.size();
  request.scratch = scratch.data();
  std::thread other = InterruptAndWrite();
  EXPECT_OK(pipe_->MultiRead(&request, 1, IOOptions(), nullptr));
  other.join();
  EXPECT_EQ(request.result, "dddd");
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
