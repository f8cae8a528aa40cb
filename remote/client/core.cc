#include "shale/remote/client/core.h"

#include <algorithm>

#include "shale/remote/auth.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr Millis kRetryDelay{20};
constexpr Millis kLongestWait = std::chrono::hours(24 * 365);

// Calls that are closer together than this belong to one piece of work.
constexpr Millis kSameWork{10};

// How long the next call of this thread's failing piece of work may wait.
struct Patience {
  const Core* core = nullptr;
  Deadline lapses;
  Clock::duration left{};
};
thread_local Patience patience;

// The limit of this thread's innermost Haste, or 0.
thread_local Millis haste{0};

}  // namespace

Haste::Haste(Millis limit) : outer_(std::exchange(haste, limit)) {}

Haste::~Haste() { haste = outer_; }

Deadline Core::NewDeadline() const {
  return After(haste > Millis(0) ? std::min(haste, options_.timeout)
                                 : options_.timeout);
}

void LatencyCounter::AddSince(Clock::time_point start) {
  const uint64_t micros =
      std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start)
          .count();
  ++calls_;
  total_micros_ += micros;
  for (uint64_t most = max_micros_;
       most < micros && !max_micros_.compare_exchange_weak(most, micros);) {
  }
}

void LatencyCounter::AddTo(Latency* sum) const {
  sum->calls += calls_;
  sum->total_micros += total_micros_;
  sum->max_micros = std::max<uint64_t>(sum->max_micros, max_micros_);
}

IOStatus Core::Connect(const ClientOptions& options,
                       std::shared_ptr<Core>* core) {
  for (const Millis time : {options.timeout, options.refresh_period}) {
    if (time <= Millis(0) || time > kLongestWait) {
      return IOStatus::InvalidArgument(
          "the timeout and refresh period must be between 1 ms and a year");
    }
  }
  auto fresh = std::make_shared<Core>();
  fresh->options_ = options;
  SHALE_REMOTE_TRY(ParseServerUri(options.uri, &fresh->endpoint_));
  SHALE_REMOTE_TRY(LoadSecret(options.secret_file, &fresh->secret_));
  std::shared_ptr<Link> link;
  const IOStatus s = fresh->OpenFirstLink(&link);
  if (IsOutage(s) && options.starts_offline) {
    fresh->last_failure_ = MessageOf(s);
  } else {
    SHALE_REMOTE_TRY(fresh->Describe(s));
    fresh->Publish(link);
  }
  SHALE_REMOTE_TRY(StartThread(
      "shale:refresh",
      // The thread's closure must not keep the first link alive.
      [self = fresh.get()] { self->Refresh(self->CurrentLink()); },
      &fresh->refresher_));
  *core = std::move(fresh);
  return IOStatus::OK();
}

IOStatus Core::OpenFirstLink(std::shared_ptr<Link>* link) const {
  const Deadline deadline = NewDeadline();
  for (;; std::this_thread::sleep_for(kRetryDelay)) {
    IOStatus s = Link::Open(endpoint_, secret_, options_.one_sided_reads,
                            /*serial=*/1, deadline, link);
    if (s.IsInvalidArgument() && MessageOf(s) == kSecretRefused) {
      const std::string unseen = DescribeUnseenBytes(secret_);
      return IOStatus::InvalidArgument(
          MessageOf(s) + " in " + options_.secret_file,
          unseen.empty() ? "it must equal the server's byte for byte, spaces "
                           "at the end included"
                         : unseen);
    }
    // The last attempt has the time to find the cause.
    if (!IsOutage(s) || !options_.awaits_server ||
        Expired(deadline - 2 * kRetryDelay)) {
      return s;
    }
  }
}

Core::~Core() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  WakeLocked();
  // Let the refresher hand in its last closes, unless the server hangs.
  if (refresher_.joinable() &&
      !link_changed_.wait_for(lock, Millis(200),
                              [this] { return link_ == nullptr; })) {
    link_->Break();
  }
  lock.unlock();
  if (refresher_.joinable()) {
    refresher_.join();
  }
}

IOStatus Core::Describe(const IOStatus& s) const {
  return s.ok() ? s : StatusOf(CodeOf(s), options_.uri + ": " + MessageOf(s));
}

void Core::WakeLocked() {
  woken_ = true;
  wake_refresher_.notify_one();
}

IOStatus Core::Retry(Deadline deadline,
                     const std::function<IOStatus(Link&)>& attempt) {
  const bool hasty = haste > Millis(0);
  const bool failing = patience.core == this && !Expired(patience.lapses);
  const Clock::duration wait = failing ? patience.left : options_.timeout;
  IOStatus s =
      RetryUntil(hasty ? Deadline() : std::min(deadline, After(wait)), attempt);
  patience = Patience();
  if (IsOutage(s) && !hasty) {
    patience = {this, After(kSameWork), wait / 2};
    counters().timeouts += failing ? 0 : 1;
  }
  if (!s.ok() && !s.IsNotFound() && !s.IsPathNotFound() && !s.IsBusy()) {
    ++counters().errors;
  }
  return s;
}

IOStatus Core::RetryUntil(Deadline give_up,
                          const std::function<IOStatus(Link&)>& attempt) {
  for (bool again = false;; again = true) {
    std::unique_lock lock(mutex_);
    if (!link_changed_.wait_until(lock, give_up, [this] {
          return link_ != nullptr && !link_->broken();
        })) {
      return Describe(Outage("the server is unreachable: " + last_failure_));
    }
    const std::shared_ptr<Link> link = link_;
    lock.unlock();
    if (again) {
      ++counters().retries;
    }
    const IOStatus s = attempt(*link);
    if (!IsOutage(s)) {
      return Describe(s);
    }
    lock.lock();
    last_failure_ = MessageOf(s);
    WakeLocked();  // Its poll finds out whether the session is gone.
    link_changed_.wait_until(lock, std::min(give_up, After(kRetryDelay)),
                             [&] { return link_ != link; });
    lock.unlock();
    if (Expired(give_up)) {
      return Describe(s);
    }
  }
}

std::shared_ptr<Link> Core::CurrentLink() {
  const std::lock_guard lock(mutex_);
  return link_;
}

void Core::Watch(const std::shared_ptr<OpenFile>& file) {
  const std::lock_guard lock(mutex_);
  files_[file->ref.handle] = file;
  to_watch_.push_back(file->ref.handle);
  WakeLocked();
}

void Core::CloseHandle(uint64_t handle) {
  const std::lock_guard lock(mutex_);
  files_.erase(handle);
  to_close_.push_back(handle);
  WakeLocked();
}

void Core::KeepLease(const Lease& lease) {
  const std::lock_guard lock(mutex_);
  leases_[lease.token] = lease;
}

void Core::DropLease(const Lease& lease, bool release_later) {
  const std::lock_guard lock(mutex_);
  leases_.erase(lease.token);
  if (release_later) {
    to_release_.push_back(lease);
    WakeLocked();
  }
}

size_t Core::ClaimUploadLane() {
  const std::lock_guard lock(mutex_);
  const size_t index =
      std::min_element(uploads_.begin(), uploads_.end()) - uploads_.begin();
  ++uploads_[index];
  return index;
}

void Core::ReturnUploadLane(size_t index) {
  const std::lock_guard lock(mutex_);
  --uploads_[index];
}

ClientStats Core::GetStats() const {
  ClientStats stats;
  for (const Counters& shard : counters_) {
    stats.one_sided_reads += shard.one_sided_reads;
    stats.rpc_reads += shard.rpc_reads;
    stats.magic_misses += shard.magic_misses;
    stats.rpc_read_bytes += shard.rpc_read_bytes;
    stats.reconnects += shard.reconnects;
    stats.timeouts += shard.timeouts;
    stats.resent_bytes += shard.resent_bytes;
    stats.errors += shard.errors;
    stats.retries += shard.retries;
    shard.read_latency.AddTo(&stats.read_latency);
    shard.sync_latency.AddTo(&stats.sync_latency);
  }
  return stats;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
