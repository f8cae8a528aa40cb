// What the tier asks of the kernel for its sockets and files.

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "shale/test/remote/fixture.h"

namespace {

struct Alignment {
  uint32_t memory;
  uint32_t offset;
};
std::atomic<const Alignment*> stated_alignment{nullptr};

}  // namespace

// Stands in for a file system whose direct IO needs stated_alignment.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int statx(int directory, const char* path, int flags, unsigned mask,
                     struct statx* status) noexcept {
  const auto result = static_cast<int>(
      syscall(SYS_statx, directory, path, flags, mask, status));
  const Alignment* alignment = stated_alignment;
  if (alignment != nullptr && (mask & STATX_DIOALIGN) != 0) {
    status->stx_mask |= STATX_DIOALIGN;
    status->stx_dio_mem_align = alignment->memory;
    status->stx_dio_offset_align = alignment->offset;
  }
  return result;
}

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class Kernel : public RemoteTest {
 protected:
  // This process's descriptors whose target starts with `prefix`.
  static std::vector<int> DescriptorsOf(const std::string& prefix) {
    std::vector<int> found;
    for (const auto& entry :
         std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code gone;
      if (Slice(std::filesystem::read_symlink(entry, gone).string())
              .starts_with(prefix)) {
        found.push_back(std::stoi(entry.path().filename()));
      }
    }
    return found;
  }

  static int Option(int fd, int level, int name) {
    int value = -1;
    socklen_t size = sizeof(value);
    getsockopt(fd, level, name, &value, &size);
    return value;
  }
};
INSTANTIATE_TEST_SUITE_P(On, Kernel, testing::Values("tcp", "tls"),
                         [](const auto& test) { return test.param; });

TEST_P(Kernel, BothEndsProbeAnIdleConnection) {
  const std::vector<int> inherited = DescriptorsOf("socket:");
  Start();
  uint64_t ends = 0;
  for (const int fd : DescriptorsOf("socket:")) {
    if (std::count(inherited.begin(), inherited.end(), fd) == 0 &&
        Option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP &&
        Option(fd, SOL_SOCKET, SO_ACCEPTCONN) == 0) {
      ++ends;
      EXPECT_EQ(Option(fd, SOL_SOCKET, SO_KEEPALIVE), 1);
      EXPECT_EQ(Option(fd, IPPROTO_TCP, TCP_KEEPIDLE) +
                    Option(fd, IPPROTO_TCP, TCP_KEEPINTVL) *
                        Option(fd, IPPROTO_TCP, TCP_KEEPCNT),
                30);
    }
  }
  EXPECT_EQ(ends, 4);  // The session's connection and one lane.
}

TEST_P(Kernel, DirectIoIsUsedOnlyWherePagesSuitIt) {
  server_.options().residency = Residency::kNothing;
  Start();
  const std::string dir = Canonical(server_.options().dir);
  if (!Descriptor(open((dir + "/FORMAT").c_str(), O_RDONLY | O_DIRECT))
           .valid()) {
    GTEST_SKIP() << dir << " has no direct IO";
  }
  const std::string data = RandomBytes(100000, 1);
  ASSERT_OK(Put(*space_, "file", data));
  static constexpr std::pair<Alignment, bool> kCases[] = {{{512, 4096}, true},
                                                          {{512, 16384}, false},
                                                          {{65536, 512}, false},
                                                          {{0, 0}, false}};
  for (const auto& [alignment, direct] : kCases) {
    server_.Stop();
    stated_alignment = &alignment;
    EXPECT_OK(server_.Start());
    EXPECT_TRUE(Reads(*Open(*space_, "file"), data, 5000, 100));
    stated_alignment = nullptr;
    EXPECT_EQ(server_.Metric("disk_reads_total"), 1);
    const std::vector<int> fds =
        DescriptorsOf(dir + "/namespaces/" + kId + "/data/");
    ASSERT_EQ(fds.size(), 1);
    EXPECT_EQ((fcntl(fds[0], F_GETFL) & O_DIRECT) != 0, direct);
  }
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
