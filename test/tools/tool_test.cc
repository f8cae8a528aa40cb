// The shale tool, run as a user runs it.

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "rocksdb/file_checksum.h"
#include "shale/test/tiered_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

enum ExitStatus { kOk = 0, kFailed = 1, kDamaged = 2, kInUse = 3 };

class OwnComparator : public Comparator {
 public:
  const char* Name() const override { return "a program's own"; }
  int Compare(const Slice& a, const Slice& b) const override {
    return b.compare(a);
  }
  void FindShortestSeparator(std::string*, const Slice&) const override {}
  void FindShortSuccessor(std::string*) const override {}
};

class ToolTest : public TieredDbTest {
 protected:
  static std::string Shale(const std::string& arguments, int expected = kOk) {
    std::string output;
    EXPECT_EQ(RunCommand(SHALE_BIN "/shale " + arguments, &output), expected)
        << arguments << "\n"
        << output;
    return output;
  }

  static json Report(const std::string& arguments, int expected = kOk) {
    const std::string output = Shale(arguments + " --json", expected);
    return json::parse(output.substr(output.find("{\n")));
  }

  static testing::AssertionResult Says(const std::string& output,
                                       const std::string& part) {
    return FailsWith(Status::Aborted(output), {part});
  }

  static void FlipAByte(const std::string& path) {
    std::fstream file(path);
    const char byte = static_cast<char>(file.seekg(20).get() ^ 1);
    file.seekp(20).put(byte);
  }

  std::string NvmNamespace() {
    return Report("status " + path_)["nvm_namespace"];
  }

  void ExpectPlainDb() {
    EXPECT_FALSE(fs::exists(path_ + "/SHALE"));
    for (const auto& entry : fs::directory_iterator(path_)) {
      EXPECT_FALSE(entry.is_symlink()) << entry.path();
      EXPECT_NE(entry.path().extension(), ".shale-copy");
    }
    EXPECT_TRUE(fs::is_empty(nvm_.path()));
    size_t namespaces = 0;
    FilesOn(server_, &namespaces);
    EXPECT_EQ(namespaces, 0U);
    ExpectModelAt(path_);
  }
};

TEST_F(ToolTest, UsageErrorsNameTheirCause) {
  EXPECT_TRUE(Says(Shale("--help"), "Exit status"));
  EXPECT_TRUE(Says(Shale("--version"), "RocksDB 9.10.0"));
  EXPECT_TRUE(Says(Shale("", kFailed), "Usage"));
  EXPECT_TRUE(Says(Shale("mend db", kFailed), "unknown command 'mend'"));
  EXPECT_TRUE(Says(Shale("status", kFailed), "takes one DB directory"));
  EXPECT_TRUE(Says(Shale("status --fast .", kFailed), "fast"));
  EXPECT_TRUE(Says(Shale("gc " + disk_ / "none", kFailed), disk_ / "none"));
  for (const std::string command :
       {"status ", "check ", "drain ", "salvage "}) {
    EXPECT_TRUE(Says(Report(command + disk_.path(), kFailed)["error"],
                     "is not a DB directory"));
  }
  EXPECT_TRUE(fs::is_empty(disk_.path()));
}

TEST_F(ToolTest, StatusAgreesWithTheOpenDbAndWritesNothing) {
  OpenAndFillAllTiers();
  const auto files = FilesBelow(disk_.path());
  json status = Report("status " + path_);
  json& family = status["column_families"][0];
  EXPECT_EQ(status["tiers"]["remote"]["files"], Stat("remote_files"));
  EXPECT_EQ(status["tiers"]["disk"]["bytes"], BytesBelow(path_, ".sst"));
  // A few cells may have spilled.
  const json& l0 = family["levels"]["0"];
  EXPECT_EQ(l0.value("/nvm/bytes"_json_pointer, 0U) +
                l0.value("/disk/bytes"_json_pointer, 0U),
            Stat("l0_bytes"));
  EXPECT_EQ(family["matrix"].size(), Stat("rows"));
  const std::string matrix = family["matrix"].dump();
  EXPECT_EQ(std::count(matrix.begin(), matrix.end(), '#'), l0["nvm"]["files"]);
  EXPECT_EQ(std::count(matrix.begin(), matrix.end(), '#') +
                std::count(matrix.begin(), matrix.end(), 'o'),
            Stat("cells"));
  EXPECT_EQ(family["matrix"].front().dump().size(),
            family["matrix"].back().dump().size());
  const std::string text = Shale("status " + path_ + "/");
  EXPECT_TRUE(Says(text, "volatile"));
  EXPECT_TRUE(Says(text, "    " + family["matrix"][0].get<std::string>()));
  EXPECT_EQ(family["stacks"].size() + 1, family["levels"].size());
  const std::string oldest = family["stacks"].back();
  EXPECT_TRUE(Says(oldest, "r"));
  EXPECT_TRUE(Says(text, "    " + oldest + "  L"));
  EXPECT_EQ(FilesBelow(disk_.path()).size(), files.size());

  Close();
  ASSERT_EQ(server_.Stop(), 0);
  status = Report("status " + path_, kFailed);
  EXPECT_TRUE(Says(status["problems"][0], server_.uri()));
  EXPECT_GT(status["tiers"]["nvm"]["bytes"], 0);
  EXPECT_TRUE(Says(Shale("check " + path_, kFailed), server_.uri()));
}

TEST_F(ToolTest, CheckFindsDamageInEachTier) {
  OpenAndFillAllTiers();
  Close();
  const json clean = Report("check " + path_);
  EXPECT_EQ(clean["checked"], Report("status " + path_)["tiers"]);
  EXPECT_TRUE(clean["orphans"].empty());

  const auto largest_of = [](const std::string& dir, const char* suffix) {
    const auto files = FilesBelow(dir, suffix);
    return std::max_element(
               files.begin(), files.end(),
               [](auto& a, auto& b) { return a.second < b.second; })
        ->first;
  };
  const std::string space = NvmNamespace();
  for (const auto& [file, tier] :
       {std::pair(largest_of(path_, ".sst"), ".sst (disk)"),
        {largest_of(space, ".sst"), ".sst (nvm)"},
        {largest_of(server_.options().dir, ""), ".sst (remote)"}}) {
    for (const int status : {kDamaged, kOk}) {
      ASSERT_EQ(server_.Stop(), 0);
      FlipAByte(file);
      ASSERT_OK(server_.Start());
      EXPECT_TRUE(Says(Shale("check " + path_, status), status ? tier : "ok"));
    }
  }
  WriteFile(space + "/1-999999.sst", "left by a crash");
  EXPECT_EQ(Report("check " + path_)["orphans"].size(), 1U);
  fs::remove(largest_of(path_, ".sst"));
  fs::resize_file(largest_of(space, ".sst"), 100);
  FlipAByte(largest_of(space, ".log"));
  const std::string text = Shale("check " + path_, kDamaged);
  EXPECT_TRUE(Says(text, ".sst: missing"));
  EXPECT_TRUE(Says(text, "it has 100 bytes"));
  EXPECT_TRUE(Says(text, ".log (nvm)"));
}

TEST_F(ToolTest, CheckKnowsBlobsAndNeedsNoComparator) {
  const OwnComparator comparator;
  options_.comparator = &comparator;
  options_.enable_blob_files = options_.enable_blob_garbage_collection = true;
  options_.file_checksum_gen_factory = GetFileChecksumGenCrc32cFactory();
  Open(OnNvm(Remote()));
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
    FillRandom(500, 1000, 300);
    ASSERT_OK(db_->DeleteRange(WriteOptions(), db_->DefaultColumnFamily(),
                               Key(20), Key(10)));
    Flush();
  }
  Settle();
  Close();
  const auto blobs = FilesBelow(path_, ".blob");
  EXPECT_EQ(Report("check " + path_)["checked"]["disk"]["files"], blobs.size());
  EXPECT_EQ(Report("status " + path_)["column_families"][0]["aligned"], false);
  FlipAByte(blobs.rbegin()->first);
  EXPECT_TRUE(Says(Shale("check " + path_, kDamaged), blobs.rbegin()->first));
}

TEST_F(ToolTest, CheckRaisesNoAlarmDuringWrites) {
  OpenAndFill();
  const uint64_t before = Stat("column_compactions");
  std::atomic<bool> done{false};
  std::thread writer([&] {
    while (!done) {
      FillRandom(100, 4000, 2000);
    }
  });
  for (int i = 0; i < 5 || Stat("column_compactions") < before + 10; ++i) {
    Shale("check " + path_);
    Shale("status " + path_);
  }
  done = true;
  writer.join();
}

TEST_F(ToolTest, DrainLeavesAPlainDb) {
  OpenAndFillAllTiers();
  EXPECT_TRUE(Says(Shale("drain " + path_, kInUse), "close it first"));
  Close();
  json tiers = Report("status " + path_)["tiers"];
  json copied = Report("drain " + path_)["copied"];
  EXPECT_EQ(copied["nvm"], tiers["nvm"]);
  EXPECT_EQ(copied["remote"], tiers["remote"]);
  ExpectPlainDb();
  EXPECT_TRUE(Says(Shale("drain " + path_), "copied in nothing"));
}

TEST_F(ToolTest, InterruptedDrainLosesNothingAndIsFinishedLater) {
  OpenAndFillAllTiers();
  Close();
  // The limit kills it in the middle of the first file that is any larger.
  const std::string drain = SHALE_BIN "/shale drain " + path_;
  for (const char* bytes : {"0", "20000", "150000"}) {
    EXPECT_NE(RunCommand("prlimit --core=0 --fsize=" + (bytes + (" " + drain))),
              0);
    EXPECT_TRUE(fs::exists(path_ + "/SHALE"));
    DB* db = nullptr;
    ASSERT_OK(DB::OpenForReadOnly(options_, path_, &db));
    ExpectModel(std::unique_ptr<DB>(db).get());
  }
  ASSERT_EQ(server_.Stop(), 0);
  EXPECT_TRUE(Says(Shale("drain " + path_, kFailed), server_.uri()));
  // It comes back at another address.
  server_.options().listen = {"shm://" + server_.temp_dir() + "/moved"};
  ASSERT_OK(server_.Start());
  Shale("drain --remote=" + server_.uri() + " " + path_);
  ExpectPlainDb();
}

TEST_F(ToolTest, DrainingACopyLeavesTheOriginalAlone) {
  OpenAndFill();
  Close();
  ASSERT_EQ(RunCommand("cp -a " + path_ + " " + disk_ / "copy"), 0);
  const json before = Report("check " + path_);
  Shale("drain " + disk_ / "copy");
  EXPECT_EQ(Report("check " + path_), before);
  ExpectModelAt(disk_ / "copy");
  ExpectModelAt(path_);
}

TEST_F(ToolTest, NamespaceStaysWhileItsLinksAreUnseen) {
  options_.wal_dir = disk_ / "wal";
  OpenAndFill("nvm_wal=true");
  Close();
  fs::rename(disk_ / "wal", disk_ / "moved");
  EXPECT_TRUE(Says(Shale("check " + path_, kDamaged), "missing or empty"));
  EXPECT_TRUE(Says(Shale("drain " + path_, kFailed), "missing or empty"));
  EXPECT_TRUE(FailsWith(TryOpen(";"), {options_.wal_dir, "missing or empty"}));
  options_.wal_dir = disk_ / "moved";
  Shale("drain --data_dirs=" + options_.wal_dir + " " + path_);
  ExpectPlainDb();
}

TEST_F(ToolTest, NamespaceWithoutAnOwnerStaysWhileItsLinksAreUnseen) {
  options_.wal_dir = disk_ / "wal";
  Open(OnNvm("nvm_wal=true"));
  Put("only in", "the WAL");
  Close();
  const auto wals = FilesBelow(nvm_.path(), ".log");
  ASSERT_FALSE(wals.empty());
  fs::remove(NvmNamespace() + "/OWNER");
  fs::rename(disk_ / "wal", disk_ / "moved");
  ASSERT_OK(TryOpen(";"));
  EXPECT_EQ(FilesBelow(nvm_.path(), ".log"), wals);
}

TEST_F(ToolTest, SalvagingACopyLeavesTheOriginalsDirectoriesAlone) {
  options_.wal_dir = disk_ / "wal";
  OpenAndFill("nvm_wal=true");
  Close();
  for (const std::string& dir : {path_, options_.wal_dir}) {
    ASSERT_EQ(RunCommand(("cp -a " + dir).append(" ").append(dir + "2")), 0);
  }
  const std::string space = NvmNamespace();
  fs::rename(space, space + ".away");
  const std::string salvage = "salvage --accept_loss " + path_ + "2";
  EXPECT_TRUE(Says(Shale(salvage, kFailed), "--data_dirs"));
  EXPECT_TRUE(Says(Shale(salvage + " --data_dirs=" + disk_ / "wal2"), "wal2/"));
  fs::rename(space + ".away", space);
  ExpectModelAt(path_);
}

TEST_F(ToolTest, LostRecordsAreNoLostData) {
  OpenAndFill();
  Close();
  const std::string space = NvmNamespace();
  fs::rename(path_ + "/SHALE", disk_ / "SHALE");
  Shale("salvage --accept_loss " + path_, kDamaged);
  EXPECT_TRUE(FailsWith(RepairDB(path_, options_), {"restore that file"}));
  fs::rename(disk_ / "SHALE", path_ + "/SHALE");
  fs::remove(space + "/OWNER");
  EXPECT_EQ(Report("gc " + nvm_.path())["namespaces"][0]["state"], "elsewhere");
  EXPECT_TRUE(Says(Shale("salvage --accept_loss " + path_), "Nothing is lost"));
  ExpectModelAt(path_);
}

TEST_F(ToolTest, LeavingATierDoesNotHideALostWal) {
  Open(OnNvm());
  Put("only in", "the WAL");
  Close();
  fs::remove(FilesBelow(nvm_.path(), ".log").rbegin()->first);
  EXPECT_TRUE(Says(Shale("drain " + path_, kDamaged), "shale salvage"));
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(FailsWith(TryOpen(";"), {".log"}));
  }
  EXPECT_EQ(Report("salvage --accept_loss " + path_)["lost_wals"].size(), 1U);
  ASSERT_OK(TryOpen());
}

TEST_F(ToolTest, GcDeletesOnlyWhatIsNamedAndUnclaimed) {
  for (const char* name : {"closed", "moved", "removed", "open"}) {
    path_ = disk_ / name;
    model_.clear();
    Open(OnNvm(Remote("remote_min_level=0")));
    Put("key", name);
    ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  }
  fs::remove_all(disk_ / "removed");
  fs::rename(disk_ / "moved", disk_ / "away");
  for (const std::string& place : {nvm_.path(), server_.uri()}) {
    const std::string gc = "gc " + place + " ";
    std::map<std::string, std::string> ids;
    std::string states;
    json listing = Report(gc);
    for (json& space : listing["namespaces"]) {
      ids[fs::path(space["db"].get<std::string>()).filename()] = space["id"];
      states += space["state"].get<std::string>() + " ";
    }
    EXPECT_EQ(states, "closed abandoned open abandoned ");
    const std::string removed = gc + ids["removed"] + " ";
    EXPECT_TRUE(Says(Shale(removed + ids["open"], kInUse), "in use"));
    EXPECT_TRUE(Says(Shale(removed + ids["closed"], kFailed), "drain or"));
    EXPECT_TRUE(Says(Shale(removed + "..", kFailed), "no namespace"));
    EXPECT_EQ(Report(gc), listing);
    EXPECT_TRUE(Says(Shale(gc + "shale-" + ids["removed"] + "/"), "deleted"));
    EXPECT_EQ(Report(gc)["namespaces"].size(), 3U);
  }
  model_ = {{"key", "moved"}};
  ExpectModelAt(disk_ / "away");
}

TEST_F(ToolTest, SalvageActsOnlyWhenToldAndSaysWhatIsLost) {
  options_.track_and_verify_wals_in_manifest = true;
  OpenAndFill();
  ASSERT_OK(db_->CompactRange(CompactRangeOptions(), nullptr, nullptr));
  const auto kept = model_;
  FillRandom(200, 4000);
  Settle();
  ASSERT_OK(db_->SyncWAL());
  const uint64_t cells = Stat("cells");
  Close();
  EXPECT_TRUE(Says(Shale("salvage --accept_loss " + path_), "Nothing is lost"));
  fs::remove_all(NvmNamespace());
  EXPECT_TRUE(FailsWith(TryOpen(), {"is missing", "shale salvage " + path_}));
  Shale("status " + path_, kDamaged);

  json loss = Report("salvage " + path_, kDamaged);
  EXPECT_EQ(loss["lost_tables"].size(), cells);
  EXPECT_EQ(loss["lost_tables"][0]["level"], 0);
  EXPECT_FALSE(loss["lost_wals"].empty());
  // A server that is down has lost nothing.
  ASSERT_EQ(server_.Stop(), 0);
  Shale("salvage --accept_loss " + path_, kFailed);
  ASSERT_OK(server_.Start());
  EXPECT_TRUE(FailsWith(TryOpen(), {"is missing"}));

  EXPECT_TRUE(Says(Shale("salvage --accept_loss " + path_), "lost from L0"));
  Shale("check " + path_);
  ASSERT_OK(TryOpen());
  model_ = kept;
  ExpectModel();
  FillRandom(1500, 4000);
  ExpectModel();
  EXPECT_GT(Stat("nvm_bytes"), 0U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
