#include "shale/hooks/stoppage.h"

#include <algorithm>

#include "shale/db/instance.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// The client puts its server's URI in every error.
bool IsFromServer(const Instance& db, const Status& error) {
  return db.remote != nullptr &&
         error.ToString().find(db.remote->server().uri) != std::string::npos;
}

void Note(const Status& error, JobFailures* failures) {
  ++failures->count;
  failures->last = error;
}

}  // namespace

bool OnBackgroundError(const ImmutableDBOptions& options, const Status& error,
                       BackgroundErrorReason reason) {
  const Instance* db = options.shale_db.get();
  const bool compaction = reason == BackgroundErrorReason::kCompaction;
  const bool flush = reason == BackgroundErrorReason::kFlush ||
                     reason == BackgroundErrorReason::kFlushNoWAL;
  if (db == nullptr || db->tiers == nullptr || (!compaction && !flush)) {
    return false;
  }
  // With paranoid_checks, what goes wrong in nvm_dir stops the DB by itself.
  const bool from_server = IsFromServer(*db, error);
  if (from_server || (db->device && !options.paranoid_checks)) {
    Note(error, &db->tiers->failed_jobs);
    if (db->scheduler != nullptr) {
      db->scheduler->JobFailed(error);
    }
    if (flush) {
      Note(error, &db->tiers->failed_flushes);
    }
  }
  return compaction && from_server && error.IsNoSpace();
}

void OnResume(const ImmutableDBOptions& options, int running_jobs) {
  if (options.shale_db != nullptr && options.shale_db->tiers != nullptr) {
    JobFailures& failures = options.shale_db->tiers->failed_jobs;
    failures.forgiven = failures.count + running_jobs;
  }
}

FailureWatch::FailureWatch(const ImmutableDBOptions& options, Jobs jobs) {
  if (options.shale_db != nullptr && options.shale_db->tiers != nullptr) {
    const Tiers& tiers = *options.shale_db->tiers;
    failures_ = jobs == kFlushes ? &tiers.failed_flushes : &tiers.failed_jobs;
    count_ = std::max(failures_->count, failures_->forgiven);
  }
}

bool FailureWatch::failed() const {
  return failures_ != nullptr && failures_->count > count_;
}

bool FailureWatch::failed(int pending_jobs, bool recovering) const {
  const bool ever_failed = failures_ != nullptr && failures_->count > 0;
  return failed() || (ever_failed && pending_jobs == 0 && !recovering);
}

const Status& FailureWatch::error() const { return failures_->last; }

}  // namespace ROCKSDB_NAMESPACE::shale
