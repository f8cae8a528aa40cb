// The refresher thread of a Core; core.h has its rules.

#include <algorithm>

#include "shale/remote/client/core.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// Gathers a burst of opens into one poll.
constexpr Millis kShortestPause{1};
constexpr Millis kFirstBackoff{10};
constexpr Millis kLongestBackoff{250};
// Bounds how long a destructor waits for an attempt on a silent server.
constexpr Millis kReconnectTimeout{5000};
// The same for a client whose user goes on without it.
constexpr Millis kOfflineReconnectTimeout{2000};

template <typename T>
std::vector<T> TakeFront(std::deque<T>* queue, size_t limit) {
  const auto end =
      queue->begin() + static_cast<ptrdiff_t>(std::min(limit, queue->size()));
  std::vector<T> taken(queue->begin(), end);
  queue->erase(queue->begin(), end);
  return taken;
}

// Fails only if the connection does. A refusal means that the lease is gone,
// which its holder learns at its next change.
template <typename Request>
IOStatus Tell(Connection& control, const Lease& lease, Deadline deadline) {
  Empty reply;
  const IOStatus s = control.Call(Request{lease}, deadline, &reply);
  return control.broken() ? s : IOStatus::OK();
}

}  // namespace

void Core::Refresh(std::shared_ptr<Link> link) {
  if (link == nullptr) {
    link = Reconnect(/*serial=*/1);
  }
  while (link != nullptr) {
    const IOStatus cause = Serve(*link);
    link->Break();
    Withdraw(cause);
    const uint64_t serial = link->serial() + 1;
    link.reset();  // Unmaps the pool, which may be a dead server's.
    link = Reconnect(serial);
  }
}

IOStatus Core::Serve(Link& link) {
  uint64_t acknowledged = 0;
  bool changed = false;
  std::deque<UnitCountReport> reports;
  Deadline next_period = After(options_.refresh_period);
  for (;;) {
    if (Expired(next_period)) {
      next_period = After(options_.refresh_period);
      if (reports.empty()) {
        CollectReports(&reports);
      }
      link.Trim();
    }
    PollRequest request;
    request.acknowledged = acknowledged;
    request.reports = TakeFront(&reports, PollRequest::kMaxReports);
    std::unique_lock lock(mutex_);
    woken_ = false;
    for (const uint64_t handle :
         TakeFront(&to_watch_, PollRequest::kMaxWatches)) {
      if (const auto found = files_.find(handle); found != files_.end()) {
        request.watches.push_back(found->second->ref);
      }
    }
    request.closes = TakeFront(&to_close_, PollRequest::kMaxCloses);
    const std::vector<Lease> releases = std::exchange(to_release_, {});
    const bool backlog = !to_watch_.empty() || !to_close_.empty();
    const bool last = stopping_ && !backlog;
    lock.unlock();

    for (const Lease& lease : releases) {
      SHALE_REMOTE_TRY(
          Tell<ReleaseRequest>(link.control(), lease, NewDeadline()));
    }
    PollReply reply;
    SHALE_REMOTE_TRY(link.control().Call(request, NewDeadline(), &reply));
    if (last) {
      return Outage("the client was closed");
    }
    SHALE_REMOTE_TRY(ApplyChanges(link, reply.changes));
    // Any change may hide an eviction, of a unit that was then loaded again.
    changed = changed || !reply.changes.empty();
    if (reply.more) {
      continue;
    }
    const bool server_waits = std::exchange(changed, false) &&
                              link.welcome().access == PoolAccess::kMagic;
    if (server_waits) {
      gate_.AwaitReaders();
    }
    acknowledged = reply.epoch;
    if (!server_waits && !backlog && reports.empty()) {
      lock.lock();
      wake_refresher_.wait_for(lock, kShortestPause, [&] { return stopping_; });
      wake_refresher_.wait_until(lock, next_period, [&] { return woken_; });
    }
  }
}

void Core::CollectReports(std::deque<UnitCountReport>* reports) {
  std::vector<std::shared_ptr<OpenFile>> accessed;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [handle, file] : files_) {
      if (file->accessed.load(std::memory_order_relaxed)) {
        accessed.push_back(file);
      }
    }
  }
  for (const auto& file : accessed) {
    file->accessed.exchange(false);
    file->reported.resize(file->accesses.size());
    for (uint32_t unit = 0; unit < file->accesses.size(); ++unit) {
      // A racing count can set the total back: wait for it to catch up.
      const uint32_t fresh =
          file->accesses[unit].load(std::memory_order_relaxed) -
          file->reported[unit];
      if (static_cast<int32_t>(fresh) > 0) {
        file->reported[unit] += fresh;
        reports->push_back({file->ref.handle, unit, fresh});
      }
    }
  }
}

IOStatus Core::ApplyChanges(Link& link,
                            const std::vector<TableChange>& changes) {
  const std::lock_guard lock(mutex_);
  for (const TableChange& change : changes) {
    const auto found = files_.find(change.handle);
    if (found == files_.end() ||
        change.unit >= found->second->placements.size()) {
      continue;
    }
    OpenFile& file = *found->second;
    if (change.placement != kNotResident &&
        SlotOffset(change.placement) + UnitLength(file.size, change.unit) >
            link.welcome().frames * kUnitSize) {
      return link.control().Malformed();
    }
    file.placements[change.unit].store(change.placement);
  }
  return IOStatus::OK();
}

void Core::Publish(const std::shared_ptr<Link>& link) {
  const std::lock_guard lock(mutex_);
  link_ = link;
  if (link->welcome().access != PoolAccess::kNone) {
    pool_link_ = link.get();
  }
  link_changed_.notify_all();
}

void Core::Withdraw(const IOStatus& cause) {
  pool_link_ = nullptr;
  gate_.AwaitReaders();
  const std::lock_guard lock(mutex_);
  link_.reset();
  last_failure_ = MessageOf(cause);
  // The session's handles went with it.
  to_close_.clear();
  to_watch_.clear();
  for (const auto& [handle, file] : files_) {
    to_watch_.push_back(handle);
    for (auto& placement : file->placements) {
      placement.store(kNotResident, std::memory_order_relaxed);
    }
  }
  link_changed_.notify_all();
}

std::shared_ptr<Link> Core::Reconnect(uint64_t serial) {
  const Millis limit =
      options_.starts_offline ? kOfflineReconnectTimeout : kReconnectTimeout;
  std::unique_lock lock(mutex_);
  for (Millis backoff = kFirstBackoff; !stopping_;
       backoff = std::min(2 * backoff, kLongestBackoff)) {
    const std::map<uint64_t, Lease> leases = leases_;
    lock.unlock();
    std::shared_ptr<Link> link;
    IOStatus s =
        Link::Open(endpoint_, secret_, options_.one_sided_reads, serial,
                   After(std::min(options_.timeout, limit)), &link);
    for (auto it = leases.begin(); s.ok() && it != leases.end(); ++it) {
      s = Tell<RenewRequest>(link->control(), it->second, NewDeadline());
    }
    if (s.ok()) {
      ++counters().reconnects;
      Publish(link);
      return link;
    }
    link.reset();
    lock.lock();
    last_failure_ = MessageOf(s);
    wake_refresher_.wait_for(lock, backoff, [this] { return stopping_; });
  }
  return nullptr;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
