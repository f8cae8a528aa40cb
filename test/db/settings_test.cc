// Settings, their sources, the SHALE file and shale.stats.

#include "shale/db/settings.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "rocksdb/convenience.h"
#include "shale/base/size.h"
#include "shale/env.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

TEST(SettingsTest, SizesAsPeopleWriteThem) {
  for (const char* text : {"8g", "8G", "8GB", "8GiB", "8gib", " 8 G ", "8192M",
                           "8589934592", "8589934592B", "0.0078125T"}) {
    EXPECT_EQ(ParseSize(text), uint64_t{8} << 30) << text;
  }
  for (const char* text : {"", "G", "-8G", "8X", "8GG", "8G B", "8,5G", "1.5",
                           "0x10", "1e9", "8 8", "99999999999T", "nan"}) {
    EXPECT_EQ(ParseSize(text), std::nullopt) << text;
  }
}

TEST(SettingsTest, SpacesAndEmptyItemsAreUnderstood) {
  ParsedSettings settings;
  ASSERT_OK(ParsedSettings::Parse(
      " l0_size = 8GiB ;; nvm_dir=/a b/c/ ;\tnvm_wal=FALSE;\r\n", &settings));
  EXPECT_EQ(settings.ToString(), "l0_size=8G;nvm_dir=/a b/c;nvm_wal=false");
}

TEST(SettingsTest, AutoIsAWordOrASize) {
  ParsedSettings settings;
  for (const char* text :
       {"auto", " Auto ;\r\n", "'auto'", "\xEF\xBB\xBF\"AUTO\"",
        "l0_size = auto", "l0_size=1G;auto"}) {
    EXPECT_OK(ParsedSettings::Parse(text, &settings));
    EXPECT_EQ(settings.ToString(), "l0_size=auto") << text;
  }
  ASSERT_OK(ParsedSettings::Parse("max_runs=3;auto;nvm_dir=/a", &settings));
  EXPECT_EQ(settings.ToString(), "l0_size=auto;max_runs=3;nvm_dir=/a");
  for (const char* text : {"auto=true", "auto,max_runs=3", "auto max_runs=3"}) {
    EXPECT_TRUE(FailsWith(ParsedSettings::Parse(text, &settings),
                          {text, "auto stands alone"}));
  }
  EXPECT_TRUE(FailsWith(ParsedSettings::Parse("l0_size=atuo", &settings),
                        {"not a size", "or auto"}));
  EXPECT_EQ(Settings().SetAutoL0Size().ToString(), "l0_size=auto");
}

TEST(SettingsTest, QuotesTildesAndAByteOrderMarkAreUnderstood) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs.
  const char* old = std::getenv("HOME");
  const std::string home = old == nullptr ? "" : old;
  setenv("HOME", "/no/home", 1);  // NOLINT(concurrency-mt-unsafe)
  for (const char* text :
       {"l0_size=8G;nvm_dir=~/a b;only_under=~",
        "\xEF\xBB\xBFl0_size=8G;nvm_dir=/no/home/a b;only_under=~/\r\n",
        "l0_size='8G';nvm_dir=\"~/a b\";only_under = '/no/home' ",
        "\"l0_size=8G;nvm_dir='~/a b';only_under=/no/home\"\n"}) {
    ParsedSettings settings;
    EXPECT_OK(ParsedSettings::Parse(text, &settings));
    EXPECT_EQ(settings.ToString(), "l0_size=8G;nvm_dir=/no/home/a b") << text;
    EXPECT_EQ(settings.only_under, "/no/home") << text;
  }
  setenv("HOME", home.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
}

TEST(SettingsTest, PathsThatNoShellHasResolvedAreRefused) {
  ParsedSettings settings;
  for (const std::string path : {"~someone/dbs", "$HOME/dbs", "\"/dbs"}) {
    EXPECT_TRUE(
        FailsWith(ParsedSettings::Parse("only_under=" + path, &settings),
                  {path, "write the whole path"}));
  }
}

TEST(SettingsTest, OnlyUnderNamesADirectoryOrTheDbToBeMade) {
  const TempDir dir = TempDir::OnDisk();
  ParsedSettings settings;
  ASSERT_OK(ParsedSettings::Parse("only_under=" + dir / "dbs", &settings));
  EXPECT_OK(settings.CheckScope(dir / "dbs"));
  EXPECT_TRUE(FailsWith(settings.CheckScope(dir / "bds/one"),
                        {dir / "dbs", "names no directory"}));
  fs::create_directory(dir / "dbs");
  EXPECT_OK(settings.CheckScope(dir / "bds/one"));
}

class OpenTest : public DbTest {
 protected:
  std::map<std::string, std::string> Everything() const {
    std::map<std::string, std::string> files;
    for (const std::string& root : {disk_.path(), nvm_.path()}) {
      for (const auto& entry : fs::recursive_directory_iterator(root)) {
        files[entry.path()] =
            entry.is_regular_file() ? ReadFile(entry.path()) : "";
      }
    }
    return files;
  }

  // Both for a DB that does not exist yet and for one that does.
  void ExpectRefused(const std::string& settings,
                     std::initializer_list<std::string> words) {
    for (const bool exists : {false, true}) {
      if (exists) {
        Open(OnNvm());
        Put("key", "value");
        Close();
      }
      const auto before = Everything();
      EXPECT_TRUE(FailsWith(TryOpen(settings), words));
      EXPECT_TRUE(Everything() == before) << settings;
    }
    ASSERT_OK(DestroyDB(path_, options_));
  }
};

TEST_F(OpenTest, NothingSetMeansStock) {
  const ScopedVariable blank("SHALE_OPTIONS", " ");
  ASSERT_OK(TryOpen());
  FillRandom(200, 100);
  Flush();
  std::string text;
  EXPECT_FALSE(db_->GetProperty("shale.stats", &text));
  EXPECT_EQ(FilesBelow(path_, ".sst").size(), 1U);
  EXPECT_FALSE(fs::exists(path_ + "/SHALE"));
}

TEST_F(OpenTest, BadSettingsNameCauseAndCureAndChangeNothing) {
  const TempDir tmpfs = TempDir::InMemory();
  WriteFile(disk_ / "file", "");
  ExpectRefused("l0size=8G", {"unknown key 'l0size'", "l0_size, max_runs"});
  ExpectRefused("l0_size=lots", {"l0_size=lots", "such as 512M"});
  ExpectRefused("l0_size=4095K", {"l0_size=4095K", "4M or more"});
  ExpectRefused("l0_size", {"'l0_size' has no value", "key=value"});
  ExpectRefused("nvm_wal=maybe", {"nvm_wal=maybe", "true or false"});
  ExpectRefused("nvm_dir=", {"nvm_dir=", "no path"});
  ExpectRefused("nvm_dir=" + disk_ / "absent",
                {disk_ / "absent", "does not exist", "create or mount"});
  ExpectRefused("nvm_dir=" + disk_ / "file", {"is not a directory"});
  ExpectRefused("nvm_dir=" + tmpfs.path(),
                {"tmpfs", "reboot", "nvm_allow_volatile=true"});
  EXPECT_TRUE(fs::is_empty(tmpfs.path()));
}

TEST_F(OpenTest, ReadOnlyNvmDirIsRefused) {
  TempDir dir = TempDir::InMemory();
  if (geteuid() != 0) {
    ASSERT_EQ(chmod(dir.path().c_str(), 0555), 0);
  } else if (!dir.Mount("size=1M", MS_RDONLY)) {
    GTEST_SKIP() << "root may write anywhere, and cannot mount here";
  }
  ExpectRefused("nvm_allow_volatile=true;nvm_dir=" + dir.path(),
                {dir.path(), "is not writable", "read-write"});
}

TEST_F(OpenTest, TheHighestSourceReplacesTheWholeString) {
  {
    const ScopedVariable variable("SHALE_OPTIONS", OnNvm("l0_size=8M"));
    ASSERT_OK(TryOpen());
    EXPECT_EQ(Stat("l0_size"), 8 * kMiB);
    Put("key", "value");
    EXPECT_GT(Stat("nvm_bytes"), 0U);

    Open("l0_size=16M");
    EXPECT_EQ(Stat("l0_size"), 16 * kMiB);
    EXPECT_EQ(Stat("nvm_bytes"), 0U);
  }
  const ScopedVariable empty("SHALE_OPTIONS", "");
  ASSERT_OK(TryOpen());
  EXPECT_EQ(Stat("l0_size"), 16 * kMiB);
  ExpectModel();
}

TEST_F(OpenTest, LogStatesSettingsAndOverrides) {
  Open("l0_size=8192 KiB");
  Put("one", "row");
  Flush();
  Close();
  const std::string log = ReadFile(path_ + "/LOG");
  for (const char* line :
       {"Shale settings, from the Env: l0_size=8M\n",
        "Shale overrides level0_stop_writes_trigger: ", " rows=1"}) {
    EXPECT_NE(log.find(line), std::string::npos) << line;
  }
}

TEST_F(OpenTest, UriGivesSettings) {
  std::shared_ptr<Env> guard;
  ASSERT_OK(Env::CreateFromUri(ConfigOptions(), "", "shale://" + OnNvm(),
                               &base_env_, &guard));
  const ScopedVariable variable("SHALE_OPTIONS", "l0_size=1G");
  ASSERT_OK(TryOpen());
  EXPECT_EQ(Stat("l0_size"), 4 * kMiB);
  Close();
}

TEST_F(OpenTest, OnlyUnderLeavesOtherDbsAlone) {
  {
    const ScopedVariable variable("SHALE_OPTIONS",
                                  "l0_size=4M;only_under=" + disk_ / "d");
    EXPECT_TRUE(FailsWith(TryOpen(), {"names no directory"}));
  }
  fs::create_directory(disk_ / "d");
  for (const auto& [under, applies] :
       {std::pair(disk_ / "d", false), std::pair(disk_.path() + "/", true)}) {
    const ScopedVariable variable("SHALE_OPTIONS",
                                  "l0_size=4M;only_under=" + under);
    ASSERT_OK(TryOpen());
    EXPECT_EQ(fs::exists(path_ + "/SHALE"), applies);
  }
}

TEST_F(OpenTest, ShaleFileMayHaveBeenThroughAnEditor) {
  Open(OnNvm());
  FillRandom(300, 1000);
  Close();
  WriteFile(path_ + "/SHALE",
            "\xEF\xBB\xBF# a note\r\n" + ReadFile(path_ + "/SHALE"));
  ExpectModelAt(path_);
}

TEST_F(OpenTest, ReadOnlyOpenWritesNothing) {
  Open(OnNvm());
  FillRandom(1000, 1000);
  Close();
  const auto before = Everything();
  const ScopedVariable variable("SHALE_OPTIONS", "l0_size=1G");
  DB* db = nullptr;
  ASSERT_OK(DB::OpenForReadOnly(options_, path_, &db));
  db_.reset(db);
  ExpectModel();
  EXPECT_GT(Stat("hinted_searches") + Stat("filtered_searches"), 0U);
  EXPECT_GT(Stat("nvm_bytes"), 0U);
  db_.reset();
  EXPECT_TRUE(Everything() == before);
}

TEST_F(OpenTest, NewerFormatsAreRefused) {
  Open(OnNvm());
  Put("key", "value");
  Close();
  const std::string owner = FilesBelow(nvm_.path(), "OWNER").begin()->first;
  for (const std::string& file : {path_ + "/SHALE", owner}) {
    const std::string text = ReadFile(file);
    ASSERT_EQ(text.find("format_version=1\n"), 0U);
    WriteFile(file, "format_version=3\nwho knows\n");
    const auto before = Everything();
    EXPECT_TRUE(FailsWith(TryOpen(OnNvm()), {file, "version 3", "newer"}));
    EXPECT_TRUE(Everything() == before);
    EXPECT_TRUE(FailsWith(DestroyDB(path_, options_), {"version 3"}));
    WriteFile(file, text);
  }
  ASSERT_OK(TryOpen());
  ExpectModel();
}

TEST_F(OpenTest, DamagedRecordsHaveACure) {
  Open(OnNvm());
  const auto reopen_with = [&](const char* owner) {
    Put(Key(++writes_), "value");
    Close();
    const std::string text = ReadFile(path_ + "/SHALE");
    const size_t start = text.find("nvm_namespace=") + 14;
    const std::string path =
        text.substr(start, text.find('\n', start) - start) + "/OWNER";
    WriteFile(path, owner);
    return std::pair(TryOpen(), path);
  };
  ASSERT_OK(reopen_with("").first);
  ExpectModel();

  const auto [refusal, owner] = reopen_with("format_ver");
  EXPECT_TRUE(FailsWith(refusal, {owner, "delete that file"}));
  fs::remove(owner);
  ASSERT_OK(TryOpen());
  ExpectModel();

  Close();
  WriteFile(path_ + "/SHALE", "");
  EXPECT_TRUE(FailsWith(TryOpen(OnNvm()), {path_ + "/SHALE", "delete it"}));
  fs::remove(path_ + "/SHALE");
  Open(OnNvm());
  ExpectModel();
}

TEST_F(OpenTest, StatsHaveTheContractsNames) {
  options_.disable_auto_compactions = true;
  Open(OnNvm());
  for (int row = 0; row < 3; ++row) {
    FillRandom(150, 1000);
    Flush();
  }
  Put("in", "the WAL");
  Settle();
  EXPECT_EQ(Stat("rows"), 3U);
  EXPECT_EQ(Stat("l0_bytes"), BytesBelow(nvm_.path(), ".sst"));
  EXPECT_GT(Stat("nvm_bytes"), Stat("l0_bytes"));
  std::string text;
  ASSERT_TRUE(db_->GetProperty("shale.stats", &text));
  for (const std::string name :
       {"remote_files", "column_compactions", "max_column_bytes",
        "hinted_searches", "spilled_files", "remote_one_sided_reads",
        "remote_rpc_reads", "remote_magic_misses"}) {
    EXPECT_EQ(Stat(name), 0U);
    EXPECT_NE(text.find(name + ": 0\n"), std::string::npos);
  }
  for (const auto& [file, size] : FilesBelow(path_)) {
    if (file.find("OPTIONS") != std::string::npos) {
      EXPECT_EQ(ReadFile(file).find("l0_size"), std::string::npos);
    }
  }
}

TEST_F(OpenTest, DefaultBudgetIsHalfTheFreeSpace) {
  if (!nvm_.Mount("size=64M")) {
    GTEST_SKIP() << "cannot mount";
  }
  Open("nvm_allow_volatile=true;nvm_dir=" + nvm_.path());
  EXPECT_EQ(Stat("l0_size"), 32 * kMiB);
}

TEST_F(OpenTest, OtherCompactionStylesRunAsStockAndTheLogSaysWhy) {
  options_.compaction_style = kCompactionStyleUniversal;
  Open(OnNvm());
  FillRandom(200, 1000);
  Flush();
  EXPECT_EQ(FilesBelow(path_, ".sst").size(), 1U);
  Close();
  EXPECT_NE(ReadFile(path_ + "/LOG").find("not leveled"), std::string::npos);
}

TEST_F(OpenTest, InMemoryDbGetsTheMatrixAndTouchesNoDevice) {
  const std::unique_ptr<Env> memory(NewMemEnv(Env::Default()));
  base_env_ = memory.get();
  Open(OnNvm());
  FillRandom(8000, 1000);
  Settle();
  EXPECT_GT(Stat("column_compactions"), 0U);
  ExpectModel();
  Close();
  EXPECT_TRUE(Everything().empty());
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
