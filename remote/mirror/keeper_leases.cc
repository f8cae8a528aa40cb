// How a Keeper takes and loses its leases; keeper.h has the rules.

#include "shale/remote/auth.h"
#include "shale/remote/mirror/keeper.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

IOStatus Keeper::Open(bool needs_both) {
  std::optional<Haste> haste;
  if (!needs_both) {
    haste.emplace(2 * pair_->patience());
  }
  // Taking one lease would fence a writer that the other server still has.
  BySide<IOStatus> found;
  for (const size_t side : kBothSides) {
    NamespaceInfo info;
    found[side] = pair_->client(side)->GetNamespaceInfo(pair_->id(), &info);
    if (found[side].ok() && info.has_writer) {
      return pair_->Describe(IOStatus::Busy("namespace " + pair_->id() +
                                            " has a writer, " + info.host +
                                            ":" + info.path));
    }
    if (needs_both && !found[side].IsNotFound()) {
      SHALE_REMOTE_TRY(found[side]);
    }
  }
  SHALE_REMOTE_TRY(pair_->CheckDistinct());
  const bool is_new =
      !found[0].ok() && !found[1].ok() && options_.create_if_missing;
  const size_t first = found[0].ok() || !found[1].ok() ? 0 : 1;
  bool holds_one = false;
  for (const size_t side : {first, OtherSide(first)}) {
    IOStatus& s = found[side];
    if (s.ok() || s.IsNotFound()) {
      s = Acquire(side, /*create=*/is_new || holds_one);
    }
    if (s.ok()) {
      s = List(side);
    }
    if (!s.ok() && (needs_both || s.IsBusy() || s.IsInvalidArgument())) {
      return s;
    }
    pair_->Note(side, s);
    holds_one = holds_one || s.ok();
  }
  last_failures_ = found;
  return holds_one ? StartThread(
                         "shale:mirror", [this] { Run(); }, &thread_)
                   : pair_->Verdict(found);
}

IOStatus Keeper::Acquire(size_t side, bool create) {
  // An attempt that went unanswered may have taken the lease under this token.
  if (tokens_[side] == 0) {
    SHALE_REMOTE_TRY(NewRandomId(&tokens_[side]));
  }
  WriterOptions options = options_;
  options.create_if_missing = create;
  options.token = tokens_[side];
  std::shared_ptr<Namespace> lease;
  SHALE_REMOTE_TRY(
      pair_->client(side)->OpenWriter(pair_->id(), options, &lease));
  tokens_[side] = 0;
  const std::lock_guard lock(mutex_);
  leases_[side] = std::move(lease);
  return IOStatus::OK();
}

IOStatus Keeper::Rejoin(size_t side) {
  if (const std::shared_ptr<Namespace> lease = LeaseOf(side)) {
    IOStatus s = lease->CheckLease();
    if (!s.IsIOFenced()) {
      return s;
    }
    const std::lock_guard lock(mutex_);
    leases_[side].reset();
  }
  SHALE_REMOTE_TRY(pair_->CheckDistinct());
  NamespaceInfo info;
  IOStatus s = pair_->client(side)->GetNamespaceInfo(pair_->id(), &info);
  SHALE_REMOTE_TRY(s.IsNotFound() ? IOStatus::OK() : s);
  const IOStatus replaced = IOStatus::IOFenced(
      "this writer no longer holds namespace " + pair_->id() +
      ", last opened by " + info.host + ":" + info.path);
  if (info.generation > options_.generation) {
    return Fence(replaced);
  }
  const std::shared_ptr<Namespace> other = LeaseOf(OtherSide(side));
  s = other != nullptr ? other->CheckLease()
                       : IOStatus::IOFenced("this writer holds namespace " +
                                            pair_->id() + " on neither");
  SHALE_REMOTE_TRY(s.IsIOFenced() ? Fence(s) : s);
  s = Acquire(side, /*create=*/true);
  return info.generation == options_.generation &&
                 (s.IsBusy() || s.IsInvalidArgument())
             ? Fence(replaced)
             : s;
}

IOStatus Keeper::Fence(const IOStatus& cause) {
  Leases lost;  // Released outside the lock.
  const std::lock_guard lock(mutex_);
  lost.swap(leases_);
  fence_ = pair_->Describe(cause);
  changed_.notify_all();
  return fence_;
}

IOStatus Keeper::fence() const {
  const std::lock_guard lock(mutex_);
  return fence_;
}

std::shared_ptr<Namespace> Keeper::LeaseOf(size_t side) const {
  const std::lock_guard lock(mutex_);
  return leases_[side];
}

void Keeper::Close() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  if (thread_.joinable()) {
    thread_.join();
  }
  const Haste haste(pair_->patience());
  for (const size_t side : kBothSides) {
    DeleteDead(side);
    // A file that is still being written holds it too.
    if (const std::shared_ptr<Namespace> lease = LeaseOf(side)) {
      lease->Close().PermitUncheckedError();
    }
  }
  Fence(IOStatus::IOFenced("namespace " + pair_->id() + " was closed"))
      .PermitUncheckedError();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
