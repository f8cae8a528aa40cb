// A DB with a mapped WAL, and what a kill leaves of it.

#pragma once

#include <fcntl.h>

#include <filesystem>

#include "shale/test/harness.h"
#include "shale/wal/end.h"

namespace ROCKSDB_NAMESPACE::shale {

class WalTest : public DbTest {
 protected:
  // The next writes go to a WAL that has held records of the same size, for
  // keys that were deleted since.
  void OpenOnRecycledWal() {
    Open(OnNvm());
    for (int round = 0; round < 3; ++round) {
      for (uint64_t i = 0; i < 150; ++i) {
        ASSERT_OK(db_->Put(WriteOptions(), Key(i), Value(i, 1000)));
      }
      ASSERT_OK(db_->DeleteRange(WriteOptions(), db_->DefaultColumnFamily(),
                                 Key(0), Key(150)));
      Flush();
      Settle();
    }
    ASSERT_EQ(Stat("recycled_wals"), 2U);
  }

  void PutSome(size_t count) {
    Fill(count, 1000, [&] { return 1000 + writes_; });
  }

  std::string NewestWal() const {
    std::string newest;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      if (entry.path().extension() == ".log") {
        newest = std::max(newest, entry.path().native());
      }
    }
    return newest;
  }

  uint64_t LogLength() const {
    uint64_t size = 0;
    EXPECT_OK(Env::Default()->GetFileSize(NewestWal(), &size));
    return size;
  }

  // Leaves the files as a kill would, if no background work is under way.
  void Kill(const std::function<void()>& close = nullptr) {
    const std::string saved = disk_ / "saved";
    std::filesystem::create_directory(saved);
    Run("cp -a " + path_ + " " + saved + "/db");
    Run("cp -a " + nvm_.path() + " " + saved + "/nvm");
    close ? close() : Close();
    Run("rm -r " + path_ + "/* " + nvm_.path() + "/*");
    Run("cp -a " + saved + "/db/* " + path_);
    Run("cp -a " + saved + "/nvm/* " + nvm_.path());
    std::filesystem::remove_all(saved);
  }

  // What the links lead to, as plain files: only stock's code reads those.
  std::string AsStockSeesIt() const {
    std::string copy = disk_ / "stock";
    std::filesystem::remove_all(copy);
    Run("cp -rL " + path_ + " " + copy);
    std::filesystem::remove(copy + "/SHALE");
    return copy;
  }

  static void Run(const std::string& command) {
    std::string output;
    EXPECT_EQ(RunCommand(command, &output), 0) << output;
  }

  static void Overwrite(const std::string& path, uint64_t offset,
                        const std::string& bytes) {
    Descriptor fd;
    ASSERT_OK(OpenFile(path, O_WRONLY, &fd));
    ASSERT_OK(WriteAt(fd, path, offset, bytes));
  }

  std::string EndPage() const {
    return WalEndPath(std::filesystem::read_symlink(NewestWal()));
  }
};

}  // namespace ROCKSDB_NAMESPACE::shale
