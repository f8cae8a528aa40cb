// What the tests of a whole DB share.

#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "rocksdb/db.h"

#define ASSERT_OK(s) ASSERT_PRED_FORMAT1(::ROCKSDB_NAMESPACE::shale::IsOk, s)
#define EXPECT_OK(s) EXPECT_PRED_FORMAT1(::ROCKSDB_NAMESPACE::shale::IsOk, s)

namespace ROCKSDB_NAMESPACE::shale {

constexpr uint64_t kKiB = 1 << 10;
constexpr uint64_t kMiB = 1 << 20;

testing::AssertionResult IsOk(const char* expression, const Status& s);

// Whether `s` failed with all of `words` in its message.
testing::AssertionResult FailsWith(const Status& s,
                                   std::initializer_list<std::string> words);

// A new directory that goes with this object.
class TempDir {
 public:
  // On the disk; on tmpfs; on what stands in for persistent memory, which is
  // SHALE_TEST_NVM_DIR or else tmpfs.
  static TempDir OnDisk();
  static TempDir InMemory();
  static TempDir OnNvm();

  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  // Mounts a tmpfs here, or changes its options. False without the privilege.
  bool Mount(const std::string& options, unsigned long flags = 0);

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const {
    return path_ + "/" + name;
  }

 private:
  explicit TempDir(const std::string& parent);

  std::string path_;
  bool mounted_ = false;
};

// Sets a variable until this object goes.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* const name_;
};

// Shrinks the smallest cell to suit small memtables, until this object goes.
// Meanwhile no DB turns idle, however slow the machine.
class SmallScale {
 public:
  // `job_bytes` bounds the jobs under stacks, unless it is 0.
  explicit SmallScale(uint64_t min_cell_bytes, uint64_t job_bytes = 0);
  SmallScale(const SmallScale&) = delete;
  SmallScale& operator=(const SmallScale&) = delete;
  ~SmallScale();

 private:
  const uint64_t min_cell_bytes_;
  const uint64_t job_bytes_;
  const uint64_t idle_millis_;
};

// "12", "64K", "3M" or "1G".
uint64_t Number(const std::string& text);

std::string Key(uint64_t i);

// Does not compress, and tells `i` and `version` apart.
std::string Value(uint64_t i, size_t size, uint64_t version = 0);

// Bytewise, under a name that tells Shale nothing.
const Comparator* OpaqueComparator();

uint64_t Stat(DB* db, const std::string& name);

// The regular files below `dir` whose names end in `suffix`, with their sizes.
std::map<std::string, uint64_t> FilesBelow(const std::string& dir,
                                           const std::string& suffix = "");
uint64_t BytesBelow(const std::string& dir, const std::string& suffix = "");

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, const std::string& text);

// Returns the exit status, and what it printed in `*output`.
int RunCommand(const std::string& command, std::string* output = nullptr);

// Polls for up to a minute.
bool Eventually(const std::function<bool()>& condition);

// A DB with small memtables, and a model of what it should hold.
class DbTest : public testing::Test {
 protected:
  DbTest();

  // Settings that keep L0 in `nvm_`, with `more` after them.
  std::string OnNvm(const std::string& more = "") const;

  // With settings through an Env, or with none.
  Status TryOpen(const std::string& settings);
  Status TryOpen();
  void Open(const std::string& settings) { ASSERT_OK(TryOpen(settings)); }
  void Close();

  void Put(const std::string& key, const std::string& value);
  void Flush();
  void Settle();

  // `count` puts, of the keys that `next` gives or of random ones.
  void Fill(size_t count, size_t value_size,
            const std::function<uint64_t()>& next);
  void FillRandom(size_t count, size_t value_size, uint64_t keys = 1'000'000);

  // By Get, and by scans both ways.
  void ExpectModel(DB* db);
  void ExpectModel() { ExpectModel(db_.get()); }

  // Opens `path` with no settings, checks it against the model and closes it.
  void ExpectModelAt(const std::string& path);

  uint64_t Stat(const std::string& name) {
    return shale::Stat(db_.get(), name);
  }

  const SmallScale scale_{12 * kKiB};
  const TempDir disk_ = TempDir::OnDisk();
  TempDir nvm_ = TempDir::OnNvm();
  std::string path_ = disk_ / "db";
  Options options_;
  Env* base_env_ = Env::Default();
  std::unique_ptr<Env> env_;
  std::unique_ptr<DB> db_;
  std::map<std::string, std::string> model_;
  uint64_t writes_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
