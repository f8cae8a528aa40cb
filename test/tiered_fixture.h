// A DB with a server of its own.

#pragma once

#include "shale/test/harness.h"
#include "shale/test/remote/test_server.h"

namespace ROCKSDB_NAMESPACE::shale {

inline std::string SettingsFor(const remote::TestServer& server) {
  const std::string& secret = server.secret_file();
  return "remote=" + server.uri() + ";" +
         (secret.empty() ? "" : "remote_secret_file=" + secret + ";");
}

// The files of all namespaces of `server`, and in `*namespaces` how many those
// are.
inline uint64_t FilesOn(const remote::TestServer& server,
                        size_t* namespaces = nullptr) {
  std::shared_ptr<remote::Client> client;
  std::vector<remote::NamespaceInfo> infos;
  EXPECT_OK(remote::Client::Connect(server.client_options(), &client));
  EXPECT_OK(client->ListNamespaces(&infos));
  uint64_t files = 0;
  for (const remote::NamespaceInfo& info : infos) {
    files += info.files;
  }
  if (namespaces != nullptr) {
    *namespaces = infos.size();
  }
  return files;
}

// For a test that waits for calls to fail. It calls MoveToTmpfs first.
inline const std::string kShortTimeout = "remote_timeout_ms=2000;";

class TieredDbTest : public DbTest {
 protected:
  explicit TieredDbTest(const std::string& transport = "shm")
      : server_(transport, remote::TestServer::Mode::kChildProcess) {}

  void SetUp() override { ASSERT_OK(server_.Start()); }
  void TearDown() override { db_.reset(); }

  std::string Remote(const std::string& more = "") const {
    return SettingsFor(server_) + more;
  }

  // Starts `server` over on tmpfs, where a healthy one keeps to a short
  // timeout.
  static void MoveToTmpfs(remote::TestServer* server) {
    ASSERT_EQ(server->Stop(), 0);
    server->UseTmpfs();
    ASSERT_OK(server->Start());
  }

  // Leaves data on the server, in cells and in the WAL.
  void OpenAndFill(const std::string& more = "") {
    Open(OnNvm(Remote(more)));
    FillRandom(1500, 4000);
    Settle();
    ASSERT_GT(Stat("remote_files"), 0U);
  }

  // The same, with L1 on the disk and only L2 on the server.
  void OpenAndFillAllTiers() {
    options_.level_compaction_dynamic_level_bytes = false;
    Open(OnNvm(Remote("remote_min_level=2")));
    FillRandom(500, 4000);
    CompactRangeOptions deep;
    deep.change_level = true;
    deep.target_level = 2;
    ASSERT_OK(db_->CompactRange(deep, nullptr, nullptr));
    deep = CompactRangeOptions();
    deep.bottommost_level_compaction = BottommostLevelCompaction::kForce;
    ASSERT_OK(db_->CompactRange(deep, nullptr, nullptr));
    FillRandom(1200, 4000);
    Settle();
    Put("in", "the WAL");
    ASSERT_GT(Stat("remote_files"), 0U);
    ASSERT_GT(Stat("cells"), 0U);
    ASSERT_FALSE(FilesBelow(path_, ".sst").empty());
  }

  remote::TestServer server_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
