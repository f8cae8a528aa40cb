// The programs of tools/field at a small scale, with the matrix off and on.
// The answers must be equal, and the counted costs within the bounds below.
// Background work runs in lockstep, so the machine's load changes no count but
// those that follow from the timed reads of cells on a disk.
// The DBs are in memory, because thousands of flushes would wait for a disk.

#include <filesystem>
#include <thread>

#include "rocksdb/compaction_filter.h"
#include "shale/env.h"
#include "shale/nvm_l0/libpmem2.h"
#include "shale/test/harness.h"
#include "shale/tools/field/footprint.h"
#include "shale/tools/field/programs.h"
#include "shale/tools/field/store.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

using field::Trial;

constexpr double kOverStock = 1.5;
constexpr double kSpaceAllowance = 16 * kMiB;
// What cells should average, at the least.
constexpr double kCellBytes = 256 * kKiB;
// What a Get or a seek costs before it skips anything, in entries.
constexpr double kStepsOfARead = 10;

enum class Place { kNvm, kDisk, kAuto };
constexpr const char* kPlaceNames[] = {"nvm", "disk", "auto"};

class SlowFilter : public CompactionFilter {
 public:
  const char* Name() const override { return "SlowFilter"; }
  bool Filter(int /*level*/, const Slice& /*key*/, const Slice& /*value*/,
              std::string* /*new_value*/, bool* /*changed*/) const override {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    return false;
  }
};

class FieldTest : public testing::Test {
 protected:
  // Or the library's mappings would count against the matrix.
  FieldTest() { EXPECT_OK(Pmem2().status()); }

  // With `l0_size` in the benchmark's proportion to the program.
  void Compare(void (*program)(Trial&), double scale) {
    l0_size_ = static_cast<uint64_t>(256 * kMiB * scale);
    Compare(program, scale, "l0_size=" + std::to_string(l0_size_));
  }

  // Leaves the DBs that have a matrix open.
  void Compare(void (*program)(Trial&), double scale, std::string settings) {
    uint64_t answers = 0;
    {
      const TempDir dir = TempDir::InMemory();
      Trial off({dir.path(), "", false, scale, lockstep_, options_});
      off.Run(program);
      off.Verify();
      ASSERT_TRUE(off.ShaleStats().empty());
      off_ = off.figures();
      answers = off.answers();
    }
    if (place_ == Place::kAuto) {
      settings += ";auto";
    } else if (place_ == Place::kNvm) {
      settings += ";nvm_allow_volatile=true;nvm_dir=" + nvm_.path();
    }
    env_ = NewEnv(settings);
    options_.env = env_.get();
    trial_ = std::make_unique<Trial>(field::Setup{
        disk_.path(), nvm_.path(), false, scale, lockstep_, options_});
    trial_->Run(program);
    on_ = trial_->figures();
    answers_ = answers;
    ASSERT_GT(trial_->ShaleStats()["l0_size"], 0);
    ASSERT_EQ(On("peak_nvm_bytes") > 0, place_ == Place::kNvm);
  }

  // Last, because its scan could drain what idleness should.
  void TearDown() override {
    if (!on_.empty()) {
      trial_->Verify();
      EXPECT_EQ(trial_->answers(), answers_);
    }
    if (HasFailure()) {
      for (const auto& [name, value] : on_) {
        std::cout << name << ": " << off_[name] << " off, " << value << " on\n";
      }
    }
  }

  double Off(const std::string& figure) const { return off_.at(figure); }
  double On(const std::string& figure) const { return on_.at(figure); }

  // Twice stock's files, and as many cells as the bytes in L0 can pay for. A
  // file may be mapped, and so may a DB's WALs and their ends.
  void ExpectFewFiles(int dbs = 1) const {
    const double in_l0 =
        std::min(On("flush_bytes"), static_cast<double>(l0_size_) * dbs);
    const double files = 2 * Off("peak_files") + in_l0 / kCellBytes;
    EXPECT_LE(On("peak_files"), files);
    // A sanitizer's allocator keeps mappings of its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    EXPECT_LE(On("peak_mappings"),
              Off("peak_mappings") + files + 12 * dbs + 20);
#endif
  }

  // The entries, tombstones and operands that reads step over.
  double DrainsForReads() const {
    return trial_->ShaleStats()["drains_for_reads"];
  }

  void ExpectCheapReads() const {
    const auto steps = [](const field::Figures& of) {
      return kStepsOfARead * of.at("reads") + of.at("entries_skipped") +
             of.at("tombstones_skipped") + of.at("merge_operands");
    };
    EXPECT_GT(On("reads"), 0);
    EXPECT_LE(steps(on_), kOverStock * steps(off_));
  }

  // Draining early must not cost much more than stock's compactions. Each byte
  // may leave L0 once besides, as stock moves some files without a write.
  void ExpectLittleRewriting() const {
    EXPECT_LE(On("compaction_bytes"),
              kOverStock * Off("compaction_bytes") + On("flush_bytes"));
  }

  // Stock does nothing while it is idle.
  uint64_t SpaceBound() const {
    return static_cast<uint64_t>(kOverStock * Off("space") + kSpaceAllowance);
  }

  void ExpectSpaceBackWhenIdle() const {
    const uint64_t bound = SpaceBound();
    EXPECT_GT(On("flush_bytes"), bound) << "too small to tell";
    EXPECT_TRUE(Eventually([&] { return trial_->Space() <= bound; }))
        << trial_->Space() << " bytes, with a bound of " << bound;
  }

  Place place_ = Place::kNvm;
  Options options_;
  bool lockstep_ = true;
  uint64_t l0_size_ = 0;

 private:
  const TempDir disk_ = TempDir::InMemory();
  const TempDir nvm_ = TempDir::OnNvm();
  std::unique_ptr<Env> env_;
  std::unique_ptr<Trial> trial_;
  field::Figures off_;
  field::Figures on_;
  uint64_t answers_ = 0;
};

// With nvm_dir, with l0_size alone, and with auto.
class FieldPlacesTest : public FieldTest,
                        public testing::WithParamInterface<Place> {
 protected:
  FieldPlacesTest() { place_ = GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(, FieldPlacesTest,
                         testing::Values(Place::kNvm, Place::kDisk,
                                         Place::kAuto),
                         [](const testing::TestParamInfo<Place>& place) {
                           return kPlaceNames[place.index];
                         });

TEST(FieldJudgeTest, NoticesWrongAnswers) {
  const TempDir dir = TempDir::InMemory();
  Trial trial({dir.path(), ""});
  field::Store& store = trial.Open(trial.NewOptions(), {});
  store.Load(30);
  std::string stale;
  ASSERT_OK(store.db().Get({}, field::KeyOf(5), &stale));
  store.Put(5);
  store.Delete(25);
  trial.Verify();

  ASSERT_OK(store.db().Put({}, field::KeyOf(5), stale));
  ASSERT_OK(store.db().Delete({}, field::KeyOf(15)));
  ASSERT_OK(store.db().Put({}, field::KeyOf(25), stale));
  for (const uint64_t id : {5, 15, 25}) {
    store.Scan(id - 2, 2);
    EXPECT_THROW(store.Scan(id - 2, 4), std::runtime_error) << id;
    EXPECT_THROW(store.Get(id), std::runtime_error) << id;
    EXPECT_THROW(store.MultiGet(id, 2), std::runtime_error) << id;
  }
  EXPECT_THROW(trial.Verify(), std::runtime_error);
}

TEST(FieldJudgeTest, CountsEachFileOnceAndNoInfoLog) {
  const TempDir dir = TempDir::InMemory();
  std::filesystem::create_directory(dir / "db");
  for (const char* name : {"db/1.sst", "db/2.log", "db/LOG", "db/LOG.old.1"}) {
    WriteFile(dir / name, Value(0, 64 * kKiB));
  }
  std::filesystem::create_hard_link(dir / "db/1.sst", dir / "3.sst");
  std::filesystem::create_symlink("db/1.sst", dir / "4.sst");
  EXPECT_EQ(field::AllocatedBytes(dir.path()), 128 * kKiB);
  EXPECT_EQ(field::TableFiles(dir.path()), 3U);
}

TEST_F(FieldTest, ManyDbsKeepFewFilesAndMappings) {
  Compare(field::ManyDbs, 1.0 / 6);
  ExpectFewFiles(20);
  ExpectLittleRewriting();
}

TEST_F(FieldTest, BulkLoadWritesOneFileAFlushAndReopens) {
  Compare(field::BulkLoad, 1.0 / 16);
  EXPECT_LE(On("peak_files"), Off("peak_files"));
  EXPECT_LE(On("files"), Off("files"));
  ExpectFewFiles();
}

TEST_P(FieldPlacesTest, TinyFlushesKeepFewFiles) {
  Compare(field::TinyFlushes, 1.0 / 4);
  ExpectFewFiles();
  ExpectCheapReads();
  ExpectLittleRewriting();
}

TEST_F(FieldTest, ManyFamiliesKeepFewFiles) {
  Compare(field::ManyFamilies, 1.0 / 12);
  ExpectFewFiles();
  ExpectLittleRewriting();
}

TEST_F(FieldTest, FamiliesThatShareABufferKeepFewFiles) {
  Compare(field::SharedBuffer, 1.0 / 24);
  ExpectFewFiles();
  ExpectLittleRewriting();
}

TEST_F(FieldTest, ServiceStaysWithinTheLimitsOfTheProcess) {
  constexpr uint64_t kLimit = 6 * kMiB;
  l0_size_ = kLimit;
  Compare(field::Service, 1.0 / 250, "nvm_dir_limit=" + std::to_string(kLimit));
  ExpectFewFiles(20);
  EXPECT_LE(On("peak_nvm_bytes"), kLimit);
}

TEST_P(FieldPlacesTest, QueueSkipsFewTombstones) {
  Compare(field::Queue, 1.0 / 16);
  EXPECT_GT(Off("tombstones_skipped"), 0);
  ExpectCheapReads();
  ExpectLittleRewriting();
}

TEST_F(FieldTest, QueueWithACollectorSkipsFewTombstones) {
  Compare(field::QueueWithCollector, 1.0 / 16);
  ExpectCheapReads();
  ExpectLittleRewriting();
}

TEST_F(FieldTest, QueueReadBackwardsSkipsFewTombstones) {
  Compare(field::ReverseQueue, 1.0 / 16);
  ExpectCheapReads();
}

TEST_F(FieldTest, TailingIteratorSkipsFewTombstones) {
  Compare(field::TailingQueue, 1.0 / 4);
  EXPECT_GT(DrainsForReads(), 0);
  ExpectCheapReads();
}

TEST_F(FieldTest, RefreshedIteratorSkipsFewTombstones) {
  Compare(field::RefreshedQueue, 1.0 / 16);
  ExpectCheapReads();
}

TEST_F(FieldTest, QueueOfRangeDeletionsKeepsFewFiles) {
  Compare(field::RangeQueue, 1.0 / 16);
  ExpectFewFiles();
  ExpectCheapReads();
}

TEST_P(FieldPlacesTest, CountersFoldFewOperands) {
  Compare(field::Counters, 1.0 / 16);
  EXPECT_GT(Off("merge_operands"), 0);
  ExpectCheapReads();
  ExpectFewFiles();
}

TEST_F(FieldTest, MultiGetFoldsFewOperands) {
  Compare(field::BatchedCounters, 1.0 / 24);
  ExpectCheapReads();
}

TEST_F(FieldTest, ScansFoldFewOperands) {
  Compare(field::ScannedCounters, 1.0 / 24);
  ExpectCheapReads();
}

TEST_P(FieldPlacesTest, IngestedFilesDrainAcrossReopens) {
  Compare(field::Ingestion, 1.0 / 6);
  ExpectFewFiles();
}

TEST_F(FieldTest, FiltersTurnAwayAbsentPrefixes) {
  Compare(field::AbsentPrefixes, 1.0 / 16);
  // Half of the reads are seeks. One filter passes 1% of them.
  EXPECT_LE(On("stray_seeks"), Off("stray_seeks") + 0.05 * On("reads") / 2);
  EXPECT_GE(On("filter_rejections"), 0.9 * On("reads"));
  ExpectCheapReads();
}

TEST_F(FieldTest, ScansAfterAMassDeleteSkipFewEntries) {
  Compare(field::MassDelete, 1.0 / 16);
  ExpectCheapReads();
  ExpectLittleRewriting();
}

TEST_P(FieldPlacesTest, DeleteRangeGivesSpaceBack) {
  Compare(field::RangeDelete, 1.0 / 4);
  ExpectCheapReads();
  ExpectSpaceBackWhenIdle();
}

TEST_F(FieldTest, DeleteFilesInRangeDropsFiles) {
  Compare(field::DropFiles, 1.0 / 4);
  EXPECT_GT(Off("share_dropped"), 0.5);
  EXPECT_GE(On("share_dropped"), Off("share_dropped") / kOverStock);
  ExpectSpaceBackWhenIdle();
}

TEST_F(FieldTest, HotSetLeavesLittleGarbage) {
  Compare(field::HotSet, 1.0 / 6);
  ExpectCheapReads();
  ExpectLittleRewriting();
  ExpectSpaceBackWhenIdle();
}

TEST_F(FieldTest, ExpiredEntriesMeetTheFilter) {
  Compare(field::Expiry, 1.0 / 6);
  ExpectCheapReads();
  ExpectLittleRewriting();
  ExpectSpaceBackWhenIdle();
}

TEST_F(FieldTest, GarbageUnderASnapshotIsNotRewrittenInVain) {
  Compare(field::HeldSnapshot, 1.0 / 16);
  ExpectCheapReads();
  ExpectLittleRewriting();
}

TEST_F(FieldTest, RewriteGivesSpaceBack) {
  Compare(field::Rewrite, 1.0 / 4);
  ExpectSpaceBackWhenIdle();
}

TEST_F(FieldTest, SmallTombstonesGiveSpaceBack) {
  Compare(field::Purge, 1.0 / 6);
  ExpectSpaceBackWhenIdle();
}

TEST_F(FieldTest, GarbageFromBeforeARestartGivesSpaceBack) {
  Compare(field::Restarts, 1.0 / 6);
  ExpectSpaceBackWhenIdle();
}

TEST_F(FieldTest, DeadBlobsGiveSpaceBack) {
  Compare(field::Blobs, 1.0 / 8);
  ExpectSpaceBackWhenIdle();
}

TEST_F(FieldTest, DataIsCompressedWithCompactionOff) {
  options_.disable_auto_compactions = true;
  options_.compression = kZSTD;
  Compare(field::Archive, 0.4);
  EXPECT_LE(On("space"), SpaceBound());
}

// The proportion of l0_size=256M to RocksDB's default memtable.
TEST_F(FieldTest, BudgetOfFourMemtablesRewritesLittle) {
  Compare(field::Rewrite, 1.0 / 8, "l0_size=4M");
  ExpectLittleRewriting();
}

TEST_P(FieldPlacesTest, OverwritesStayWithinTheQuota) {
  Compare(field::Quota, 1.0 / 16);
  EXPECT_LT(On("peak_share_of_quota"), 1);
}

TEST_F(FieldTest, WaitForFewFilesInLevel0Ends) {
  Compare(field::WaitForLevel0, 1.0 / 16);
  EXPECT_EQ(On("waits"), Off("waits"));
}

TEST_F(FieldTest, EstimatesAreAsGoodAsStocks) {
  Compare(field::Estimates, 1.0 / 16);
  for (const char* name :
       {"keys_estimate", "live_data_estimate", "range_estimate"}) {
    // The factor by which it is wrong, either way.
    const auto error = [](double ratio) { return std::max(ratio, 1 / ratio); };
    EXPECT_LE(error(On(name)), kOverStock * error(Off(name))) << name;
  }
}

TEST_F(FieldTest, FifoFamilyIsNotPacedOnceItsNeighbourRests) {
  // The writer must outrun compaction.
  static const SlowFilter kSlow;
  options_.compaction_filter = &kSlow;
  lockstep_ = false;
  Compare(field::FifoBesideLeveled, 1.0 / 16);
  EXPECT_GT(On("delayed_beside"), 0);
  EXPECT_EQ(On("delayed_alone"), 0);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
