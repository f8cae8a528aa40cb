// How callers share a client's connections, and what locks that takes.

#include <dlfcn.h>
#include <pthread.h>

#include <list>
#include <set>

#include "shale/test/remote/fixture.h"

namespace {
thread_local uint64_t mutexes_locked = 0;
}  // namespace

// Sees every mutex of the process, the library's included.
extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static const auto real = reinterpret_cast<decltype(&pthread_mutex_lock)>(
      dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++mutexes_locked;
  return real(mutex);
}

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

class Lanes : public RemoteTest {
 protected:
  Lanes() { server_.options().session_timeout = Millis(600000); }

  void ExpectPoolReadsToLockNothing() {
    Start();
    const std::string data = RandomBytes(kUnitSize, 1);
    ASSERT_OK(Put(*space_, "file", data));
    const auto file = Open(*space_, "file");
    ASSERT_TRUE(BecomesOneSided(*client_, *file, 0, Bulk()));
    const auto read = [&] {
      const uint64_t locked = mutexes_locked;
      const uint64_t hits = client_->GetStats().one_sided_reads;
      std::string scratch(300000, '\0');
      for (size_t i = 0; i < 20; ++i) {
        EXPECT_TRUE(Reads(*file, data, i * 20001, 4096));
        EXPECT_TRUE(Reads(*file, data, i * 20001, 100, Bulk()));
      }
      std::array<FSReadRequest, 2> requests;
      for (size_t i = 0; i < requests.size(); ++i) {
        requests[i].offset = i * 400000;
        requests[i].len = scratch.size() / 2;  // More than one round trip.
        requests[i].scratch = &scratch[i * requests[i].len];
      }
      EXPECT_OK(file->MultiRead(requests.data(), 2, IOOptions(), nullptr));
      EXPECT_EQ(mutexes_locked - locked, 0);
      EXPECT_EQ(client_->GetStats().one_sided_reads - hits, 42);
      EXPECT_TRUE(requests[1].result == data.substr(400000, requests[1].len));
    };
    read();
    std::thread(read).join();  // Its lane is the one that this thread left.

    // The count does see the client's locks.
    const uint64_t locked = mutexes_locked;
    EXPECT_TRUE(client_->connected());
    EXPECT_EQ(mutexes_locked - locked, 1);
  }
};
ON_EVERY_TRANSPORT(Lanes);

TEST_P(Lanes, BulkBorrowersAreLimitedAndWaitersGetWhatComesBack) {
  Start();
  const auto link = NewLink();
  std::list<Link::Lane> held(kMaxBulkLanes);
  for (Link::Lane& lane : held) {
    ASSERT_OK(link->Borrow(/*bulk=*/true, Never(), &lane));
  }
  {
    Link::Lane point;
    EXPECT_FALSE(link->TryBorrow(/*bulk=*/false, &point));
    ASSERT_OK(link->Borrow(/*bulk=*/false, Never(), &point));
  }
  Link::Lane extra;
  EXPECT_FALSE(link->TryBorrow(/*bulk=*/true, &extra));
  EXPECT_TRUE(Failed(link->Borrow(/*bulk=*/true, After(Millis(1)), &extra),
                     Code::kTryAgain, "came free"));
  const uint64_t connections = server_.Metric("connections");
  std::thread waiter(
      [&] { EXPECT_OK(link->Borrow(/*bulk=*/true, Never(), &extra)); });
  held.clear();
  waiter.join();

  // Every other lane is idle, and none is lent twice.
  std::set<Connection*> lent = {extra.operator->()};
  while (link->TryBorrow(/*bulk=*/false, &held.emplace_back())) {
    EXPECT_TRUE(lent.insert(held.back().operator->()).second);
  }
  EXPECT_EQ(lent.size(), kMaxBulkLanes + 1);
  EXPECT_EQ(server_.Metric("connections"), connections);
}

class PoolLanes : public Lanes {};
INSTANTIATE_TEST_SUITE_P(On, PoolLanes, testing::ValuesIn(OneSidedTransports()),
                         [](const auto& test) { return test.param; });

TEST_P(PoolLanes, OneSidedReadsTakeNoLock) { ExpectPoolReadsToLockNothing(); }

TEST_P(PoolLanes, OneSidedReadsThroughALaneTakeNoLock) {
  server_.options().reuse_guard = ReuseGuard::kAcknowledgments;
  ExpectPoolReadsToLockNothing();
}

TEST_P(PoolLanes, ManyReadersShareTwoLanes) {
  server_.options().reuse_guard = ReuseGuard::kAcknowledgments;
  server_.options().max_connections = 4;  // With the session's and an upload's.
  Start();
  const std::string data = RandomBytes(kUnitSize, 1);
  ASSERT_OK(Put(*space_, "file", data));
  const auto file = Open(*space_, "file");
  ASSERT_TRUE(BecomesOneSided(*client_, *file, 0, Bulk()));
  const uint64_t hits = client_->GetStats().one_sided_reads;
  const size_t reads = GetParam() == "rdma" ? 20 : 2000;
  std::vector<std::thread> threads(kThreadShards + 6);  // Some share a slot.
  for (size_t t = 0; t < threads.size(); ++t) {
    threads[t] = std::thread([&, t] {
      for (size_t i = 0; i < reads; ++i) {
        ASSERT_TRUE(Reads(*file, data, t * 10007 + i, 1000,
                          t % 2 == 0 ? Bulk() : IOOptions()));
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  EXPECT_EQ(client_->GetStats().one_sided_reads - hits, threads.size() * reads);
}

TEST(IdleLanes, OnlyOverdueLanesAreClosedAndNeverTheLast) {
  Connection fresh(nullptr);
  Connection overdue(nullptr);
  IdleLanes idle;
  idle.Put(&overdue, Clock::now());
  EXPECT_EQ(idle.TakeSurplus(), nullptr);
  idle.Put(&fresh, Never());
  EXPECT_EQ(idle.TakeSurplus(), &overdue);
  idle.Put(&overdue, Never());
  EXPECT_EQ(idle.TakeSurplus(), nullptr);
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale::remote
