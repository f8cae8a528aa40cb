#include "shale/env/io_buffer_pool.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <set>
#include <thread>
#include <vector>

#include "shale/hooks/direct_io.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

bool IsMapped(void* page) { return msync(page, 1, MS_ASYNC) == 0; }

TEST(IoBufferPoolTest, ServesOnlyLargeBuffersOfTheThreadThatUsesIt) {
  const auto pool = std::make_shared<IoBufferPool>();
  {
    const DirectBuffers use(pool.get());
    EXPECT_NE(NewIoBuffer(16 * kKiB), nullptr);
    std::thread([] { EXPECT_NE(NewIoBuffer(kMiB), nullptr); }).join();
    EXPECT_EQ(pool->buffers_taken(), 0U);
    const DirectBuffers nested(nullptr);
    EXPECT_NE(NewIoBuffer(kMiB), nullptr);
  }
  EXPECT_NE(NewIoBuffer(kMiB), nullptr);
  EXPECT_EQ(pool->buffers_taken(), 1U);
}

TEST(IoBufferPoolTest, LargeBuffersStartOnAHugePageAndHoldWhatWasAsked) {
  const auto pool = std::make_shared<IoBufferPool>();
  for (const size_t bytes : {672 * kKiB + 1, kMiB, 2 * kMiB + 256 * kKiB,
                             2 * kMiB + 256 * kKiB + 1, 9 * kMiB}) {
    const FSAllocationPtr one = pool->Take(bytes);
    const FSAllocationPtr other = pool->Take(bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(one.get()) % (2 * kMiB), 0U);
    std::memset(one.get(), 'a', bytes);
    std::memset(other.get(), 'b', bytes);
    EXPECT_EQ(Slice(static_cast<char*>(one.get()), bytes),
              std::string(bytes, 'a'));
  }
}

TEST(IoBufferPoolTest, SmallBuffersShareHugePagesAndAreTrimmedOneByOne) {
  for (const auto& [bytes, pages] : {std::pair(uint64_t{1}, 1U),
                                     {84 * kKiB, 1U},
                                     {84 * kKiB + 1, 2U},
                                     {260 * kKiB, 4U},
                                     {672 * kKiB, 8U}}) {
    const auto pool = std::make_shared<IoBufferPool>();
    std::vector<FSAllocationPtr> buffers(24);
    std::set<uintptr_t> used;
    for (size_t i = 0; i < buffers.size(); ++i) {
      buffers[i] = pool->Take(bytes);
      std::memset(buffers[i].get(), static_cast<int>(i), bytes);
      used.insert(reinterpret_cast<uintptr_t>(buffers[i].get()) / (2 * kMiB));
      EXPECT_EQ(reinterpret_cast<uintptr_t>(buffers[i].get()) % getpagesize(),
                0U)
          << "munmap would take a part of its neighbour";
    }
    if (getpagesize() == 4 * kKiB) {
      EXPECT_EQ(used.size(), pages) << bytes;
    }

    void* const freed = buffers[0].get();
    buffers[0] = FSAllocationPtr();
    pool->Trim();
    EXPECT_FALSE(IsMapped(freed));
    for (size_t i = 1; i < buffers.size(); ++i) {
      EXPECT_EQ(Slice(static_cast<char*>(buffers[i].get()), bytes),
                std::string(bytes, static_cast<char>(i)));
    }
  }
}

TEST(IoBufferPoolTest, FreeBuffersAreReusedUntilTrimmed) {
  auto pool = std::make_shared<IoBufferPool>();
  FSAllocationPtr held = pool->Take(kMiB);
  FSAllocationPtr returned = pool->Take(kMiB);
  void* const freed = returned.get();
  returned = FSAllocationPtr();
  EXPECT_EQ(pool->Take(2 * kMiB).get(), freed);
  pool->Trim();
  EXPECT_FALSE(IsMapped(freed));

  pool.reset();
  void* const last = held.get();
  EXPECT_TRUE(IsMapped(last)) << "a buffer may outlive its DB";
  held = FSAllocationPtr();
  EXPECT_FALSE(IsMapped(last));
}

// Runs `body` on a thread that stays on `core`.
void OnCore(int core, const std::function<void()>& body) {
  std::thread([&] {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    ASSERT_EQ(sched_setaffinity(0, sizeof(only), &only), 0);
    body();
  }).join();
}

TEST(IoBufferPoolTest, ACoreLooksOnOtherShelvesOnlyWhenItsOwnIsEmpty) {
  if (port::PhysicalCoreID() < 0) {
    GTEST_SKIP() << "on this kind of CPU RocksDB takes a core at random";
  }
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
  IoBufferPool pool;
  std::set<void*> buffers;
  uint64_t cores = 0;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) {
      ++cores;
      OnCore(core, [&] {
        for (int i = 0; i < 100; ++i) {
          buffers.insert(pool.Take(kMiB).get());
        }
      });
    }
  }
  EXPECT_EQ(pool.buffers_taken(), 100 * cores);
  EXPECT_GE(pool.shelf_misses(), 1U);
  EXPECT_LE(pool.shelf_misses(), cores);
  EXPECT_EQ(buffers.size(), 1U) << "a free buffer serves any core";
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
