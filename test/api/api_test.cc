// The typed settings of include/shale, from C++ and C.

#include "shale/c.h"
#include "shale/env.h"
#include "shale/stats.h"
#include "shale/test/tiered_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class ApiTest : public TieredDbTest {
 protected:
  // What both languages set, as the SHALE file records it.
  void ExpectEverySettingRecorded() {
    const std::string text =
        "settings=l0_size=5M;max_runs=4;nvm_dir=" + nvm_.path() +
        ";nvm_dir_limit=1G;nvm_allow_volatile=true;nvm_wal=false;remote=" +
        server_.uri() + ";remote_mirror=" + mirror_ +
        ";remote_min_level=3;remote_secret_file=" + server_.secret_file() +
        ";remote_timeout_ms=7000;disposable=false\n";
    EXPECT_NE(ReadFile(path_ + "/SHALE").find(text), std::string::npos);
  }

  void SetUp() override {
    server_.UseSecret();
    TieredDbTest::SetUp();
  }

  // An open does without it.
  const std::string mirror_ = "shm://" + server_.temp_dir() + "/absent";
};

TEST_F(ApiTest, EachDbHasItsOwnTypedSettings) {
  const ScopedVariable ignored("SHALE_OPTIONS", "l0_size=9M");
  std::unique_ptr<Env> plain;
  ASSERT_OK(NewEnv(Settings(), &plain));
  options_.env = plain.get();
  DB* opened = nullptr;
  ASSERT_OK(DB::Open(options_, disk_ / "plain", &opened));
  const std::unique_ptr<DB> other(opened);

  ASSERT_OK(NewEnv(Settings()
                       .SetL0Size(5 * kMiB)
                       .SetMaxRuns(4)
                       .SetNvmDir(nvm_.path())
                       .SetNvmDirLimit(1024 * kMiB)
                       .SetNvmAllowVolatile(true)
                       .SetNvmWal(false)
                       .SetRemote(server_.uri())
                       .SetRemoteMirror(mirror_)
                       .SetDisposable(false)
                       .SetRemoteMinLevel(3)
                       .SetRemoteSecretFile(server_.secret_file())
                       .SetRemoteTimeout(std::chrono::seconds(7)),
                   &env_));
  options_.env = env_.get();
  ASSERT_OK(DB::Open(options_, path_, &opened));
  db_.reset(opened);
  ExpectEverySettingRecorded();
  EXPECT_EQ(GetStats(db_.get()).at("l0_size"), 5 * kMiB);
  EXPECT_TRUE(GetStats(other.get()).empty());
}

TEST_F(ApiTest, CHasTheSameSettings) {
  shale_settings_t* settings = shale_settings_create();
  shale_settings_set_l0_size(settings, 1);
  char* error = nullptr;
  EXPECT_EQ(shale_env_create(settings, &error), nullptr);
  EXPECT_NE(std::string(error).find("give 4M or more"), std::string::npos);
  rocksdb_free(std::exchange(error, nullptr));

  shale_settings_set_l0_size(settings, 5 * kMiB);
  shale_settings_set_max_runs(settings, 4);
  shale_settings_set_nvm_dir(settings, nvm_.path().c_str());
  shale_settings_set_nvm_dir_limit(settings, 1024 * kMiB);
  shale_settings_set_nvm_allow_volatile(settings, 1);
  shale_settings_set_nvm_wal(settings, 0);
  shale_settings_set_remote(settings, server_.uri().c_str());
  shale_settings_set_remote_mirror(settings, mirror_.c_str());
  shale_settings_set_disposable(settings, 0);
  shale_settings_set_remote_min_level(settings, 3);
  shale_settings_set_remote_secret_file(settings,
                                        server_.secret_file().c_str());
  shale_settings_set_remote_timeout_ms(settings, 7000);
  rocksdb_env_t* env = shale_env_create(settings, &error);
  shale_settings_destroy(settings);
  rocksdb_options_t* options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_options_set_env(options, env);
  rocksdb_t* db = rocksdb_open(options, path_.c_str(), &error);
  ASSERT_EQ(error, nullptr) << error;
  ExpectEverySettingRecorded();
  uint64_t value = 0;
  shale_settings_t* changes = shale_settings_create();
  shale_settings_set_auto_l0_size(changes);
  shale_change_settings(db, changes, &error);
  EXPECT_EQ(shale_stat(db, "l0_size", &value), 0);
  EXPECT_GT(value, 5 * kMiB);
  shale_settings_set_l0_size(changes, 5 * kMiB);
  shale_change_settings(db, changes, &error);
  shale_settings_destroy(changes);
  EXPECT_EQ(shale_stat(db, "l0_size", &value), 0);
  EXPECT_EQ(value, 5 * kMiB);
  EXPECT_EQ(shale_stat(db, "no such number", &value), -1);
  rocksdb_close(db);
  rocksdb_options_destroy(options);
  rocksdb_env_destroy(env);
}

TEST(TypedSettingsTest, BadValuesAreRefusedAndChangeNothing) {
  EXPECT_TRUE(FailsWith(Settings().SetNvmDir("/a;l0_size=4M").Validate(),
                        {"nvm_dir", "';'"}));
  EXPECT_TRUE(FailsWith(Settings().SetRemoteMinLevel(-1).Validate(),
                        {"remote_min_level=-1"}));
  Settings settings;
  settings.SetL0Size(8 * kMiB).SetNvmWal(true);
  EXPECT_TRUE(FailsWith(settings.Update("nvm_wal=0;size=1"), {"unknown key"}));
  EXPECT_EQ(settings.ToString(), "l0_size=8388608;nvm_wal=true");
  ASSERT_OK(settings.Update(" l0_size = 1 GiB; only_under=/; "));
  EXPECT_EQ(settings.ToString(), "l0_size=1G;nvm_wal=true;only_under=/");
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
