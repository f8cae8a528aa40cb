#include "shale/test/release/fixture.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "rocksdb/convenience.h"
#include "rocksdb/utilities/options_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

constexpr char kWrittenIn[] = "/dev/shm/shale-fixture";

std::string Replaced(std::string text, const std::string& from,
                     const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos;
       at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// As the release recorded it, whatever today's code does.
std::string ReleasedIdentityOf(const std::string& dir) {
  struct statx info {};
  EXPECT_EQ(statx(AT_FDCWD, dir.c_str(), 0, STATX_INO | STATX_BTIME, &info), 0);
  const std::string birth = "@" + std::to_string(info.stx_btime.tv_sec) + "." +
                            std::to_string(info.stx_btime.tv_nsec);
  return std::to_string(info.stx_ino) +
         ((info.stx_mask & STATX_BTIME) != 0 ? birth : "");
}

}  // namespace

void ReleasedDbTest::Unpack(const std::string& name) {
  unsetenv("SHALE_OPTIONS");  // NOLINT(concurrency-mt-unsafe)
  std::string output;
  ASSERT_EQ(RunCommand("tar -xz --no-same-owner -f '" SHALE_FIXTURES "/" +
                           name + ".tar.gz' -C " + root_.path(),
                       &output),
            0)
      << output;
  Relocate();

  std::ifstream expected(root_ / "expected");
  for (std::string family, key, value; expected >> family >> key >> value;) {
    models_[family][key] = value;
  }
  ASSERT_EQ(models_.size(), 2U);
  ASSERT_OK(
      LoadLatestOptions(ConfigOptions(), path_, &options_, &descriptors_));
  ASSERT_NE(descriptors_.front().options.prefix_extractor, nullptr);
  if (fs::exists(root_ / "server")) {
    server_.options().dir = root_ / "server";
    server_.options().listen = {"shm://" + root_ / "socket"};
    ASSERT_OK(server_.Start());
  }
}

// Without its identity the DB would be a copy, and leave its tiers at once.
void ReleasedDbTest::Relocate() {
  const std::string shale = ReadFile(path_ + "/SHALE");
  const size_t at = shale.find("identity=");
  const std::string identity = shale.substr(at, shale.find('\n', at) - at);
  const std::vector<fs::path> paths(
      fs::recursive_directory_iterator(root_.path()), {});
  for (const fs::path& path : paths) {
    if (fs::is_symlink(path)) {
      const std::string target = fs::read_symlink(path);
      fs::remove(path);
      fs::create_symlink(Replaced(target, kWrittenIn, root_.path()), path);
    } else if (path.filename() == "SHALE" || path.filename() == "OWNER") {
      WriteFile(path,
                Replaced(Replaced(ReadFile(path), kWrittenIn, root_.path()),
                         identity, "identity=" + ReleasedIdentityOf(path_)));
    }
  }
}

Status ReleasedDbTest::Open(bool read_only) {
  Close();
  DB* db = nullptr;
  Status s =
      read_only
          ? DB::OpenForReadOnly(options_, path_, descriptors_, &families_, &db)
          : DB::Open(options_, path_, descriptors_, &families_, &db);
  db_.reset(db);
  return s;
}

void ReleasedDbTest::Close() {
  for (ColumnFamilyHandle* family : std::exchange(families_, {})) {
    EXPECT_OK(db_->DestroyColumnFamilyHandle(family));
  }
  db_.reset();
}

void ReleasedDbTest::ExpectModels() {
  ReadOptions whole;
  whole.total_order_seek = true;
  for (ColumnFamilyHandle* family : families_) {
    const Model& model = models_[family->GetName()];
    Model scanned;
    const std::unique_ptr<Iterator> it(db_->NewIterator(whole, family));
    for (it->SeekToFirst(); it->Valid(); it->Next()) {
      scanned[it->key().ToString()] = it->value().ToString();
    }
    EXPECT_OK(it->status());
    EXPECT_TRUE(scanned == model) << family->GetName();
    for (const auto& [key, value] : model) {
      std::string found;
      ASSERT_OK(db_->Get(ReadOptions(), family, key, &found)) << key;
      ASSERT_EQ(found, value) << key;
    }
  }
  ExpectPrefixes(families_.front());
}

// Also looks up the keys that were deleted, or never written.
void ReleasedDbTest::ExpectPrefixes(ColumnFamilyHandle* family) {
  const Model& model = models_[family->GetName()];
  ReadOptions within;
  within.prefix_same_as_start = true;
  const std::unique_ptr<Iterator> it(db_->NewIterator(within, family));
  for (int number = 1000; number < 1080; ++number) {
    const std::string prefix = std::to_string(number);
    it->Seek(prefix);
    for (int i = 0; i < 10; ++i) {
      const std::string key = prefix + "-" + std::to_string(i);
      std::string found;
      if (model.count(key) == 0) {
        ASSERT_TRUE(db_->Get({}, family, key, &found).IsNotFound()) << key;
      } else {
        ASSERT_TRUE(it->Valid() && it->key() == key) << key;
        it->Next();
      }
    }
    ASSERT_FALSE(it->Valid()) << prefix;
    ASSERT_OK(it->status());
  }
}

std::string ReleasedDbTest::OnlyFile(const std::string& suffix) const {
  const auto files = FilesBelow(root_.path(), suffix);
  EXPECT_EQ(files.size(), 1U) << suffix;
  return files.empty() ? "" : files.begin()->first;
}

}  // namespace ROCKSDB_NAMESPACE::shale
