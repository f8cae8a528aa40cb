// The parts that need no server.

#include <numeric>
#include <random>

#include "shale/remote/server/policy.h"
#include "shale/test/remote/fixture.h"
#include "shale/test/remote/parse_message.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

TEST(RemoteSettings, Uris) {
  for (const char* uri :
       {"shm:///run/shale.sock", "tcp://memory-1:7000",
        "rdma://192.0.2.1:65535", "tcp://[::1]:1", "tls://memory-1:7001"}) {
    Endpoint endpoint;
    EXPECT_OK(ValidateUri(uri));
    ASSERT_OK(ParseEndpoint(uri, &endpoint));
    EXPECT_EQ(endpoint.ToUri(), uri);
  }
  for (const char* uri :
       {"", "host:1", "udp://h:1", "shm://relative", "shm://", "shm:///",
        "tcp://", "tcp://h", "tcp://:1", "tcp://h:", "tcp://h:0", "tcp://h:-1",
        "tcp://h:65536", "tcp://h:1/x", "tcp://::1:1", "rdma://[::1]",
        "tls://h"}) {
    EXPECT_TRUE(Failed(ValidateUri(uri), Code::kInvalid, "bad URI")) << uri;
  }
  EXPECT_TRUE(Failed(ValidateUri("shm:///" + std::string(107, 'x')),
                     Code::kInvalid, "107"));
}

TEST(RemoteProtocol, BytesAreAsDrawn) {
  EXPECT_EQ(Slice(Encode(ReadRequest{{1, "ab", 2}, true, {{0x0304, 5}}}))
                .ToString(/*hex=*/true),
            "0100000000000000"
            "020000006162"
            "0200000000000000"
            "01"
            "01000000"
            "0403000000000000"
            "05000000");
  const PollRequest fullest{
      0, std::vector<FileRef>(PollRequest::kMaxWatches, {1, kId, 1}),
      std::vector<UnitCountReport>(PollRequest::kMaxReports),
      std::vector<uint64_t>(PollRequest::kMaxCloses)};
  EXPECT_LE(Encode(fullest).size(), kMaxBodySize);
  EXPECT_LE(Encode(PollReply{std::vector<TableChange>(PollReply::kMaxChanges)})
                .size(),
            kMaxBodySize);

  Greeting greeting;
  greeting.version = 9;
  EXPECT_TRUE(Failed(DecodeGreeting(Encode(greeting) + "more", &greeting),
                     Code::kNotSupported, "version 9"));
}

TEST(RemoteProtocol, MutatedMessagesParseExactlyOrNotAtAll) {
  const std::string seeds[] = {
      Encode(PollRequest{1, {{1, kId, 2}}, {{1, 2, 3}}, {4}}),
      Encode(ReadRequest{{1, kId, 2}, true, {{3, 4}, {5, 6}}}),
      Encode(NamespacePage{{{kId, "host", "path"}}})};
  std::mt19937 random(1);
  size_t parsed = 0;
  for (int i = 0; i < 20000; ++i) {
    std::string bytes = seeds[i % 3];
    bytes[random() % bytes.size()] = static_cast<char>(random());
    if (i % 5 == 0) {
      bytes.resize(random() % (bytes.size() + 4));
    }
    const ParseResult result = ParseAsEveryMessage(bytes);
    ASSERT_TRUE(result.faithful) << Slice(bytes).ToString(true);
    parsed += result.parsed > 0;
  }
  EXPECT_GT(parsed, 5000);
  EXPECT_LT(parsed, 19000);
}

// Replays a reader that copies upwards byte by byte, against a fill that runs
// downwards and passes the given word while the reader is at the given byte.
TEST(RemoteMagic, NoInterleavingWithTheFillIsTrusted) {
  constexpr uint64_t kMagic = 0x1122334455667788;
  constexpr uint32_t kLength = kPageSize + 24;
  const std::string data = RandomBytes(kLength, 1);
  std::string filled(kLength, '\0');
  FillWithMagic(filled.data(), kLength, kMagic);
  size_t trusted = 0;
  size_t condemned = 0;
  for (uint32_t begin = kPageSize - 18; begin < kLength; ++begin) {
    for (uint32_t end = begin + 1; end <= kLength; ++end) {
      const Span span = CheckableSpan({begin, end}, kLength);
      for (uint32_t lost = span.begin; lost <= span.end; ++lost) {
        // Bytes from `lost` on were read after the fill had passed them.
        const std::string copy = data.substr(span.begin, lost - span.begin) +
                                 filled.substr(lost, span.end - lost);
        const PageSet pages =
            FindMagicPages(copy.data(), {begin, end}, kLength, kMagic);
        for (uint32_t at = std::max(begin, lost); at < end; ++at) {
          ASSERT_TRUE(pages[at / kPageSize])
              << begin << " " << end << " " << at;
        }
        ++(pages.none() ? trusted : condemned);
        ASSERT_TRUE(lost < span.end || pages.none());
      }
    }
  }
  EXPECT_GT(trusted, 0);
  EXPECT_GT(condemned, 0);
}

class RemotePolicy : public testing::Test {
 protected:
  void Add(size_t count, float heat, uint32_t size_class) {
    units_.insert(units_.end(), count, {heat, size_class, {}});
  }
  // Carries out a plan, and returns how many units it loaded.
  size_t Settle() {
    const Plan plan = PlanResidency(units_, 1000, &allocator_);
    for (const size_t unit : plan.evictions) {
      EXPECT_TRUE(units_[unit].granule);
      units_[unit].granule.reset();
    }
    for (const Plan::Load& load : plan.loads) {
      units_[load.unit].granule = load.granule;
    }
    return plan.loads.size();
  }

  static constexpr uint32_t kWhole = kSizeClasses - 1;
  FrameAllocator allocator_{4};
  std::vector<RankedUnit> units_;
};

TEST_F(RemotePolicy, SwapsOnlyForAClearGain) {
  Add(4, 100, kWhole);
  EXPECT_EQ(Settle(), 4);
  Add(1, 115, kWhole);
  EXPECT_EQ(Settle(), 0);
  units_[2].heat = 50;
  EXPECT_EQ(Settle(), 1);
  EXPECT_FALSE(units_[2].granule);
}

TEST_F(RemotePolicy, SmallUnitsTakeAFrameOnlyIfHotterTogether) {
  Add(4, 100, kWhole);
  Settle();
  Add(3, 20, 0);
  EXPECT_EQ(Settle(), 0);
  Add(20, 20, 0);
  EXPECT_EQ(Settle(), 23);
  EXPECT_EQ(Settle(), 0);
  EXPECT_EQ(allocator_.used_bytes(), 3 * kUnitSize + 23 * kGranuleSize);
}

TEST_F(RemotePolicy, ColdSmallUnitGivesUpItsFrame) {
  Add(1, 5, 0);
  Add(3, 100, kWhole);
  Settle();
  Add(1, 1000, kWhole);
  EXPECT_EQ(Settle(), 1);
  EXPECT_EQ(allocator_.used_bytes(), 4 * kUnitSize);
}

TEST_F(RemotePolicy, SlotsNeverOverlapAndPlansConverge) {
  std::mt19937 random(1);
  for (int i = 0; i < 150; ++i) {
    Add(1, 0, random() % kSizeClasses);
  }
  for (int round = 0; round < 300; ++round) {
    for (int i = 0; i < 30; ++i) {
      units_[random() % units_.size()].heat =
          static_cast<float>(random() % (1 << random() % 14));
    }
    int plans = 0;
    while (Settle() > 0) {
      ASSERT_LT(++plans, 20) << "round " << round;
    }
    std::vector<int> owners(4 * kGranulesPerFrame);
    for (const RankedUnit& unit : units_) {
      for (uint32_t i = 0; unit.granule && i < 1U << unit.size_class; ++i) {
        ASSERT_EQ(owners.at(*unit.granule + i)++, 0);
      }
    }
    ASSERT_EQ(std::accumulate(owners.begin(), owners.end(), 0) * kGranuleSize,
              allocator_.used_bytes());
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
