#include "shale/remote/client/link.h"

#include <algorithm>

#include "shale/remote/auth.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr std::chrono::seconds kIdleLaneLife{30};
constexpr Millis kRedialDelay{200};

static_assert(1 + kMaxLanes + kUploadLanes < kMaxConnectionsPerSession);
static_assert(kMaxLanes <= IdleLanes::kCapacity);

}  // namespace

IOStatus Link::Open(const Endpoint& endpoint, const std::string& secret,
                    bool wants_pool, uint64_t serial, Deadline deadline,
                    std::shared_ptr<Link>* link) {
  std::vector<Address> addresses;
  SHALE_REMOTE_TRY(Resolve(endpoint, &addresses));
  auto opened = std::make_shared<Link>();
  opened->secret_ = secret;
  opened->wants_pool_ = wants_pool;
  opened->serial_ = serial;
  SHALE_REMOTE_TRY(NewTicket(&opened->ticket_));
  if (endpoint.transport == Transport::kTls) {
    SHALE_REMOTE_TRY(TlsContext::Create(secret, &opened->tls_));
  }
  std::unique_ptr<Stream> stream;
  IOStatus s;
  for (size_t i = 0; i < addresses.size() && stream == nullptr; ++i) {
    // An address that is silent must leave time for the others.
    const auto left = static_cast<int>(addresses.size() - i);
    opened->address_ = addresses[i];
    s = Dial(addresses[i], After((deadline - Clock::now()) / left), &stream,
             opened->ticket_);
  }
  SHALE_REMOTE_TRY(s);
  if (opened->tls_ != nullptr) {
    SHALE_REMOTE_TRY(StartTlsClient(opened->tls_, deadline, &stream));
  }
  opened->control_ = std::make_unique<Connection>(std::move(stream));
  Connection& control = *opened->control_;
  Welcome welcome;
  SHALE_REMOTE_TRY(opened->Handshake(control, deadline, &welcome));
  if (welcome.session == 0 || welcome.frames > kMaxFrames ||
      welcome.access > PoolAccess::kMagic) {
    return control.Malformed();
  }
  opened->welcome_ = welcome;
  if (welcome.access == PoolAccess::kTagged) {
    SHALE_REMOTE_TRY(opened->AcceptPool(control, deadline));
    opened->mapped_pool_ = control.stream().mapped_pool();
    if (opened->mapped_pool_ == nullptr) {
      return control.Malformed();
    }
  }
  *link = std::move(opened);
  return IOStatus::OK();
}

IOStatus Link::Handshake(Connection& connection, Deadline deadline,
                         Welcome* welcome) const {
  Slice body;
  SHALE_REMOTE_TRY(connection.ReceiveReply(0, deadline, &body));
  Greeting greeting;
  SHALE_REMOTE_TRY(DecodeGreeting(body, &greeting));
  if (greeting.wants_secret == secret_.empty()) {
    return IOStatus::InvalidArgument(
        greeting.wants_secret
            ? "the server wants a secret, and no secret file was given"
            : "a secret file was given, but the server has no secret to prove");
  }
  Hello hello;
  hello.session = welcome_.session;
  hello.wants_pool = wants_pool_;
  if (greeting.wants_secret) {
    SHALE_REMOTE_TRY(NewNonce(&hello.nonce));
    hello.proof = Prove(secret_, Role::kClient, greeting.nonce, hello.nonce);
  }
  SHALE_REMOTE_TRY(connection.Call(hello, deadline, welcome));
  if (greeting.wants_secret &&
      !CheckProof(welcome->proof, secret_, Role::kServer, greeting.nonce,
                  hello.nonce)) {
    return IOStatus::InvalidArgument("the server does not know the secret");
  }
  return IOStatus::OK();
}

IOStatus Link::AcceptPool(Connection& connection, Deadline deadline) const {
  SHALE_REMOTE_TRY(connection.SendRequest(GrantPoolRequest(), deadline));
  return connection.stream().AcceptPool(PoolSize(welcome_.frames), deadline);
}

IOStatus Link::Join(bool reads_pool, Deadline deadline,
                    Connection** connection) {
  std::unique_ptr<Stream> stream;
  SHALE_REMOTE_TRY(Dial(address_, deadline, &stream, ticket_));
  if (tls_ != nullptr) {
    // The session's first connection has shown that the settings are right.
    const IOStatus s = StartTlsClient(tls_, deadline, &stream);
    SHALE_REMOTE_TRY(s.ok() || IsOutage(s)
                         ? s
                         : Outage("bytes of a TLS handshake were altered, or "
                                  "the server was replaced: " +
                                  MessageOf(s)));
  }
  auto joined = std::make_unique<Connection>(std::move(stream));
  Welcome welcome;
  SHALE_REMOTE_TRY(Handshake(*joined, deadline, &welcome));
  if (reads_pool) {
    SHALE_REMOTE_TRY(AcceptPool(*joined, deadline));
  }
  const std::lock_guard lock(mutex_);
  if (broken()) {
    return Outage("the connection was lost");
  }
  *connection = connections_.emplace_back(std::move(joined)).get();
  return IOStatus::OK();
}

bool Link::Admit(bool bulk) {
  if (!bulk) {
    return true;
  }
  for (size_t count = bulk_lanes_; count < kMaxBulkLanes;) {
    if (bulk_lanes_.compare_exchange_weak(count, count + 1)) {
      return true;
    }
  }
  return false;
}

void Link::Dismiss(bool bulk) {
  if (bulk) {
    --bulk_lanes_;
  }
}

void Link::Lend(Connection* connection, bool bulk, Lane* lane) {
  lane->link_ = this;
  lane->connection_ = connection;
  lane->bulk_ = bulk;
}

bool Link::TryBorrow(bool bulk, Lane* lane) {
  // While some wait, a newcomer must not snatch what they were woken for.
  if (broken() || waiters_ > 0 || !Admit(bulk)) {
    return false;
  }
  if (Connection* connection = idle_.Take()) {
    Lend(connection, bulk, lane);
    return true;
  }
  Dismiss(bulk);
  return false;
}

IOStatus Link::Borrow(bool bulk, Deadline deadline, Lane* lane) {
  if (TryBorrow(bulk, lane)) {
    return IOStatus::OK();
  }
  ++waiters_;
  IOStatus s = AwaitLane(bulk, deadline, lane);
  --waiters_;
  return s;
}

IOStatus Link::AwaitLane(bool bulk, Deadline deadline, Lane* lane) {
  std::unique_lock lock(mutex_);
  IOStatus refusal;
  while (!broken()) {
    const bool admitted = Admit(bulk);
    Connection* connection = admitted ? idle_.Take() : nullptr;
    const bool dials = admitted && connection == nullptr &&
                       !Expired(deadline) && lanes_ < kMaxLanes &&
                       (lanes_ == 0 || Expired(next_dial_));
    if (dials) {
      ++lanes_;
      --waiters_;  // Others need not lock for as long as this takes.
      lock.unlock();
      refusal =
          Join(welcome_.access == PoolAccess::kMagic, deadline, &connection);
      lock.lock();
      ++waiters_;
    }
    if (connection != nullptr) {
      Lend(connection, bulk, lane);
      return IOStatus::OK();
    }
    Dismiss(bulk && admitted);
    if (dials) {
      // Short of connections or of lockable memory, share what there is.
      next_dial_ = After(kRedialDelay);
      if (--lanes_ == 0) {
        return refusal;
      }
    } else if (Expired(deadline)) {
      return refusal.ok() ? Outage("no connection came free in time") : refusal;
    } else {
      lane_returned_.wait_until(lock, std::min(deadline, After(kRedialDelay)));
    }
  }
  return Outage("the connection was lost");
}

Link::Lane::~Lane() {
  if (link_ != nullptr) {
    link_->GiveBack(*this);
  }
}

void Link::GiveBack(const Lane& lane) {
  const bool lost = lane->broken();
  if (!lost) {
    idle_.Put(lane.connection_, After(kIdleLaneLife));
  }
  Dismiss(lane.bulk_);
  if (lost || waiters_ > 0) {
    std::unique_ptr<Connection> closed;  // Destroyed outside the lock.
    const std::lock_guard lock(mutex_);
    if (lost) {
      closed = ForgetLocked(lane.connection_);
    }
    lane_returned_.notify_all();
  }
}

std::unique_ptr<Connection> Link::ForgetLocked(Connection* connection) {
  const auto found = std::find_if(
      connections_.begin(), connections_.end(),
      [&](const auto& owned) { return owned.get() == connection; });
  std::unique_ptr<Connection> forgotten = std::move(*found);
  connections_.erase(found);
  --lanes_;
  return forgotten;
}

IOStatus Link::OnUploadLane(size_t index, Deadline deadline,
                            const std::function<IOStatus(Connection&)>& work) {
  UploadLane& lane = upload_lanes_[index];
  const std::lock_guard lock(lane.mutex);
  if (broken()) {
    return Outage("the connection was lost");
  }
  if (Expired(deadline)) {
    return Outage("no connection came free in time");
  }
  if (lane.connection == nullptr) {
    SHALE_REMOTE_TRY(Join(/*reads_pool=*/false, deadline, &lane.connection));
  }
  IOStatus s = work(*lane.connection);
  if (lane.connection->broken()) {
    Break();
  }
  return s;
}

void Link::Break() {
  const std::lock_guard lock(mutex_);
  broken_ = true;
  control_->stream().Shutdown();
  for (const auto& connection : connections_) {
    connection->stream().Shutdown();
  }
  lane_returned_.notify_all();
}

void Link::Trim() {
  std::unique_ptr<Connection> closed;  // Destroyed outside the lock.
  const std::lock_guard lock(mutex_);
  if (Connection* surplus = idle_.TakeSurplus()) {
    closed = ForgetLocked(surplus);
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
