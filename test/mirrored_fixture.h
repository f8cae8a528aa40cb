// A DB with two servers of its own.

#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "rocksdb/table.h"
#include "shale/test/tiered_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {

class MirroredDbTest : public TieredDbTest {
 protected:
  using Server = remote::TestServer;

  explicit MirroredDbTest(const std::string& transport = "shm")
      : TieredDbTest(transport),
        second_(transport, Server::Mode::kChildProcess) {
    // Every read goes to its file.
    BlockBasedTableOptions table;
    table.no_block_cache = true;
    options_.table_factory.reset(NewBlockBasedTableFactory(table));
  }

  void SetUp() override {
    second_.options().secret_file = server_.secret_file();
    ASSERT_OK(second_.Start());
    TieredDbTest::SetUp();
  }

  std::string Mirror(const std::string& more = "") const {
    return "remote_mirror=" + second_.uri() + ";" + more;
  }
  std::string Both(const std::string& more = "") const {
    return OnNvm(Remote(Mirror(more)));
  }

  // Leaves it stopped, with an empty disk.
  static void Wipe(Server* server) {
    server->Kill();
    std::filesystem::remove_all(server->options().dir);
  }

  static size_t NamespacesOn(const Server& server) {
    size_t namespaces = 0;
    FilesOn(server, &namespaces);
    return namespaces;
  }

  // Until each server has the DB's files, and no others.
  void AwaitTwoCopies() {
    Settle();
    ASSERT_TRUE(Eventually([&] {
      const uint64_t files = Stat("remote_files");
      return Stat("mirror_servers") == 2 && Stat("mirror_lag_files") == 0 &&
             FilesOn(server_) == files && FilesOn(second_) == files;
    }));
  }

  // What the shale tool prints as JSON.
  static nlohmann::json Tool(const std::string& arguments, int status = 0) {
    std::string output;
    EXPECT_EQ(RunCommand(SHALE_BIN "/shale --json " + arguments, &output),
              status)
        << arguments << "\n"
        << output;
    return nlohmann::json::parse(output.substr(output.find("{\n")));
  }

  static Status ToolError(const std::string& arguments, int status = 1) {
    return Status::Aborted(Tool(arguments, status).value("error", ""));
  }

  Server second_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
