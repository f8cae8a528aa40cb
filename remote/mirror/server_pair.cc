#include "shale/remote/mirror/server_pair.h"

#include "shale/remote/protocol.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr Millis kFirstConnectionLimit{2000};
constexpr Millis kReturnPoll{20};

}  // namespace

IOStatus ServerPair::Connect(const ClientOptions& options,
                             const std::string& second_uri) {
  timeout_ = options.timeout;
  awaited_ = options.awaits_server;
  for (const size_t side : kBothSides) {
    ClientOptions own = options;
    own.uri = sides_[side].uri = side == 0 ? options.uri : second_uri;
    own.awaits_server = false;
    own.starts_offline = true;
    const Haste haste(kFirstConnectionLimit);
    SHALE_REMOTE_TRY(Client::Connect(own, &sides_[side].client));
  }
  if (!client(0)->connected() && !client(1)->connected()) {
    size_t side = 0;
    std::vector<NamespaceInfo> any;
    SHALE_REMOTE_TRY(OnEither(
        awaited_ ? Wait::kAlways : Wait::kNever, &side,
        [&](size_t turn) { return client(turn)->ListNamespaces(&any); }));
  }
  return CheckDistinct();
}

IOStatus ServerPair::CheckDistinct() const {
  const uint64_t run = client(0)->server_run();
  return run != 0 && run == client(1)->server_run()
             ? IOStatus::InvalidArgument(sides_[0].uri + " and " +
                                         sides_[1].uri +
                                         " are one server; a mirror needs two")
             : IOStatus::OK();
}

IOStatus ServerPair::OpenSpace(size_t side, std::shared_ptr<Namespace>* space) {
  std::unique_lock lock(mutex_);
  *space = sides_[side].space;
  lock.unlock();
  if (*space == nullptr) {
    SHALE_REMOTE_TRY(client(side)->OpenReadOnly(id_, space));
    lock.lock();
    sides_[side].space = *space;
  }
  return IOStatus::OK();
}

void ServerPair::Note(size_t side, const IOStatus& s) {
  Side& noted = sides_[side];
  if (s.ok() || IsAbsent(s) || s.IsNoSpace()) {
    if (away(side)) {
      noted.away_since = Deadline();
    }
  } else if (!s.IsTimedOut()) {  // That is the caller's own deadline.
    Deadline present;
    noted.away_since.compare_exchange_strong(present, Clock::now());
    ++noted.failures;
  }
}

uint64_t ServerPair::troubles(size_t side) const {
  return sides_[side].failures + client(side)->GetStats().reconnects;
}

// An outage is ridden out for one timeout from its start, however many calls
// meet it.
bool ServerPair::AwaitReturn(Wait wait, const BySide<IOStatus>& results,
                             Deadline* give_up) const {
  *give_up = std::min(*give_up, After(timeout_));
  bool hopeful = false;
  for (const size_t side : kBothSides) {
    const IOStatus& s = results[side];
    if (s.IsTimedOut() || (wait == Wait::kUnlessAbsent && IsAbsent(s))) {
      return false;
    }
    const Deadline since = sides_[side].away_since;
    hopeful = hopeful || (IsOutage(s) &&
                          (since == Deadline() || !Expired(since + timeout_)));
  }
  if (wait == Wait::kNever || !hopeful || Expired(*give_up)) {
    return false;
  }
  std::this_thread::sleep_for(kReturnPoll);
  return true;
}

IOStatus ServerPair::Verdict(const BySide<IOStatus>& results) const {
  const auto weight = [](const IOStatus& s) {
    return s.IsTimedOut() ? 3 : IsOutage(s) ? 2 : IsAbsent(s) ? 0 : 1;
  };
  const IOStatus& worst = results[weight(results[1]) > weight(results[0])];
  const std::string both = MessageOf(results[0]) + "; " + MessageOf(results[1]);
  if (worst.IsTimedOut()) {
    return IOStatus::TimedOut(both);
  }
  // Recovery would give up a corrupt file, which may be whole on that server.
  return Describe(IsAbsent(worst)        ? IOStatus::PathNotFound(both)
                  : worst.IsCorruption() ? IOStatus::IOError(both)
                                         : StatusOf(CodeOf(worst), both));
}

IOStatus ServerPair::Describe(const IOStatus& s) const {
  const std::string message = MessageOf(s);
  const auto names = [&](size_t side) {
    return message.find(sides_[side].uri) != std::string::npos;
  };
  return s.ok() || (names(0) && names(1))
             ? s
             : StatusOf(CodeOf(s), sides_[0].uri + " and its mirror " +
                                       sides_[1].uri + ": " + message);
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
