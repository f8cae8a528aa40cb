// A connection's life: the handshake, dispatch, and the data path.

#include "shale/remote/server/handler.h"

#include <optional>

#include "shale/remote/auth.h"
#include "shale/remote/transport/tls.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr size_t kSmallBufferSize = 16 << 10;

// A file's reader must not mistake the loss of a namespace for that of a file.
IOStatus AsFileError(const IOStatus& s) {
  return s.IsNotFound() ? IOStatus::IOError(MessageOf(s)) : s;
}

}  // namespace

Handler::Handler(Context* context, SessionTable* sessions, Transport transport,
                 std::unique_ptr<Stream> stream)
    : context_(context),
      sessions_(sessions),
      transport_(transport),
      connection_(std::move(stream)),
      disk_(context->options.use_io_uring) {}

Handler::~Handler() {
  if (session_ != nullptr) {
    session_->RemoveStream(&connection_.stream());
    if (leads_session_) {
      sessions_->Remove(session_->id());
      session_->End();
    }
  }
}

void Handler::Run() {
  IOStatus s = Handshake();
  const bool admitted = s.ok();
  while (s.ok()) {
    s = ServeOne();
  }
  context_->metrics.altered_connections_total += admitted && IsAlteration(s);
  if (!IsOutage(s) || IsAlteration(s)) {
    // Strangers are only counted, so that they cannot fill the log.
    if (admitted) {
      context_->options.log("closed a connection: " + MessageOf(s));
    } else {
      ++context_->metrics.failed_handshakes_total;
    }
  }
  if (!admitted || !IsOutage(s)) {
    connection_.SendReply(s, Slice(), After(Millis(100)))
        .PermitUncheckedError();
  }
}

IOStatus Handler::Handshake() {
  const Deadline deadline = NewDeadline();
  Greeting greeting;
  greeting.wants_secret = !context_->secret.empty();
  SHALE_REMOTE_TRY(NewNonce(&greeting.nonce));
  SHALE_REMOTE_TRY(
      connection_.SendReply(IOStatus::OK(), Encode(greeting), deadline));
  Header header;
  Slice body;
  SHALE_REMOTE_TRY(connection_.Receive(deadline, &header, &body));
  Hello hello;
  const bool well_formed = Decode(body, &hello);
  if (static_cast<Op>(header.kind) != Op::kHello || header.data_size != 0) {
    return connection_.Malformed();
  }
  if (hello.version != kProtocolVersion) {
    return IOStatus::NotSupported("the server speaks protocol version " +
                                  std::to_string(kProtocolVersion));
  }
  Welcome welcome;
  SHALE_REMOTE_TRY(well_formed ? Admit(greeting, hello, &welcome)
                               : connection_.Malformed());
  return connection_.SendReply(IOStatus::OK(), Encode(welcome), deadline);
}

IOStatus Handler::Admit(const Greeting& greeting, const Hello& hello,
                        Welcome* welcome) {
  if (greeting.wants_secret) {
    if (!CheckProof(hello.proof, context_->secret, Role::kClient,
                    greeting.nonce, hello.nonce)) {
      return IOStatus::InvalidArgument(kSecretRefused);
    }
    welcome->proof =
        Prove(context_->secret, Role::kServer, greeting.nonce, hello.nonce);
  }
  SHALE_REMOTE_TRY(small_buffer_.MapAnonymous(kSmallBufferSize));
  leads_session_ = hello.session == 0;
  SHALE_REMOTE_TRY(leads_session_
                       ? sessions_->Create(AccessFor(hello), &session_)
                       : sessions_->Find(hello.session, &session_));
  SHALE_REMOTE_TRY(session_->AddStream(&connection_.stream()));
  if (leads_session_ && session_->access() != PoolAccess::kNone) {
    connection_.stream().TrustPeer();
  }
  welcome->session = session_->id();
  welcome->access = session_->access();
  welcome->frames = context_->cache.frames();
  welcome->magic = context_->cache.magic();
  return IOStatus::OK();
}

PoolAccess Handler::AccessFor(const Hello& hello) const {
  if (!hello.wants_pool || !HasOneSidedReads(transport_)) {
    return PoolAccess::kNone;
  }
  return transport_ == Transport::kShm &&
                 context_->options.reuse_guard == ReuseGuard::kByTransport
             ? PoolAccess::kTagged
             : PoolAccess::kMagic;
}

IOStatus Handler::ServeOne() {
  SHALE_REMOTE_TRY(
      connection_.AwaitMessage(leads_session_ ? NewDeadline() : Never()));
  Header header;
  Slice body;
  SHALE_REMOTE_TRY(connection_.Receive(NewDeadline(), &header, &body));
  const auto op = static_cast<Op>(header.kind);
  if (header.data_size != 0 && op != Op::kWrite) {
    return connection_.Malformed();
  }
  switch (op) {
    case Op::kRead:
      return ServeRead(body);
    case Op::kWrite:
      return ServeWrite(body, header.data_size);
    case Op::kGrantPool:
      return session_->access() != PoolAccess::kNone &&
                     HasOneSidedReads(transport_)
                 ? connection_.stream().GrantPool(NewDeadline())
                 : connection_.Malformed();
    case Op::kPoll:
      return leads_session_ ? Answer<PollRequest>(body)
                            : connection_.Malformed();
    case Op::kDescribe:
      return Answer<DescribeRequest>(body);
    case Op::kListNamespaces:
      return Answer<ListNamespacesRequest>(body);
    case Op::kAcquire:
      return Answer<AcquireRequest>(body);
    case Op::kRenew:
      return Answer<RenewRequest>(body);
    case Op::kRelease:
      return Answer<ReleaseRequest>(body);
    case Op::kDestroy:
      return Answer<DestroyRequest>(body);
    case Op::kOpen:
      return Answer<OpenRequest>(body);
    case Op::kListFiles:
      return Answer<ListFilesRequest>(body);
    case Op::kCreate:
      return Answer<CreateRequest>(body);
    case Op::kSync:
      return Answer<SyncRequest>(body);
    case Op::kDelete:
      return Answer<DeleteRequest>(body);
    case Op::kRename:
      return Answer<RenameRequest>(body);
    case Op::kLink:
      return Answer<LinkRequest>(body);
    case Op::kHello:
      break;
  }
  return connection_.Malformed();
}

template <typename Request>
IOStatus Handler::Answer(const Slice& body) {
  Request request;
  if (!Decode(body, &request)) {
    return connection_.Malformed();
  }
  typename Request::Reply reply;
  IOStatus s = Do(request, &reply);
  if (Request::kOp == Op::kOpen || Request::kOp == Op::kListFiles) {
    s = AsFileError(s);
  }
  if (s.IsNoSpace()) {
    ++context_->metrics.no_space_total;
  }
  return connection_.SendReply(s, Encode(reply), NewDeadline());
}

IOStatus Handler::ServeRead(const Slice& body) {
  if (!Decode(body, &read_)) {
    return connection_.Malformed();
  }
  SHALE_REMOTE_TRY(ValidateRanges(read_.ranges));
  ++context_->metrics.read_requests_total;
  context_->metrics.bulk_read_requests_total += read_.bulk;
  uint64_t padded = 0;
  for (const Range& range : read_.ranges) {
    padded += range.PaddedSize();
  }
  std::optional<BufferPool::Loan> loan;
  if (padded > kSmallBufferSize) {
    loan.emplace(&context_->buffers, session_->buffers(), read_.bulk,
                 NewDeadline());
  }
  char* buffer = loan ? loan->data() : small_buffer_.data();
  std::array<Slice, kMaxRangesPerRead> parts;
  const IOStatus s = buffer != nullptr ? Gather(read_, buffer, parts.data())
                                       : Outage("no buffer came free in time");
  return s.ok() ? connection_.Send(static_cast<uint8_t>(Code::kOk), Slice(),
                                   parts.data(), read_.ranges.size(),
                                   NewDeadline())
                : connection_.SendReply(AsFileError(s), Slice(), NewDeadline());
}

// Tiering IO: each range comes from its frame, or else straight from the SSD.
IOStatus Handler::Gather(const ReadRequest& request, char* buffer,
                         Slice* parts) {
  std::shared_ptr<Handle> handle;
  SHALE_REMOTE_TRY(session_->FindOrReopen(request.file, &handle));
  const Blob& blob = *handle->blob();
  const uint64_t size = blob.size;
  uint64_t disk_bytes = 0;
  disk_reads_.clear();
  for (const Range& range : request.ranges) {
    if (range.offset > size || range.size > size - range.offset) {
      return IOStatus::IOError("a read goes past the end of " + blob.path);
    }
    const auto skip = static_cast<uint32_t>(range.offset % kPageSize);
    if (!context_->cache.Read(blob, range, buffer + skip)) {
      disk_reads_.push_back({range.offset - skip, skip + range.size, buffer});
      disk_bytes += range.size;
    }
    *parts++ = Slice(buffer + skip, range.size);
    buffer += range.PaddedSize();
  }
  ServerMetrics& metrics = context_->metrics;
  metrics.frame_reads_total += request.ranges.size() - disk_reads_.size();
  if (disk_reads_.empty()) {
    return IOStatus::OK();
  }
  std::shared_ptr<Descriptor> fd;
  uint64_t by_ring = 0;
  IOStatus s = context_->descriptors.Get(handle->blob(), &fd);
  if (s.ok()) {
    s = disk_.Read(blob, fd->get(), disk_reads_, &by_ring);
  }
  metrics.disk_reads_total += disk_reads_.size();
  metrics.disk_read_bytes_total += disk_bytes;
  metrics.ring_reads_total += by_ring;
  metrics.disk_errors_total += !s.ok();
  return s;
}

IOStatus Handler::ServeWrite(const Slice& body, size_t size) {
  WriteRequest request;
  if (!Decode(body, &request)) {
    return connection_.Malformed();
  }
  const BufferPool::Loan loan(&context_->buffers, session_->buffers(),
                              /*bulk=*/true, NewDeadline());
  if (loan.data() == nullptr) {
    return Outage("no buffer came free in time");
  }
  SHALE_REMOTE_TRY(connection_.ReceiveData(loan.data(), size, NewDeadline()));
  // A writer that gave up may close its handle ahead of its last writes.
  const std::shared_ptr<Handle> handle = session_->FindHandle(request.handle);
  if (handle != nullptr && handle->upload != nullptr) {
    handle->upload->Write(request, Slice(loan.data(), size));
  }
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
