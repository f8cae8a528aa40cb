// What a later release stores or says is refused clearly, and nothing changes.

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "file/random_access_file_reader.h"
#include "options/cf_options.h"
#include "rocksdb/sst_file_reader.h"
#include "shale/base/posix.h"
#include "shale/table/row_format.h"
#include "shale/test/release/fixture.h"
#include "table/block_based/block_based_table_builder.h"
#include "table/meta_blocks.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

namespace fs = std::filesystem;

class NewerFormatTest : public ReleasedDbTest {
 protected:
  // Every file and link, but for those whose names start with one of `ignored`.
  Model Snapshot(const std::vector<std::string>& ignored) const {
    Model files;
    for (const auto& entry : fs::recursive_directory_iterator(root_.path())) {
      const std::string name = entry.path().filename();
      if (std::any_of(ignored.begin(), ignored.end(), [&](const auto& start) {
            return Slice(name).starts_with(start);
          })) {
        continue;
      }
      if (entry.is_symlink()) {
        files[entry.path()] = fs::read_symlink(entry);
      } else if (entry.is_regular_file()) {
        files[entry.path()] = ReadFile(entry.path());
      }
    }
    return files;
  }

  static void ExpectSame(const Model& before, Model after) {
    for (const auto& [path, bytes] : before) {
      EXPECT_TRUE(after.count(path) > 0 && after[path] == bytes) << path;
      after.erase(path);
    }
    EXPECT_TRUE(after.empty()) << after.begin()->first;
  }

  // With `newer` in `file`, each open is refused, and changes only files that
  // are `ignored`. With the old bytes back, the DB is whole.
  void ExpectRefused(const std::string& file, const std::string& newer,
                     const std::string& version,
                     const std::vector<std::string>& ignored = {}) {
    const std::string released = ReadFile(file);
    ASSERT_NE(newer, released);
    WriteFile(file, newer);
    const Model before = Snapshot(ignored);
    for (const bool read_only : {true, false}) {
      const Status s = Open(read_only);
      EXPECT_TRUE(FailsWith(s, {"version " + version, "newer Shale"}));
      EXPECT_TRUE(s.IsNotSupported()) << s.ToString();
      ExpectSame(before, Snapshot(ignored));
    }
    WriteFile(file, released);
    ASSERT_OK(Open());
    ExpectModels();
  }

  void ExpectRecordRefused(const std::string& file) {
    const std::string text = ReadFile(file);
    ExpectRefused(file, "format_version=99" + text.substr(text.find('\n')),
                  "99");
  }

  std::string EndOfWal() const {
    for (const auto& entry : fs::directory_iterator(path_)) {
      if (entry.path().extension() == ".log") {
        return fs::read_symlink(entry).replace_extension(".end");
      }
    }
    return "";
  }

  // An open has started a LOG and a generation before it reads tables or WALs.
  const std::vector<std::string> bookkeeping_ = {"LOG", "SHALE", "OWNER"};
};

TEST_F(NewerFormatTest, ShaleFile) {
  Unpack("killed");
  ExpectRecordRefused(path_ + "/SHALE");
}

TEST_F(NewerFormatTest, Owner) {
  Unpack("killed");
  ExpectRecordRefused(OnlyFile("OWNER"));
}

TEST_F(NewerFormatTest, WalEnd) {
  Unpack("killed");
  std::string page = ReadFile(EndOfWal());
  page.at(8) = 99;
  ExpectRefused(EndOfWal(), page, "99", bookkeeping_);
}

// Such a recovery passes over a WAL that it cannot read, and then deletes it.
TEST_F(NewerFormatTest, WalEndWithoutParanoidChecks) {
  Unpack("killed");
  options_.paranoid_checks = false;
  const std::string end = EndOfWal();
  const std::string released = ReadFile(end);
  WriteFile(end, std::string(released).replace(8, 1, 1, 99));
  EXPECT_TRUE(FailsWith(Open(), {"version 99", "newer Shale"}));
  Close();
  WriteFile(end, released);
  ASSERT_OK(Open());
  ExpectModels();
}

// The table at `path`, with another version in its property and a checksum to
// match.
std::string WithRowIndexVersion(const std::string& path, uint64_t version) {
  std::string bytes = ReadFile(path);
  const Options options;
  SstFileReader table(options);
  EXPECT_OK(table.Open(path));
  const std::string property =
      table.GetTableProperties()->user_collected_properties.at(
          kRowIndexProperty);
  std::unique_ptr<RandomAccessFileReader> file;
  EXPECT_OK(RandomAccessFileReader::Create(FileSystem::Default(), path,
                                           FileOptions(), &file, nullptr));
  BlockHandle block;
  EXPECT_OK(FindMetaBlockInFile(
      file.get(), bytes.size(), kBlockBasedTableMagicNumber,
      ImmutableOptions(options), ReadOptions(), kPropertiesBlockName, &block));
  const auto checksum = [&] {
    return ComputeBuiltinChecksum(kCRC32c, &bytes[block.offset()],
                                  block.size() + 1);
  };
  // What is stored is the checksum plus a number for the block's place.
  char* const stored = &bytes[block.offset() + block.size() + 1];
  const uint32_t added = DecodeFixed32(stored) - checksum();
  EncodeFixed64(&bytes.at(bytes.find(property, block.offset())), version);
  EncodeFixed32(stored, checksum() + added);
  return bytes;
}

TEST_F(NewerFormatTest, RowIndex) {
  Unpack("cells_on_nvm");
  std::string cell;
  for (const auto& entry : fs::directory_iterator(path_)) {
    if (entry.is_symlink() && entry.path().extension() == ".sst") {
      cell = fs::read_symlink(entry);
    }
  }
  ExpectRefused(cell, WithRowIndexVersion(cell, kRowIndexVersion + 1),
                std::to_string(kRowIndexVersion + 1), bookkeeping_);
}

// FORMAT gives the version of all that the server stores, META included.
TEST_F(NewerFormatTest, ServerLayout) {
  Unpack("remote");
  server_.Stop();
  const std::string format = root_ / "server/FORMAT";
  const std::string released = ReadFile(format);
  WriteFile(format, "shale-server layout 99\n");
  // This layout's server would take it for an orphan.
  WriteFile(
      fs::path(OnlyFile("META")).replace_filename("data") / "0123456789abcdef",
      "of layout 99");
  const Model before = Snapshot({});
  const Status s = server_.Start();
  EXPECT_TRUE(FailsWith(s, {format, "layout 99"}));
  EXPECT_TRUE(s.IsNotSupported());
  ExpectSame(before, Snapshot({}));

  WriteFile(format, released);
  ASSERT_OK(server_.Start());
  ASSERT_OK(Open());
  ExpectModels();
}

// Greets each client as a server of protocol 99 might, with more fields.
class NewerServer {
 public:
  explicit NewerServer(const std::string& path)
      : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_un address{AF_UNIX, {}};
    path.copy(address.sun_path, sizeof(address.sun_path) - 1);
    fs::remove(path);
    EXPECT_EQ(bind(socket_.get(), reinterpret_cast<sockaddr*>(&address),
                   sizeof(address)),
              0);
    EXPECT_EQ(listen(socket_.get(), 8), 0);
    thread_ = std::thread([this] { Serve(); });
  }

  ~NewerServer() {
    shutdown(socket_.get(), SHUT_RDWR);
    thread_.join();
  }

 private:
  void Serve() {
    std::string body = "SHALERMT";
    PutFixed32(&body, 99);
    body += "fields of the future";
    std::string greeting;
    PutFixed32(&greeting, static_cast<uint32_t>(body.size()));
    greeting += std::string(8, '\0') + body;
    for (;;) {
      const Descriptor client(accept(socket_.get(), nullptr, nullptr));
      if (!client.valid()) {
        return;
      }
      send(client.get(), greeting.data(), greeting.size(), MSG_NOSIGNAL);
      char byte = 0;
      EXPECT_LE(read(client.get(), &byte, 1), 0) << "the client went on";
    }
  }

  const Descriptor socket_;
  std::thread thread_;
};

TEST_F(NewerFormatTest, Protocol) {
  Unpack("remote");
  server_.Stop();
  const Model before = Snapshot({});
  {
    const NewerServer newer(root_ / "socket");
    for (const bool read_only : {true, false}) {
      const Status s = Open(read_only);
      EXPECT_TRUE(FailsWith(s, {"protocol version 99"}));
      EXPECT_TRUE(s.IsNotSupported()) << s.ToString();
    }
    ExpectSame(before, Snapshot({}));
    EXPECT_TRUE(FailsWith(DestroyDB(path_, Options(options_, {}), descriptors_),
                          {"protocol version 99"}));
  }
  // Stock's DestroyDB starts a LOG before all else.
  ExpectSame(before, Snapshot({"LOG"}));
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
