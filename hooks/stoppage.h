// Ends the waits that a tier in trouble would make endless.
//
// RocksDB tries a job again and again after an outage, after NoSpace that the
// DB's own disk does not explain, and after any error without paranoid_checks.
// Whoever waits for that job is never told. Here they get its error. Nothing is
// latched, so the DB goes on by itself once a retry works.
//
// All of this needs the DB mutex.

#pragma once

#include "options/db_options.h"
#include "rocksdb/listener.h"

namespace ROCKSDB_NAMESPACE::shale {

struct JobFailures;

// Returns whether to handle `error` as a retryable one. A full server is no
// case for the SstFileManager, which watches the local disk.
bool OnBackgroundError(const ImmutableDBOptions& options, const Status& error,
                       BackgroundErrorReason reason);

// The `running_jobs` may yet fail for what the user has since mended.
void OnResume(const ImmutableDBOptions& options, int running_jobs);

class FailureWatch {
 public:
  enum Jobs { kAllJobs, kFlushes };

  explicit FailureWatch(const ImmutableDBOptions& options,
                        Jobs jobs = kAllJobs);

  // Whether a tier has failed such a job since this object was made.
  bool failed() const;
  // The same, or before that if nothing is left to try again: a flush can fail
  // before its waiter begins to watch.
  bool failed(int pending_jobs, bool recovering) const;
  // REQUIRES: either failed().
  const Status& error() const;

 private:
  const JobFailures* failures_ = nullptr;
  uint64_t count_ = 0;
};

}  // namespace ROCKSDB_NAMESPACE::shale
