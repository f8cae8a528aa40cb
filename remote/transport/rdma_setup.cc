// Setting up and tearing down an RdmaStream.

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "shale/remote/transport/rdma_core.h"
#include "shale/remote/transport/rdma_device.h"
#include "shale/remote/transport/rdma_stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr uint8_t kRetries = 7;

IOStatus MakeNonBlocking(int fd) {
  return fcntl(fd, F_SETFL, O_NONBLOCK) == 0 ? IOStatus::OK()
                                             : NetworkError("fcntl", errno);
}

IOStatus Checked(int result, const char* what) {
  if (result == 0) {
    return IOStatus::OK();
  }
  const int error = errno;
  return NetworkError(
      std::string(what) + (error == ENOMEM ? " (is ulimit -l too low?)" : ""),
      error);
}

int MillisUntil(Deadline deadline) {
  const auto left = std::chrono::ceil<Millis>(deadline - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 1, 60000));
}

}  // namespace

IOStatus NewEventChannel(rdma_event_channel** channel) {
  SHALE_REMOTE_TRY(Rdma().status());
  *channel = Rdma().rdma_create_event_channel();
  if (*channel != nullptr) {
    return MakeNonBlocking((*channel)->fd);
  }
  if (errno == ENODEV || errno == ENOENT || errno == ENOSYS) {
    return IOStatus::NotSupported(
        "rdma:// needs an RDMA device and the rdma_ucm module, and this host "
        "has no RDMA device in use; try tls://, tcp:// or shm://");
  }
  return NetworkError("cannot open the RDMA connection manager", errno);
}

IOStatus RegisterMemory(ibv_pd* domain, void* data, size_t size, int access,
                        ibv_mr** region) {
  // The function, and not the macro of that name.
  *region = (Rdma().ibv_reg_mr)(domain, data, size, access);
  if (*region != nullptr) {
    return IOStatus::OK();
  }
  const int error = errno;
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return NetworkError(
      "cannot pin " + std::to_string(size) +
          " bytes for RDMA with RLIMIT_MEMLOCK (ulimit -l) at " +
          (limit.rlim_cur == RLIM_INFINITY
               ? "unlimited"
               : std::to_string(limit.rlim_cur) + " bytes") +
          "; raise that limit, as LimitMEMLOCK=infinity does in a systemd unit",
      error);
}

RdmaStream::~RdmaStream() {
  if (vouches_) {
    trusted_->Remove(badge_);
  }
  if (id_ != nullptr && id_->qp != nullptr) {
    // Give a last message, such as a refusal, a moment to arrive.
    const Deadline deadline = After(Millis(100));
    while (sends_done_ < sends_posted_ && !shut_down_ && Reap().ok() &&
           !Expired(deadline)) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    Rdma().rdma_disconnect(id_);
    Rdma().rdma_destroy_qp(id_);
  }
  if (region_ != nullptr) {
    Rdma().ibv_dereg_mr(region_);
  }
  if (queue_ != nullptr) {
    Rdma().ibv_destroy_cq(queue_);
  }
  if (completions_ != nullptr) {
    Rdma().ibv_destroy_comp_channel(completions_);
  }
  if (own_domain_ != nullptr) {
    Rdma().ibv_dealloc_pd(own_domain_);
  }
  if (id_ != nullptr) {
    Rdma().rdma_destroy_id(id_);
  }
  if (events_ != nullptr) {
    Rdma().rdma_destroy_event_channel(events_);
  }
}

IOStatus RdmaStream::Connect(Address address, const Slice& ticket,
                             Deadline deadline) {
  SHALE_REMOTE_TRY(NewEventChannel(&events_));
  SHALE_REMOTE_TRY(
      Checked(Rdma().rdma_create_id(events_, &id_, nullptr, RDMA_PS_TCP),
              "rdma_create_id"));
  SHALE_REMOTE_TRY(SetAckTimeout());
  SHALE_REMOTE_TRY(Checked(Rdma().rdma_resolve_addr(id_, nullptr, address.get(),
                                                    MillisUntil(deadline)),
                           "no RDMA device reaches the server"));
  SHALE_REMOTE_TRY(AwaitConnectionEvent(RDMA_CM_EVENT_ADDR_RESOLVED, deadline));
  SHALE_REMOTE_TRY(
      Checked(Rdma().rdma_resolve_route(id_, MillisUntil(deadline)),
              "rdma_resolve_route"));
  SHALE_REMOTE_TRY(
      AwaitConnectionEvent(RDMA_CM_EVENT_ROUTE_RESOLVED, deadline));
  SHALE_REMOTE_TRY(CreateQueuePair(nullptr, kMaxPoolReadBytes));
  rdma_conn_param parameters{};
  parameters.private_data = ticket.data();
  parameters.private_data_len = ticket.size();
  parameters.initiator_depth = RDMA_MAX_INIT_DEPTH;
  parameters.retry_count = kRetries;
  parameters.rnr_retry_count = kRetries;
  SHALE_REMOTE_TRY(
      Checked(Rdma().rdma_connect(id_, &parameters), "rdma_connect"));
  return AwaitConnectionEvent(RDMA_CM_EVENT_ESTABLISHED, deadline);
}

IOStatus RdmaStream::Accept(rdma_cm_id* request, const std::string& badge,
                            TrustedBadges* trusted, ibv_mr* pool,
                            uint8_t reads_in_flight) {
  id_ = request;
  badge_ = badge;
  trusted_ = trusted;
  pool_.address = reinterpret_cast<uintptr_t>(pool->addr);
  pool_.key = pool->rkey;
  SHALE_REMOTE_TRY(NewEventChannel(&events_));
  SHALE_REMOTE_TRY(
      Checked(Rdma().rdma_migrate_id(id_, events_), "rdma_migrate_id"));
  SHALE_REMOTE_TRY(SetAckTimeout());
  // Keys can be guessed, so withholding one does not protect the pool.
  const bool known = trusted->Has(badge);
  SHALE_REMOTE_TRY(CreateQueuePair(known ? pool->pd : nullptr, 0));
  rdma_conn_param parameters{};
  parameters.responder_resources = reads_in_flight;
  parameters.rnr_retry_count = kRetries;
  SHALE_REMOTE_TRY(
      Checked(Rdma().rdma_accept(id_, &parameters), "rdma_accept"));
  accepting_ = true;
  // A badge can be copied, so where the device obeys, await the proof too.
  return known ? AllowPoolReads(false) : IOStatus::OK();
}

IOStatus RdmaStream::SetAckTimeout() {
  uint8_t timeout = kAckTimeout;
  return Checked(
      Rdma().rdma_set_option(id_, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
                             &timeout, sizeof(timeout)),
      "setting the ACK timeout");
}

IOStatus RdmaStream::CreateQueuePair(ibv_pd* domain, size_t staging_size) {
  if (domain == nullptr) {
    // librdmacm's default domain is shared with the rest of the process.
    domain = own_domain_ = Rdma().ibv_alloc_pd(id_->verbs);
    if (domain == nullptr) {
      return NetworkError("ibv_alloc_pd", errno);
    }
  }
  wakeup_ = Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wakeup_.valid()) {
    return NetworkError("eventfd", errno);
  }
  completions_ = Rdma().ibv_create_comp_channel(id_->verbs);
  if (completions_ == nullptr) {
    return NetworkError("ibv_create_comp_channel", errno);
  }
  SHALE_REMOTE_TRY(MakeNonBlocking(completions_->fd));
  constexpr int kSendDepth = kSendSlots + kMaxPoolReads;
  queue_ = Rdma().ibv_create_cq(id_->verbs, kSendDepth + kReceiveSlots, nullptr,
                                completions_, 0);
  if (queue_ == nullptr) {
    return Checked(-1, "ibv_create_cq");
  }
  ibv_qp_init_attr attributes{};
  attributes.send_cq = queue_;
  attributes.recv_cq = queue_;
  attributes.qp_type = IBV_QPT_RC;
  attributes.cap = {kSendDepth, kReceiveSlots, 1, 1, 0};
  SHALE_REMOTE_TRY(Checked(Rdma().rdma_create_qp(id_, domain, &attributes),
                           "rdma_create_qp"));
  SHALE_REMOTE_TRY(memory_.MapAnonymous(
      (kReceiveSlots + kSendSlots) * kSlotSize + staging_size));
  const int access = staging_size > 0 ? ReadSinkAccess(*id_->verbs->device)
                                      : IBV_ACCESS_LOCAL_WRITE;
  SHALE_REMOTE_TRY(
      RegisterMemory(domain, memory_.data(), memory_.size(), access, &region_));
  for (uint32_t slot = 0; slot < kReceiveSlots; ++slot) {
    SHALE_REMOTE_TRY(PostReceive(slot));
  }
  return IOStatus::OK();
}

IOStatus RdmaStream::AllowPoolReads(bool allow) {
  ibv_qp_attr attributes{};
  attributes.qp_access_flags = allow ? IBV_ACCESS_REMOTE_READ : 0;
  const int error =
      Rdma().ibv_modify_qp(id_->qp, &attributes, IBV_QP_ACCESS_FLAGS);
  return error == 0 ? IOStatus::OK() : NetworkError("ibv_modify_qp", error);
}

IOStatus RdmaStream::AwaitConnectionEvent(rdma_cm_event_type wanted,
                                          Deadline deadline) {
  rdma_cm_event* event = nullptr;
  while (Rdma().rdma_get_cm_event(events_, &event) != 0) {
    if (errno != EAGAIN && errno != EINTR) {
      return NetworkError("rdma_get_cm_event", errno);
    }
    pollfd readable{events_->fd, POLLIN, 0};
    SHALE_REMOTE_TRY(AwaitEvents(&readable, 1, deadline));
  }
  const rdma_cm_event_type type = event->event;
  Rdma().rdma_ack_cm_event(event);
  return type == wanted ? IOStatus::OK()
                        : Outage(std::string("cannot connect: ") +
                                 Rdma().rdma_event_str(type));
}

IOStatus RdmaStream::CheckConnectionEvents() {
  rdma_cm_event* event = nullptr;
  if (Rdma().rdma_get_cm_event(events_, &event) == 0) {
    const rdma_cm_event_type type = event->event;
    Rdma().rdma_ack_cm_event(event);
    return Outage(std::string("the connection was closed: ") +
                  Rdma().rdma_event_str(type));
  }
  return IOStatus::OK();
}

IOStatus DialRdma(const Address& address, const Slice& ticket,
                  Deadline deadline, std::unique_ptr<Stream>* stream) {
  auto rdma = std::make_unique<RdmaStream>();
  if (IOStatus s = rdma->Connect(address, ticket, deadline); !s.ok()) {
    // The connection manager takes a device that cannot serve for no route.
    SHALE_REMOTE_TRY(CheckInstalledDevices());
    return s;
  }
  *stream = std::move(rdma);
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
