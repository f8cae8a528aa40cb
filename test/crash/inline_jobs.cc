#include "shale/test/crash/inline_jobs.h"

#include <pthread.h>

#include <cerrno>
#include <utility>

#include "shale/test/crash/recorder.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

thread_local InlineJobs* jobs_of_thread = nullptr;

}  // namespace

// A wait may always end early, so its caller looks again after the job.
int Wait(pthread_cond_t* condition,
         pthread_mutex_t* mutex) __asm__("pthread_cond_wait");
int Wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  if (jobs_of_thread != nullptr && jobs_of_thread->MayRun()) {
    pthread_mutex_unlock(mutex);
    jobs_of_thread->RunOne();
    return pthread_mutex_lock(mutex);
  }
  // libc has two versions of the function that this hides, and one of this.
  timespec later{};
  clock_gettime(CLOCK_MONOTONIC, &later);
  later.tv_sec += 3600;
  const int error =
      pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &later);
  return error == ETIMEDOUT ? 0 : error;
}

InlineJobs::InlineJobs()
    : CompositeEnvWrapper(Env::Default()),
      outer_(std::exchange(jobs_of_thread, this)) {}

InlineJobs::~InlineJobs() { jobs_of_thread = outer_; }

void InlineJobs::Schedule(void (*function)(void*), void* argument,
                          Priority priority, void* tag,
                          void (*unschedule)(void*)) {
  jobs_.push_back({function, argument, priority, tag, unschedule});
}

int InlineJobs::UnSchedule(void* tag, Priority priority) {
  int count = 0;
  for (const Job& job : std::exchange(jobs_, {})) {
    if (job.tag != tag || job.priority != priority) {
      jobs_.push_back(job);
      continue;
    }
    ++count;
    if (job.unschedule != nullptr) {
      job.unschedule(job.argument);
    }
  }
  return count;
}

void InlineJobs::RunOne() {
  static uint64_t jobs_run = 0;
  const Job job = jobs_.front();
  jobs_.pop_front();
  // In real use the caller's fences would do nothing for the job's stores.
  const uint64_t caller = std::exchange(LogicalThread(), ++jobs_run);
  running_ = true;
  job.function(job.argument);
  running_ = false;
  LogicalThread() = caller;
}

void InlineJobs::RunAll() {
  while (MayRun()) {
    RunOne();
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
