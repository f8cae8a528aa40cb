#include "shale/db/write/pacer.h"

#include <dlfcn.h>
#include <pthread.h>

#include <future>
#include <thread>

#include "db/db_impl/db_impl.h"
#include "db/write_batch_internal.h"
#include "shale/db/instance.h"
#include "shale/test/harness.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Counts how often this thread locks a mutex that is part of an object.
class LockCount {
 public:
  template <typename Object>
  explicit LockCount(const Object* object)
      : start_(reinterpret_cast<uintptr_t>(object)),
        size_(sizeof(Object)),
        outer_(std::exchange(innermost, this)) {}
  LockCount(const LockCount&) = delete;
  LockCount& operator=(const LockCount&) = delete;
  ~LockCount() { innermost = outer_; }

  static void Note(const void* mutex) {
    for (LockCount* each = innermost; each != nullptr; each = each->outer_) {
      const uintptr_t offset =
          reinterpret_cast<uintptr_t>(mutex) - each->start_;
      each->locks += offset < each->size_ ? 1 : 0;
    }
  }

  uint64_t locks = 0;

 private:
  static inline thread_local LockCount* innermost = nullptr;

  const uintptr_t start_;
  const size_t size_;
  LockCount* const outer_;
};

// Its time passes only when someone sleeps.
class SleptClock : public SystemClockWrapper {
 public:
  SleptClock() : SystemClockWrapper(SystemClock::Default()) {}
  const char* Name() const override { return "SleptClock"; }
  uint64_t NowNanos() override { return micros_ * 1000; }
  void SleepForMicroseconds(int micros) override { micros_ += micros; }

 private:
  std::atomic<uint64_t> micros_{0};
};

class PacerTest : public testing::Test {
 protected:
  static constexpr uint64_t kRate = 100'000'000;

  static WriteBatch PutTo(uint32_t family) {
    WriteBatch batch;
    EXPECT_OK(WriteBatchInternal::Put(&batch, family, Key(0), Value(0, 100)));
    return batch;
  }

  // Returns the seconds that they took.
  double Admit(const WriteBatch& batch, int count) {
    const uint64_t start = clock_.NowNanos();
    for (int i = 0; i < count; ++i) {
      uint64_t waited = 0;
      EXPECT_OK(pacer_.Admit(batch, /*may_wait=*/true, &waited));
    }
    return static_cast<double>(clock_.NowNanos() - start) / 1e9;
  }

  SleptClock clock_;
  Pacer pacer_{&clock_};
};

TEST_F(PacerTest, HoldsTheRateAndLocksOnlyToWait) {
  const WriteBatch batch = PutTo(1);
  for (const bool all : {true, false}) {
    pacer_.Limit(kRate, all ? std::nullopt
                            : std::optional(std::vector<uint32_t>{1, 100}));
    const size_t bytes =
        batch.GetDataSize() - (all ? 0 : WriteBatchInternal::kHeader);
    const LockCount count(&pacer_);
    EXPECT_NEAR(Admit(batch, 100'000), 1e5 * bytes / kRate, 0.002);
    EXPECT_GT(count.locks, 0U);
    EXPECT_LT(count.locks, 1000U);
  }
}

TEST_F(PacerTest, PacesOnlyItsFamiliesWhateverTheirIds) {
  pacer_.Limit(kRate, std::vector<uint32_t>{1, 63, 64, 1000});
  for (const uint32_t id : {0, 2, 65, 127}) {
    EXPECT_EQ(Admit(PutTo(id), 5000), 0) << id;
  }
  for (const uint32_t id : {1, 63, 64, 1000}) {
    EXPECT_GT(Admit(PutTo(id), 5000), 0.004) << id;
  }
  pacer_.Lift();
  EXPECT_EQ(Admit(PutTo(1), 5000), 0);
}

TEST_F(PacerTest, WritersThatRaceForCreditTakeNoMoreThanThereIs) {
  const WriteBatch batch = PutTo(0);
  pacer_.Limit(kRate, std::nullopt);
  clock_.SleepForMicroseconds(10'000);
  const auto take_all = [&] {
    uint64_t admitted = 0;
    for (uint64_t waited = 0; pacer_.Admit(batch, false, &waited).ok();) {
      ++admitted;
    }
    return admitted;
  };
  auto other = std::async(std::launch::async, take_all);
  const uint64_t mine = take_all();
  EXPECT_EQ(mine + other.get(), kRate / 100 / batch.GetDataSize() + 1);
}

class PacedDbTest : public DbTest {};

// Compactions wait behind a task, so L0 fills and the limit stays.
TEST_F(PacedDbTest, APacedPutTakesNoDbMutex) {
  options_.max_background_jobs = 2;
  Open("l0_size=4M");
  std::promise<void> release;
  std::shared_future<void> released = release.get_future();
  for (int i = 0; i < base_env_->GetBackgroundThreads(Env::LOW); ++i) {
    base_env_->Schedule(
        [](void* argument) {
          const std::unique_ptr<std::shared_future<void>> future(
              static_cast<std::shared_future<void>*>(argument));
          future->wait();
        },
        new std::shared_future<void>(released), Env::LOW);
  }
  while (Stat("l0_bytes") < 4 * kMiB && !HasFailure()) {
    FillRandom(10, 4000);
  }
  EXPECT_GT(Stat("write_rate_limit"), 0U);

  auto* const db = static_cast<DBImpl*>(db_.get());
  Pacer& pacer = db->immutable_db_options().shale_db->scheduler->pacer();
  const LockCount count(db->mutex());
  constexpr uint64_t kPuts = 2000;
  uint64_t paced = 0;
  for (uint64_t i = 0; i < kPuts; ++i) {
    paced += pacer.rate() != 0 ? 1 : 0;
    Put(Key(i), Value(i, 100));
  }
  EXPECT_EQ(paced, kPuts);
  EXPECT_LT(count.locks, kPuts / 100);

  const uint64_t before = count.locks;
  EXPECT_GT(Stat("write_rate_limit"), 0U);
  EXPECT_GT(count.locks, before) << "the count does not see the DB mutex";
  release.set_value();
  Settle();
}

}  // namespace
}  // namespace ROCKSDB_NAMESPACE::shale

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  using Function = int (*)(pthread_mutex_t*);
  // Not a guarded static, which may itself take a mutex.
  static std::atomic<Function> real{nullptr};
  if (real == nullptr) {
    real = reinterpret_cast<Function>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  }
  ROCKSDB_NAMESPACE::shale::LockCount::Note(mutex);
  return real.load()(mutex);
}
