#include "shale/db/flush/crew.h"

#include <linux/ioprio.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "monitoring/iostats_context_imp.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Of this thread, in each way that an Env can lower it.
std::array<int64_t, 3> Priorities() {
  return {sched_getscheduler(0), getpriority(PRIO_PROCESS, 0),
          syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0)};
}

// A task may run long after the flush has ended, so it shares this.
struct Crew {
  const std::array<int64_t, 3> priorities = Priorities();
  std::mutex mutex;
  std::condition_variable left;
  const std::function<void()>* help = nullptr;  // Null once it is too late.
  int helping = 0;
  uint64_t bytes_written = 0;
};

using Ticket = std::shared_ptr<Crew>;

void Discard(void* ticket) { delete static_cast<Ticket*>(ticket); }

void Help(void* argument) {
  const std::unique_ptr<Ticket> ticket(static_cast<Ticket*>(argument));
  Crew& crew = **ticket;
  std::unique_lock lock(crew.mutex);
  const std::function<void()>* help = crew.help;
  if (help == nullptr || Priorities() != crew.priorities) {
    return;
  }
  ++crew.helping;
  lock.unlock();
  // RocksDB's statistics take a flush's bytes from its own thread's count.
  IOSTATS_RESET(bytes_written);
  (*help)();
  lock.lock();
  crew.bytes_written += IOSTATS(bytes_written);
  IOSTATS_RESET(bytes_written);
  --crew.helping;
  crew.left.notify_all();
}

}  // namespace

void WithIdleThreads(Env* env, Env::Priority pool, int helpers,
                     const std::function<void()>& own,
                     const std::function<void()>& help) {
  const int idle = helpers > 0 ? env->ReserveThreads(helpers, pool) : 0;
  if (idle == 0) {
    own();
    return;
  }
  env->ReleaseThreads(idle, pool);
  const auto crew = std::make_shared<Crew>();
  crew->help = &help;
  for (int i = 0; i < idle; ++i) {
    env->Schedule(Help, new Ticket(crew), pool, crew.get(), Discard);
  }
  own();
  env->UnSchedule(crew.get(), pool);
  std::unique_lock lock(crew->mutex);
  crew->help = nullptr;
  crew->left.wait(lock, [&] { return crew->helping == 0; });
  IOSTATS_ADD(bytes_written, crew->bytes_written);
}

}  // namespace ROCKSDB_NAMESPACE::shale
