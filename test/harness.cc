#include "shale/test/harness.h"

#include <sys/mount.h>
#include <sys/wait.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

#include "shale/db/scale.h"
#include "shale/env.h"

// The tests change the environment only while they run one thread.
// NOLINTBEGIN(concurrency-mt-unsafe)

namespace ROCKSDB_NAMESPACE::shale {

namespace fs = std::filesystem;

testing::AssertionResult IsOk(const char* expression, const Status& s) {
  return s.ok() ? testing::AssertionSuccess()
                : testing::AssertionFailure()
                      << expression << ": " << s.ToString();
}

testing::AssertionResult FailsWith(const Status& s,
                                   std::initializer_list<std::string> words) {
  for (const std::string& word : words) {
    if (s.ok() || s.ToString().find(word) == std::string::npos) {
      return testing::AssertionFailure()
             << "no '" << word << "' in: " << s.ToString();
    }
  }
  return testing::AssertionSuccess();
}

TempDir TempDir::OnDisk() {
  // /tmp is a tmpfs on many systems.
  const char* dir = std::getenv("SHALE_TEST_DISK_DIR");
  return TempDir(dir != nullptr ? dir : "/var/tmp");
}

TempDir TempDir::InMemory() { return TempDir("/dev/shm"); }

TempDir TempDir::OnNvm() {
  const char* dir = std::getenv("SHALE_TEST_NVM_DIR");
  return TempDir(dir != nullptr ? dir : "/dev/shm");
}

TempDir::TempDir(const std::string& parent)
    : path_(parent + "/shale-test-XXXXXX") {
  EXPECT_NE(mkdtemp(path_.data()), nullptr) << parent;
}

TempDir::~TempDir() {
  if (mounted_) {
    umount2(path_.c_str(), MNT_DETACH);
  }
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

bool TempDir::Mount(const std::string& options, unsigned long flags) {
  const bool done =
      mount("tmpfs", path_.c_str(), "tmpfs",
            flags | (mounted_ ? MS_REMOUNT : 0), options.c_str()) == 0;
  mounted_ |= done;
  return done;
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value)
    : name_(name) {
  setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() { unsetenv(name_); }

SmallScale::SmallScale(uint64_t min_cell_bytes, uint64_t job_bytes)
    : min_cell_bytes_(
          Scale::OfProcess().min_cell_bytes.exchange(min_cell_bytes)),
      job_bytes_(Scale::OfProcess().job_bytes.exchange(job_bytes)),
      idle_millis_(Scale::OfProcess().idle_millis.exchange(86'400'000)) {}

SmallScale::~SmallScale() {
  Scale::OfProcess().job_bytes = job_bytes_;
  Scale::OfProcess().min_cell_bytes = min_cell_bytes_;
  Scale::OfProcess().idle_millis = idle_millis_;
}

uint64_t Number(const std::string& text) {
  const size_t unit = std::string(" KMG").find(text.back());
  return std::stoull(text) << (unit == std::string::npos ? 0 : 10 * unit);
}

std::string Key(uint64_t i) {
  const std::string digits = std::to_string(i);
  return "user" + std::string(12 - digits.size(), '0') + digits;
}

std::string Value(uint64_t i, size_t size, uint64_t version) {
  std::string value;
  for (uint64_t word = i * 1'000'003 + version; value.size() < size;) {
    word = word * 6364136223846793005 + 1442695040888963407;
    value.append(reinterpret_cast<const char*>(&word), sizeof(word));
  }
  value.resize(size);
  return value;
}

const Comparator* OpaqueComparator() {
  class Opaque : public Comparator {
    const char* Name() const override { return "test.Opaque"; }
    int Compare(const Slice& a, const Slice& b) const override {
      return a.compare(b);
    }
    void FindShortestSeparator(std::string*, const Slice&) const override {}
    void FindShortSuccessor(std::string*) const override {}
  };
  static const Opaque kOpaque;
  return &kOpaque;
}

uint64_t Stat(DB* db, const std::string& name) {
  std::map<std::string, std::string> stats;
  EXPECT_TRUE(db->GetMapProperty("shale.stats", &stats));
  EXPECT_EQ(stats.count(name), 1U) << name;
  return stats.count(name) == 0 ? 0 : std::stoull(stats[name]);
}

std::map<std::string, uint64_t> FilesBelow(const std::string& dir,
                                           const std::string& suffix) {
  std::map<std::string, uint64_t> files;
  std::error_code error;
  for (const auto& entry : fs::recursive_directory_iterator(dir, error)) {
    const uint64_t size = entry.file_size(error);
    if (!error && !entry.is_symlink(error) &&
        Slice(entry.path().native()).ends_with(suffix)) {
      files[entry.path()] = size;
    }
  }
  return files;
}

uint64_t BytesBelow(const std::string& dir, const std::string& suffix) {
  uint64_t bytes = 0;
  for (const auto& [name, size] : FilesBelow(dir, suffix)) {
    bytes += size;
  }
  return bytes;
}

std::string ReadFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void WriteFile(const std::string& path, const std::string& text) {
  std::ofstream(path) << text;
}

int RunCommand(const std::string& command, std::string* output) {
  FILE* pipe = popen((command + " 2>&1").c_str(), "r");
  std::string text;
  for (int c = 0; (c = fgetc(pipe)) != EOF;) {
    text += static_cast<char>(c);
  }
  if (output != nullptr) {
    *output = text;
  }
  const int status = pclose(pipe);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

bool Eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 6000; ++i) {
    if (condition()) {
      return true;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

DbTest::DbTest() {
  unsetenv("SHALE_OPTIONS");
  options_.create_if_missing = true;
  options_.compression = kNoCompression;
  options_.write_buffer_size = 256 * kKiB;
  options_.target_file_size_base = 256 * kKiB;
  options_.max_bytes_for_level_base = kMiB;
  options_.max_background_jobs = 6;
}

std::string DbTest::OnNvm(const std::string& more) const {
  return "l0_size=4M;nvm_allow_volatile=true;nvm_dir=" + nvm_.path() + ";" +
         more;
}

Status DbTest::TryOpen(const std::string& settings) {
  Close();
  env_ = NewEnv(settings, base_env_);
  Options options = options_;
  options.env = env_.get();
  DB* db = nullptr;
  Status s = DB::Open(options, path_, &db);
  db_.reset(db);
  return s;
}

Status DbTest::TryOpen() {
  Close();
  Options options = options_;
  options.env = base_env_;
  DB* db = nullptr;
  Status s = DB::Open(options, path_, &db);
  db_.reset(db);
  return s;
}

void DbTest::Close() {
  if (db_ != nullptr) {
    EXPECT_OK(db_->Close());
  }
  db_.reset();
}

void DbTest::Put(const std::string& key, const std::string& value) {
  ASSERT_OK(db_->Put(WriteOptions(), key, value));
  model_[key] = value;
}

void DbTest::Flush() { ASSERT_OK(db_->Flush(FlushOptions())); }

void DbTest::Settle() {
  WaitForCompactOptions wait;
  wait.wait_for_purge = true;
  ASSERT_OK(db_->WaitForCompact(wait));
}

void DbTest::Fill(size_t count, size_t value_size,
                  const std::function<uint64_t()>& next) {
  for (size_t i = 0; i < count && !HasFatalFailure(); ++i) {
    const uint64_t key = next();
    Put(Key(key), Value(key, value_size, ++writes_));
  }
}

void DbTest::FillRandom(size_t count, size_t value_size, uint64_t keys) {
  std::mt19937_64 random(writes_);
  Fill(count, value_size, [&] { return random() % keys; });
}

void DbTest::ExpectModel(DB* db) {
  const std::unique_ptr<Iterator> it(db->NewIterator(ReadOptions()));
  it->SeekToFirst();
  for (const auto& [key, value] : model_) {
    PinnableSlice found;
    ASSERT_OK(db->Get(ReadOptions(), db->DefaultColumnFamily(), key, &found));
    ASSERT_TRUE(found == value) << key;
    ASSERT_TRUE(it->Valid() && it->key() == key && it->value() == value) << key;
    it->Next();
  }
  ASSERT_FALSE(it->Valid());
  it->SeekToLast();
  for (auto entry = model_.rbegin(); entry != model_.rend(); ++entry) {
    ASSERT_TRUE(it->Valid() && it->key() == entry->first) << entry->first;
    it->Prev();
  }
  ASSERT_FALSE(it->Valid());
  ASSERT_OK(it->status());
}

void DbTest::ExpectModelAt(const std::string& path) {
  DB* db = nullptr;
  ASSERT_OK(DB::Open(options_, path, &db));
  const std::unique_ptr<DB> owner(db);
  ExpectModel(db);
}

}  // namespace ROCKSDB_NAMESPACE::shale

// NOLINTEND(concurrency-mt-unsafe)
