// An Env without background threads, so that a seed decides the order of all
// that a DB does. Jobs run on the thread that made the Env: when it asks, and
// whenever it would otherwise wait on a condition variable.

#pragma once

#include <deque>

#include "env/composite_env_wrapper.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

class InlineJobs : public CompositeEnvWrapper {
 public:
  InlineJobs();
  InlineJobs(const InlineJobs&) = delete;
  InlineJobs& operator=(const InlineJobs&) = delete;
  ~InlineJobs() override;

  const char* Name() const override { return "InlineJobs"; }
  void Schedule(void (*function)(void*), void* argument, Priority priority,
                void* tag, void (*unschedule)(void*)) override;
  int UnSchedule(void* tag, Priority priority) override;

  bool MayRun() const { return !running_ && !jobs_.empty(); }
  void RunOne();
  void RunAll();

 private:
  struct Job {
    void (*function)(void*);
    void* argument;
    Priority priority;
    void* tag;
    void (*unschedule)(void*);
  };

  InlineJobs* const outer_;
  std::deque<Job> jobs_;
  bool running_ = false;
};

}  // namespace ROCKSDB_NAMESPACE::shale::crash
