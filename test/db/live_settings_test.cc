// Changes to the settings of an open DB.

#include "shale/live.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class LiveSettingsTest : public DbTest {
 protected:
  Status Change(const std::string& text) {
    Settings changes;
    const Status s = changes.Update(text);
    return s.ok() ? ChangeSettings(db_.get(), changes) : s;
  }

  void Load(uint64_t mebibytes) {
    FillRandom(mebibytes * kMiB / 2000, 2000, 1'000'000'000);
    Flush();
    Settle();
  }

  uint64_t Stops() const {
    std::map<std::string, std::string> stalls;
    EXPECT_TRUE(db_->GetMapProperty("rocksdb.cf-write-stall-stats", &stalls));
    return Number(stalls["l0-file-count-limit-stops"]);
  }
};

TEST_F(LiveSettingsTest, L0GrowsAndShrinksWithoutStoppingWriters) {
  for (const std::string& settings : {OnNvm(), std::string("l0_size=4M")}) {
    path_ = disk_ / std::to_string(settings.size());
    model_.clear();
    Open(settings);
    ASSERT_OK(Change("l0_size=32M"));
    EXPECT_EQ(Stat("l0_size"), 32 * kMiB);
    Load(24);
    EXPECT_GT(Stat("l0_bytes"), 20 * kMiB);
    EXPECT_EQ(Stat("spilled_files"), 0U);
    ASSERT_OK(Change("l0_size=4M"));
    Load(1);
    EXPECT_LE(Stat("l0_bytes"), 4 * kMiB);
    EXPECT_EQ(Stops(), 0U);
    ExpectModel();
  }
}

TEST_F(LiveSettingsTest, AutoComesAndGoesAndAnIdleDbFollows) {
  Open("l0_size=4M");
  ASSERT_OK(ChangeSettings(db_.get(), Settings().SetAutoL0Size()));
  Load(12);
  EXPECT_EQ(Stat("column_compactions"), 0U);
  ASSERT_OK(Change("l0_size=4M"));
  EXPECT_TRUE(Eventually([&] { return Stat("l0_bytes") <= 4 * kMiB; }));
  ExpectModel();
}

TEST_F(LiveSettingsTest, StacksKeepToANewMaxRuns) {
  Open(OnNvm("max_runs=2"));
  Load(24);
  EXPECT_LE(Stat("runs"), 2U);
  ASSERT_OK(Change("max_runs=5"));
  Load(24);
  EXPECT_GT(Stat("runs"), 2U);
  EXPECT_EQ(Stat("l0_size"), 4 * kMiB);
  ASSERT_OK(Change("max_runs=2"));
  EXPECT_TRUE(Eventually([&] {
    Load(4);
    return Stat("runs") <= 2;
  }));
  ExpectModel();
}

TEST_F(LiveSettingsTest, WhatCannotChangeIsRefusedWhole) {
  ASSERT_OK(TryOpen());
  EXPECT_TRUE(FailsWith(Change("l0_size=8M"), {"no matrix"}));
  Open(OnNvm());
  EXPECT_TRUE(FailsWith(Change("l0_size=8M;nvm_dir=/elsewhere"),
                        {"nvm_dir=/elsewhere", "needs a new open"}));
  EXPECT_TRUE(FailsWith(ChangeSettings(db_.get(), Settings().SetL0Size(1)),
                        {"too small"}));
  EXPECT_EQ(Stat("l0_size"), 4 * kMiB);
  EXPECT_OK(Change(OnNvm("l0_size=8M")));

  DB* reader = nullptr;
  ASSERT_OK(DB::OpenForReadOnly(options_, path_, &reader));
  const std::unique_ptr<DB> owner(reader);
  EXPECT_TRUE(FailsWith(ChangeSettings(reader, Settings().SetMaxRuns(3)),
                        {"only for reading"}));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
