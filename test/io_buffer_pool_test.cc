#include "shale/env/io_buffer_pool.h"

#include <sys/mman.h>

#include <cstring>
#include <thread>

#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

bool IsMapped(void* page) { return msync(page, 1, MS_ASYNC) == 0; }

TEST(IoBufferPoolTest, ServesOnlyLargeBuffersOfTheThreadThatUsesIt) {
  const auto pool = std::make_shared<IoBufferPool>();
  {
    const IoBufferPool::Use use(pool.get());
    EXPECT_NE(NewIoBuffer(64 * kKiB), nullptr);
    std::thread([] { EXPECT_NE(NewIoBuffer(kMiB), nullptr); }).join();
    EXPECT_EQ(pool->buffers_taken(), 0U);
    EXPECT_NE(NewIoBuffer(kMiB), nullptr);
  }
  EXPECT_NE(NewIoBuffer(kMiB), nullptr);
  EXPECT_EQ(pool->buffers_taken(), 1U);
}

TEST(IoBufferPoolTest, BuffersStartOnAHugePageAndHoldWhatWasAsked) {
  const auto pool = std::make_shared<IoBufferPool>();
  for (const size_t bytes : {uint64_t{1}, kMiB, 2 * kMiB + 256 * kKiB,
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

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale
