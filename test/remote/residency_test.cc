// What is in the pool, how it is read, and what happens when it changes.

#include <atomic>
#include <random>

#include "shale/test/remote/fixture.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class Pool : public RemoteTest {
 protected:
  Pool() {
    server_.options().memory = 8 << 20;
    server_.options().period = Millis(10);
    server_.options().session_timeout = Millis(600000);
  }
};
ON_EVERY_TRANSPORT(Pool);

TEST_P(Pool, NewFileIsReadWithoutTheDisk) {
  Start();
  const std::string data = RandomBytes((2 << 20) + 100, 1);
  ASSERT_OK(Put(*space_, "file", data));
  ASSERT_TRUE(MetricReaches("promotions_total", 3));
  const auto file = Open(*space_, "file");
  ASSERT_TRUE(!HasPool() || BecomesOneSided(*client_, *file, 2 << 20, Bulk()));
  const uint64_t rpcs = server_.Metric("read_requests_total");
  for (size_t i = 0; i < 100; ++i) {
    ASSERT_TRUE(Reads(*file, data, i * 20001, 4096));
  }
  EXPECT_EQ(server_.Metric("read_requests_total") - rpcs, HasPool() ? 0 : 100);
  EXPECT_EQ(server_.Metric("disk_reads_total"), 0);
  EXPECT_EQ(file->Prefetch(0, 9 << 20, IOOptions(), nullptr).ok(),
            GetParam() == "shm");
}

TEST_P(Pool, SmallFilesShareFrames) {
  Start();
  for (int i = 0; i < 40; ++i) {
    ASSERT_OK(Put(*space_, std::to_string(i), RandomBytes(20000, i)));
  }
  ASSERT_TRUE(MetricReaches("promotions_total", 40));
  EXPECT_TRUE(MetricReaches("resident_bytes", 40 * (32 << 10)));
  for (int i = 0; i < 40; ++i) {
    EXPECT_TRUE(Holds(*space_, std::to_string(i), RandomBytes(20000, i)));
  }
  EXPECT_EQ(server_.Metric("disk_reads_total"), 0);
}

TEST_P(Pool, PointReadsPromoteAndBulkReadsDoNot) {
  Start();
  const std::string data = RandomBytes(12 << 20, 2);
  ASSERT_OK(Put(*space_, "file", data));
  ASSERT_TRUE(MetricReaches("promotions_total", 8));
  const auto file = Open(*space_, "file");
  for (int i = 0; i < 100; ++i) {
    ASSERT_TRUE(Reads(*file, data, 10 << 20, 100, Bulk()));
  }
  EXPECT_EQ(server_.Metric("bulk_read_requests_total"), 100);
  EXPECT_TRUE(file->Prefetch(10 << 20, 1, Bulk(), nullptr).IsNotSupported());
  for (int i = 0; i < 50; ++i) {
    ASSERT_TRUE(Reads(*file, data, 11 << 20, 100));
  }
  ASSERT_TRUE(MetricReaches("accesses_total", 50));
  ASSERT_TRUE(MetricReaches("promotions_total", 9));
  EXPECT_EQ(server_.Metric("evictions_total"), 1);
  const uint64_t disk_reads = server_.Metric("disk_reads_total");
  EXPECT_TRUE(Reads(*file, data, 11 << 20, 100, Bulk()));
  EXPECT_EQ(server_.Metric("disk_reads_total"), disk_reads);
  EXPECT_TRUE(Reads(*file, data, 10 << 20, 100, Bulk()));
  EXPECT_EQ(server_.Metric("disk_reads_total"), disk_reads + 1);
}

TEST_P(Pool, BatchesWorkWithoutIoUring) {
  server_.options().use_io_uring = false;
  server_.options().residency = Residency::kNothing;
  Start();
  const std::string data = RandomBytes(2 << 20, 3);
  ASSERT_OK(Put(*space_, "file", data));
  EXPECT_TRUE(Reads(*Open(*space_, "file"), data, kUnitSize - 9, 99));
  EXPECT_EQ(server_.Metric("read_requests_total"), 1);
  EXPECT_EQ(server_.Metric("disk_reads_total"), 2);
  EXPECT_EQ(server_.Metric("ring_reads_total"), 0);
}

// The transports that read one-sidedly.
class OneSided : public Pool {
 protected:
  void UseMagic() {
    server_.options().reuse_guard = ReuseGuard::kAcknowledgments;
    server_.options().acknowledge_timeout = Millis(600000);
  }
  std::string MagicBytes(size_t size) {
    const std::string word = Encode(NewLink()->welcome().magic);
    std::string bytes;
    while (bytes.size() < size) {
      bytes += word;
    }
    return bytes;
  }

  struct RaceResult {
    std::atomic<uint64_t> reads{0};
    std::atomic<uint64_t> wrong{0};
    std::atomic<uint64_t> one_sided{0};
    std::atomic<uint64_t> magic_misses{0};
    std::atomic<bool> over{false};
  };
  void Race(uint64_t reads, RaceResult* result);
  void ReadUntilOver(const std::vector<std::string>& contents, uint64_t seed,
                     RaceResult* result);
  void ExpectCleanRace(uint64_t reads);
};

INSTANTIATE_TEST_SUITE_P(On, OneSided, testing::ValuesIn(OneSidedTransports()),
                         [](const auto& test) { return test.param; });

TEST_P(OneSided, OnlyPagesThatHoldMagicAreFetchedAgain) {
  UseMagic();
  Start();
  std::string data = RandomBytes(64 * kPageSize, 4);
  data.replace(3 * kPageSize + 2048, 2048, MagicBytes(2048));
  data.replace(9 * kPageSize + 808, 8, MagicBytes(8));
  ASSERT_OK(Put(*space_, "file", data));
  const auto file = Open(*space_, "file");
  ASSERT_TRUE(BecomesOneSided(*client_, *file, 0, Bulk()));
  const ClientStats before = client_->GetStats();
  EXPECT_TRUE(Reads(*file, data, 5, 20 * kPageSize));
  EXPECT_TRUE(Reads(*file, data, 9 * kPageSize + 811, 1));
  const ClientStats after = client_->GetStats();
  EXPECT_EQ(after.magic_misses - before.magic_misses, 2);
  EXPECT_EQ(after.rpc_read_bytes - before.rpc_read_bytes, 2 * kPageSize + 1);
}

TEST_P(OneSided, StoppedClientNeitherBlocksEvictionNorReadsWrongBytes) {
  Start();
  const std::string cold = RandomBytes(8 << 20, 5);
  const std::string hot = RandomBytes(8 << 20, 6);
  ASSERT_OK(Put(*space_, "cold", cold));
  ASSERT_TRUE(MetricReaches("promotions_total", 8));
  ASSERT_OK(Put(*space_, "hot", hot));
  // It learns the table when it opens the file, and never again.
  const auto stopped = Connect(std::chrono::hours(1));
  const auto stale = Open(*OpenReadOnly(*stopped), "cold");
  ASSERT_TRUE(BecomesOneSided(*stopped, *stale, 7 << 20, Bulk()));

  const auto file = Open(*space_, "hot");
  ASSERT_TRUE(BecomesOneSided(*client_, *file, 0, IOOptions()));
  EXPECT_TRUE(Reads(*stale, cold, 0, cold.size(), Bulk()));
  if (GetParam() == "rdma") {
    EXPECT_EQ(server_.Metric("lagging_sessions_total"), 1);
    EXPECT_GE(stopped->GetStats().reconnects, 1);
  } else {
    EXPECT_EQ(stopped->GetStats().magic_misses, 1);
  }
}

// Stays on a unit for as long as it is resident, so as to be there when it is
// evicted. Its reads are bulk, or they would keep the unit hot.
void OneSided::ReadUntilOver(const std::vector<std::string>& contents,
                             uint64_t seed, RaceResult* result) {
  const auto client = Connect();
  const auto space = OpenReadOnly(*client);
  std::vector<std::unique_ptr<FSRandomAccessFile>> files(contents.size());
  for (size_t i = 0; i < files.size(); ++i) {
    files[i] = Open(*space, std::to_string(i));
  }
  std::mt19937_64 random(seed);
  std::string scratch(kUnitSize + 1, '\0');
  const IOOptions bulk = Bulk();
  while (!result->over) {
    const size_t index = random() % files.size();
    const std::string& data = contents[index];
    const uint64_t unit = random() % UnitCount(data.size());
    const uint64_t length = UnitLength(data.size(), unit);
    const ClientStats before = client->GetStats();
    for (size_t run = 1;
         !result->over && client->GetStats().rpc_reads == before.rpc_reads;
         run = std::min<size_t>(2 * run, 64)) {
      for (size_t i = 0; i < run; ++i) {
        const uint64_t dice = random();
        const uint64_t powers = dice % 1024 == 0 ? 21 : 14;
        const size_t size = std::max<size_t>(
            1, (size_t{1} << (dice >> 10) % powers) + (dice >> 20) % 3 - 1);
        // Only the largest reads cross into the next unit.
        const uint64_t room = size < length ? length - size + 1 : length;
        const uint64_t offset = unit * kUnitSize + (dice >> 32) % room;
        Slice got;
        const IOStatus s = files[index]->Read(offset, size, bulk, &got,
                                              scratch.data(), nullptr);
        const Slice wanted(&data[offset], std::min(size, data.size() - offset));
        if (!s.ok()) {
          ADD_FAILURE() << s.ToString();
          result->over = true;
        } else if (got != wanted) {
          ++result->wrong;
        }
      }
      result->reads += run;
    }
    const ClientStats after = client->GetStats();
    result->one_sided += after.one_sided_reads - before.one_sided_reads;
    result->magic_misses += after.magic_misses - before.magic_misses;
  }
}

// Runs until the first wrong byte, or enough reads, evictions and reads that
// met one.
void OneSided::Race(uint64_t reads, RaceResult* result) {
  server_.options().period = Millis(2);
  Start();
  std::vector<std::string> contents;
  for (const size_t size : {(4 << 20) + 1, (4 << 20) - 1, 4 << 20, 3 << 20,
                            (512 << 10) + 1, (64 << 10) - 1, 16 << 10}) {
    contents.push_back(RandomBytes(size, size));
  }
  // Data that equals the pattern: a page, two half pages, and a unit's end.
  contents[0].replace(8 * kPageSize, kPageSize, MagicBytes(kPageSize));
  contents[1].replace(kUnitSize + 2048, kPageSize, MagicBytes(kPageSize));
  contents[2].replace(3 * kUnitSize - 64, 64, MagicBytes(64));
  const auto link = NewLink();
  for (size_t i = 0; i < contents.size(); ++i) {
    ASSERT_OK(Put(*space_, std::to_string(i), contents[i]));
    FileRecord record;
    ASSERT_OK(link->Call(OpenRequest{kId, std::to_string(i), i + 1}, Never(),
                         &record));
  }
  std::vector<std::thread> readers(2);
  for (size_t i = 0; i < readers.size(); ++i) {
    readers[i] = std::thread([&, i] { ReadUntilOver(contents, i, result); });
  }
  // Claim that one unit after another is by far the hottest.
  std::mt19937_64 random(1);
  while (!result->over && result->wrong == 0 &&
         (result->one_sided < reads || result->magic_misses < 50 ||
          server_.Metric("evictions_total") < 200)) {
    const size_t index = random() % contents.size();
    const auto unit =
        static_cast<uint32_t>(random() % UnitCount(contents[index].size()));
    PollReply reply;
    result->over =
        !link->control()
             .Call(PollRequest{0, {}, {{index + 1, unit, 1000000}}, {}},
                   Never(), &reply)
             .ok();
    std::this_thread::sleep_for(Millis(GetParam() == "rdma" ? 20 : 2));
  }
  result->over = true;
  for (std::thread& reader : readers) {
    reader.join();
  }
  printf(
      "%zu reads, %zu one-sided, %zu magic misses, %zu evictions, %zu wrong\n",
      result->reads.load(), result->one_sided.load(),
      result->magic_misses.load(), server_.Metric("evictions_total"),
      result->wrong.load());
}

void OneSided::ExpectCleanRace(uint64_t reads) {
#ifdef __SANITIZE_THREAD__
  reads /= 20;
#endif

  RaceResult result;
  Race(reads, &result);
  EXPECT_EQ(result.wrong, 0);
  EXPECT_GE(result.one_sided, reads);
  EXPECT_GE(result.magic_misses, 50);
}

TEST_P(OneSided, RacingEvictionReturnsNoWrongByte) {
  ExpectCleanRace(GetParam() == "rdma" ? 50000 : 10000000);
}

// Runs rdma's guard over shm, at a rate that Soft-RoCE cannot reach.
class MagicOverShm : public OneSided {};
INSTANTIATE_TEST_SUITE_P(On, MagicOverShm, testing::Values("shm"),
                         [](const auto& test) { return test.param; });

TEST_P(MagicOverShm, RacingEvictionReturnsNoWrongByte) {
  UseMagic();
  ExpectCleanRace(2000000);
}

TEST_P(OneSided, RacingEvictionReturnsWrongBytesWhenReuseIsUnguarded) {
  server_.options().reuse_guard = ReuseGuard::kUnguarded;
  RaceResult result;
  Race(GetParam() == "rdma" ? 500000 : 50000000, &result);
  EXPECT_GT(result.wrong, 0);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
