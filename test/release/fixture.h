// A DB that the released Shale wrote: see make-fixtures.

#pragma once

#include <vector>

#include "shale/test/harness.h"
#include "shale/test/remote/test_server.h"

namespace ROCKSDB_NAMESPACE::shale {

class ReleasedDbTest : public testing::Test {
 protected:
  using Model = std::map<std::string, std::string>;

  ~ReleasedDbTest() override { Close(); }

  // Unpacks a fixture in `root_`, as if it had been written there, reads its
  // OPTIONS file, and starts its server if it has one.
  void Unpack(const std::string& name);

  // With no settings but those in its SHALE file.
  Status Open(bool read_only = false);
  void Close();

  // By Get, by a scan and, where there are prefixes, by a seek to each.
  void ExpectModels();

  // The one file below `root_` whose name ends in `suffix`.
  std::string OnlyFile(const std::string& suffix) const;

  const TempDir root_ = TempDir::InMemory();
  const std::string path_ = root_ / "db";
  remote::TestServer server_;
  DBOptions options_;
  std::vector<ColumnFamilyDescriptor> descriptors_;
  std::map<std::string, Model> models_;  // By family.
  std::unique_ptr<DB> db_;
  std::vector<ColumnFamilyHandle*> families_;

 private:
  void Relocate();
  void ExpectPrefixes(ColumnFamilyHandle* family);
};

}  // namespace ROCKSDB_NAMESPACE::shale
