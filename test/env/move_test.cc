// shale move. The crash explorer cuts it short.

#include "shale/test/mirrored_fixture.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

using MoveTest = MirroredDbTest;

TEST_F(MoveTest, TakesCellsAndWalsToAnotherNvmDir) {
  OpenAndFill();
  Put("in", "the WAL");
  const TempDir other = TempDir::OnNvm();
  const std::string move = "move " + path_ + " " + other.path();
  EXPECT_TRUE(FailsWith(ToolError(move, 3), {"close it first"}));
  Close();
  const auto on_disk = FilesBelow(path_, ".sst");
  const uint64_t bytes = BytesBelow(nvm_.path(), ".sst");
  EXPECT_GT(Tool(move)["bytes"], bytes);
  EXPECT_EQ(BytesBelow(other.path(), ".sst"), bytes);
  EXPECT_TRUE(fs::is_empty(nvm_.path()));
  EXPECT_EQ(FilesBelow(path_, ".sst"), on_disk);
  EXPECT_EQ(Tool(move)["files"], 0);
  EXPECT_EQ(ReadFile(path_ + "/SHALE").find("format_version=1\n"), 0U);
  Tool("check " + path_);
  ASSERT_OK(TryOpen());
  EXPECT_GT(Stat("nvm_bytes"), 0U);
  EXPECT_TRUE(fs::is_empty(nvm_.path()));
  ExpectModel();
}

TEST_F(MoveTest, TakesTablesToAnotherServerAndToTwo) {
  OpenAndFill();
  Close();
  const uint64_t files = FilesOn(server_);
  const auto on_disk = FilesBelow(path_, ".sst");
  EXPECT_EQ(Tool("move " + path_ + " " + second_.uri())["files"], files);
  EXPECT_EQ(NamespacesOn(server_), 0U);
  EXPECT_EQ(FilesOn(second_), files);
  Tool("move " + path_ + " " + server_.uri() + " " + second_.uri());
  EXPECT_EQ(FilesOn(server_), files);
  EXPECT_EQ(FilesBelow(path_, ".sst"), on_disk);
  Wipe(&second_);
  ExpectModelAt(path_);
}

TEST_F(MoveTest, RefusalOrFailureLeavesTheDbWhereItWas) {
  OpenAndFill();
  Close();
  const std::string move = "move " + path_ + " ";
  EXPECT_TRUE(FailsWith(ToolError(move), {"takes a DB directory"}));
  EXPECT_TRUE(FailsWith(ToolError(move + disk_ / "none"), {disk_ / "none"}));
  EXPECT_TRUE(FailsWith(ToolError(move + "ftp://host"), {"ftp://host"}));
  EXPECT_TRUE(FailsWith(ToolError(move + "'/a;nvm_wal=0'"), {"';'"}));
  ASSERT_EQ(RunCommand("cp -a " + path_ + " " + disk_ / "copy"), 0);
  EXPECT_TRUE(FailsWith(ToolError("move " + disk_ / "copy " + second_.uri()),
                        {"is a copy"}));
  ASSERT_EQ(second_.Stop(), 0);
  EXPECT_TRUE(FailsWith(ToolError(move + second_.uri()), {second_.uri()}));
  second_.options().disk_limit = kMiB;
  ASSERT_OK(second_.Start());
  EXPECT_TRUE(FailsWith(ToolError(move + second_.uri()), {"disk limit"}));
  EXPECT_EQ(NamespacesOn(second_), 1U);
  ExpectModelAt(path_);
  EXPECT_EQ(NamespacesOn(second_), 0U);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
