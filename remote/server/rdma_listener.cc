#include <arpa/inet.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "shale/remote/server/listener.h"
#include "shale/remote/transport/rdma_core.h"
#include "shale/remote/transport/rdma_device.h"
#include "shale/remote/transport/rdma_stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr int kBacklog = 1024;

class RdmaListener final : public Listener {
 public:
  explicit RdmaListener(const Mapping& pool) : pool_(pool) {}

  ~RdmaListener() override {
    if (id_ != nullptr) {
      Rdma().rdma_destroy_id(id_);
    }
    for (const auto& [context, device] : devices_) {
      if (device.pool != nullptr) {
        Rdma().ibv_dereg_mr(device.pool);
      }
      if (device.domain != nullptr) {
        Rdma().ibv_dealloc_pd(device.domain);
      }
      if (device.hold != nullptr) {
        Rdma().rdma_free_devices(device.hold);
      }
    }
    if (events_ != nullptr) {
      Rdma().rdma_destroy_event_channel(events_);
    }
  }

  IOStatus Listen(Address address) {
    SHALE_REMOTE_TRY(NewEventChannel(&events_));
    SHALE_REMOTE_TRY(CheckInstalledDevices());
    if (Rdma().rdma_create_id(events_, &id_, nullptr, RDMA_PS_TCP) != 0) {
      return NetworkError("rdma_create_id", errno);
    }
    if (Rdma().rdma_bind_addr(id_, address.get()) != 0) {
      return NetworkError("bind (is this an RDMA device's address?)", errno);
    }
    // Pin now, so that a low limit shows at start and not at the first client.
    SHALE_REMOTE_TRY(id_->verbs != nullptr ? Prepare(id_->verbs)
                                           : PrepareEveryDevice());
    return Rdma().rdma_listen(id_, kBacklog) == 0
               ? IOStatus::OK()
               : NetworkError("listen", errno);
  }

  int fd() const override { return events_->fd; }

  IOStatus Accept(std::unique_ptr<Stream>* stream) override {
    rdma_cm_event* event = nullptr;
    if (Rdma().rdma_get_cm_event(events_, &event) != 0) {
      return errno == EAGAIN || errno == EINTR
                 ? IOStatus::OK()
                 : NetworkError("rdma_get_cm_event", errno);
    }
    const rdma_cm_event copy = *event;
    const bool requested = copy.event == RDMA_CM_EVENT_CONNECT_REQUEST;
    const std::string badge = requested ? BadgeOf(*event) : "";
    Rdma().rdma_ack_cm_event(event);
    if (!requested) {
      lost_ = copy.event == RDMA_CM_EVENT_DEVICE_REMOVAL;
      return Outage(lost_ ? "its RDMA device was removed"
                          : Rdma().rdma_event_str(copy.event));
    }
    IOStatus s = Prepare(copy.id->verbs);
    if (!s.ok()) {
      Rdma().rdma_destroy_id(copy.id);  // Rejects it.
      return s;
    }
    const Device& device = devices_[copy.id->verbs];
    auto accepted = std::make_unique<RdmaStream>();
    SHALE_REMOTE_TRY(accepted->Accept(
        copy.id, badge, &trusted_, device.pool,
        std::min<int>(copy.param.conn.responder_resources, device.max_reads)));
    *stream = std::move(accepted);
    return IOStatus::OK();
  }

  bool lost() const override { return lost_; }
  uint16_t port() const override {
    return ntohs(Rdma().rdma_get_src_port(id_));
  }

 private:
  struct Device {
    // A wildcard listener is not told that a device has gone. This list keeps
    // librdmacm from freeing its context, and reusing the address for another.
    ibv_context** hold = nullptr;
    ibv_pd* domain = nullptr;
    ibv_mr* pool = nullptr;
    int max_reads = 0;  // In flight on one queue pair.
  };

  IOStatus Prepare(ibv_context* context) {
    Device& device = devices_[context];
    if (device.pool != nullptr) {
      return IOStatus::OK();
    }
    if (id_->verbs == nullptr && device.hold == nullptr) {
      device.hold = Rdma().rdma_get_devices(nullptr);
      if (device.hold == nullptr) {
        return NetworkError("rdma_get_devices", errno);
      }
    }
    ibv_device_attr attributes{};
    if (const int error = Rdma().ibv_query_device(context, &attributes)) {
      return NetworkError("ibv_query_device", error);
    }
    SHALE_REMOTE_TRY(CheckPoolSize(*context->device, attributes, pool_.size()));
    device.max_reads = attributes.max_qp_rd_atom;
    if (device.domain == nullptr) {
      device.domain = Rdma().ibv_alloc_pd(context);
    }
    if (device.domain == nullptr) {
      return NetworkError("ibv_alloc_pd", errno);
    }
    return RegisterMemory(device.domain, pool_.data(), pool_.size(),
                          IBV_ACCESS_REMOTE_READ, &device.pool);
  }

  IOStatus PrepareEveryDevice() {
    int count = 0;
    ibv_context** contexts = Rdma().rdma_get_devices(&count);
    if (contexts == nullptr) {
      return NetworkError("rdma_get_devices", errno);
    }
    IOStatus s;
    for (int i = 0; s.ok() && i < count; ++i) {
      if (HasReliableConnections(*contexts[i]->device)) {
        s = Prepare(contexts[i]);
      }
    }
    Rdma().rdma_free_devices(contexts);
    return s;
  }

  const Mapping& pool_;
  rdma_event_channel* events_ = nullptr;
  rdma_cm_id* id_ = nullptr;
  std::map<ibv_context*, Device> devices_;
  TrustedBadges trusted_;
  bool lost_ = false;
};

}  // namespace

IOStatus ListenOnRdma(Address address, const Mapping& pool,
                      std::unique_ptr<Listener>* listener) {
  auto created = std::make_unique<RdmaListener>(pool);
  SHALE_REMOTE_TRY(created->Listen(address));
  *listener = std::move(created);
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
