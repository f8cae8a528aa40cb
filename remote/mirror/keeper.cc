#include "shale/remote/mirror/keeper.h"

#include "shale/remote/mirror/files.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr Millis kTick{100};
// Between copies that fail, as they do to a full disk.
constexpr Millis kLongestRest{10'000};

}  // namespace

Keeper::Leases Keeper::InServiceLocked() const {
  Leases leases;
  for (const size_t side : kBothSides) {
    leases[side] = pair_->in_service(side) ? leases_[side] : nullptr;
  }
  return leases;
}

IOStatus Keeper::OutOfServiceLocked() const {
  std::string message = "out of service";
  for (const IOStatus& s : last_failures_) {
    message += s.ok() ? "" : "; " + MessageOf(s);
  }
  return pair_->Describe(Outage(message));
}

IOStatus Keeper::BeginWrite(const std::string& name, Leases* leases) {
  const Deadline deadline = After(pair_->timeout());
  std::unique_lock lock(mutex_);
  for (;; changed_.wait_for(lock, kTick)) {
    SHALE_REMOTE_TRY(fence_);
    *leases = InServiceLocked();
    if (((*leases)[0] != nullptr || (*leases)[1] != nullptr) &&
        being_deleted_ != PartName(name)) {
      break;
    }
    if (Expired(deadline)) {
      return OutOfServiceLocked();
    }
  }
  return ledger_.BeginWrite(name)
             ? IOStatus::OK()
             : IOStatus::InvalidArgument("the mirror already has " + name);
}

void Keeper::EndWrite(const std::string& name, const Leases& whole,
                      uint64_t size) {
  const std::lock_guard lock(mutex_);
  BySide<bool> on{};
  for (const size_t side : kBothSides) {
    on[side] = whole[side] != nullptr;
  }
  ledger_.EndWrite(name, on, size);
  for (const size_t side : kBothSides) {
    // The server has been replaced meanwhile.
    if (on[side] && whole[side] != leases_[side]) {
      ledger_.NoteCopy(name, side, /*present=*/false);
    }
  }
}

void Keeper::Delete(const std::string& name) {
  const std::lock_guard lock(mutex_);
  ledger_.Delete(name);
  changed_.notify_all();
}

void Keeper::DeleteAllBut(const std::set<std::string>& names) {
  const std::lock_guard lock(mutex_);
  ledger_.DeleteAllBut(names);
}

IOStatus Keeper::AwaitCopies() {
  std::unique_lock lock(mutex_);
  for (; ledger_.has_gaps(); changed_.wait_for(lock, kTick)) {
    SHALE_REMOTE_TRY(last_copy_);
    const Leases leases = InServiceLocked();
    if (leases[0] == nullptr || leases[1] == nullptr) {
      return OutOfServiceLocked();
    }
  }
  return IOStatus::OK();
}

MirrorStats Keeper::GetStats() const {
  const std::lock_guard lock(mutex_);
  MirrorStats stats;
  for (const auto& lease : InServiceLocked()) {
    stats.servers += lease != nullptr ? 1 : 0;
  }
  ledger_.AddLag(&stats);
  stats.copied_files = copied_files_;
  return stats;
}

void Keeper::Run() {
  const Haste haste(pair_->patience());
  Millis rest = kTick;
  Deadline next_copy;
  while (!stopping_ && fence().ok()) {
    for (const size_t side : kBothSides) {
      const bool connected = pair_->client(side)->connected();
      if (!connected || troubles_when_listed_[side] != pair_->troubles(side)) {
        IOStatus s =
            connected ? Rejoin(side) : Outage("the server is unreachable");
        s = s.ok() ? List(side) : s;
        pair_->Note(side, s);
        const std::lock_guard lock(mutex_);
        last_failures_[side] = s;
        changed_.notify_all();
      }
      DeleteDead(side);
    }
    const std::optional<IOStatus> filled =
        Expired(next_copy) ? FillGap() : std::nullopt;
    if (filled && filled->ok()) {
      rest = kTick;
      continue;
    }
    if (filled) {
      next_copy = After(rest);
      rest = std::min(2 * rest, kLongestRest);
    }
    std::unique_lock lock(mutex_);
    if (!stopping_) {
      changed_.wait_for(lock, kTick);
    }
  }
}

IOStatus Keeper::List(size_t side) {
  troubles_when_listed_[side].reset();
  const uint64_t troubles = pair_->troubles(side);
  std::unique_lock lock(mutex_);
  const uint64_t asked = ledger_.clock();
  const std::shared_ptr<Namespace> lease = leases_[side];
  lock.unlock();
  std::vector<FileInfo> files;
  SHALE_REMOTE_TRY(lease->ListFiles(&files));
  // The server may have been replaced since it was last asked.
  SHALE_REMOTE_TRY(lease->CheckLease());
  troubles_when_listed_[side] = troubles;
  lock.lock();
  ledger_.TakeListing(side, files, asked);
  return IOStatus::OK();
}

void Keeper::DeleteDead(size_t side) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Namespace> lease = InServiceLocked()[side];
  std::set<std::string>& dead = ledger_.dead(side);
  for (bool deleted = lease != nullptr; deleted && !dead.empty();) {
    const std::string name = being_deleted_ = *dead.begin();
    dead.erase(dead.begin());
    lock.unlock();
    const IOStatus s = lease->DeleteFile(name);
    pair_->Note(side, s);
    deleted = s.ok() || s.IsPathNotFound();
    lock.lock();
    being_deleted_.clear();
    if (!deleted) {
      dead.insert(name);
    }
  }
}

std::optional<IOStatus> Keeper::FillGap() {
  std::unique_lock lock(mutex_);
  const Leases leases = InServiceLocked();
  const std::optional<Ledger::Gap> gap =
      leases[0] != nullptr && leases[1] != nullptr ? ledger_.NextGap()
                                                   : std::nullopt;
  lock.unlock();
  if (!gap) {
    return std::nullopt;
  }
  const size_t source = OtherSide(gap->side);
  const IOStatus s =
      CopyUnless(stopping_, *leases[source], gap->name, *leases[gap->side]);
  lock.lock();
  last_copy_ = s;
  changed_.notify_all();
  if (s.ok()) {
    ++copied_files_;
    ledger_.NoteCopy(gap->name, gap->side, /*present=*/true);
  } else {
    ledger_.dead(gap->side).insert(PartName(gap->name));
  }
  if (s.IsPathNotFound()) {
    troubles_when_listed_[source].reset();
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
