// The data path of an RdmaStream.

#include "shale/remote/transport/rdma_stream.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "shale/remote/transport/rdma_core.h"
#include "util/coding_lean.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// Longer than a round trip to memory and shorter than one to an SSD.
constexpr std::chrono::microseconds kSpinTime{30};

// A grant is | the pool's address (8) | its remote key (4) |.
constexpr size_t kGrantSize = 12;

}  // namespace

IOStatus RdmaStream::PostReceive(uint32_t slot) {
  ibv_sge part{reinterpret_cast<uintptr_t>(ReceiveSlot(slot)), kSlotSize,
               region_->lkey};
  ibv_recv_wr request{slot, nullptr, &part, 1};
  ibv_recv_wr* refused = nullptr;
  const int error = ibv_post_recv(id_->qp, &request, &refused);
  return error == 0 ? IOStatus::OK() : NetworkError("ibv_post_recv", error);
}

IOStatus RdmaStream::PostSend(uint32_t payload_size) {
  char* slot = NextSendSlot();
  EncodeFixed32(slot, std::exchange(credits_owed_, 0));
  ibv_sge part{reinterpret_cast<uintptr_t>(slot), payload_size + 4,
               region_->lkey};
  ibv_send_wr request{};
  request.sg_list = &part;
  request.num_sge = 1;
  request.opcode = IBV_WR_SEND;
  request.send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(id_->qp, &request, &refused);
  if (error != 0) {
    return NetworkError("ibv_post_send", error);
  }
  ++sends_posted_;
  return IOStatus::OK();
}

IOStatus RdmaStream::Reap() {
  std::array<ibv_wc, kSendSlots + kReceiveSlots + 1> done;
  const int count = ibv_poll_cq(queue_, done.size(), done.data());
  if (count < 0) {
    return Outage("ibv_poll_cq failed");
  }
  for (int i = 0; i < count; ++i) {
    const ibv_wc& completion = done[i];
    if (completion.status != IBV_WC_SUCCESS) {
      return Outage(std::string("the connection was closed: ") +
                    Rdma().ibv_wc_status_str(completion.status));
    }
    if (completion.opcode == IBV_WC_SEND) {
      ++sends_done_;
    } else if (completion.opcode == IBV_WC_RDMA_READ) {
      reading_pool_ = false;
    } else {
      const auto slot = static_cast<uint32_t>(completion.wr_id);
      const char* message = ReceiveSlot(slot);
      if (completion.byte_len < 4 ||
          DecodeFixed32(message) > kCredits - credits_) {
        return Outage("the peer broke RDMA flow control");
      }
      credits_ += DecodeFixed32(message);
      if (completion.byte_len == 4) {
        SHALE_REMOTE_TRY(PostReceive(slot));
      } else {
        received_.push_back(
            {slot, Slice(message + 4, completion.byte_len - 4)});
      }
    }
  }
  return IOStatus::OK();
}

IOStatus RdmaStream::Sleep(Deadline deadline) {
  std::array<pollfd, 3> fds = {{{completions_->fd, POLLIN, 0},
                                {events_->fd, POLLIN, 0},
                                {wakeup_.get(), POLLIN, 0}}};
  SHALE_REMOTE_TRY(AwaitEvents(fds.data(), fds.size(), deadline));
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  if (fds[0].revents != 0 &&
      Rdma().ibv_get_cq_event(completions_, &queue, &context) == 0) {
    Rdma().ibv_ack_cq_events(queue, 1);
    return IOStatus::OK();
  }
  return CheckConnectionEvents();
}

template <typename Condition>
IOStatus RdmaStream::Await(Deadline deadline, Condition ready) {
  const Deadline spin_until = After(kSpinTime);
  bool armed = false;
  while (!shut_down_.load(std::memory_order_relaxed)) {
    if (ready()) {
      return IOStatus::OK();
    }
    IOStatus s = Reap();
    if (s.ok() && !ready() && Expired(spin_until)) {
      // A completion that precedes the arming raises no event, so reap once
      // more between arming and sleeping.
      if (armed) {
        s = Sleep(deadline);
      } else if (ibv_req_notify_cq(queue_, 0) != 0) {
        s = Outage("ibv_req_notify_cq failed");
      }
      armed = !armed;
    }
    if (!s.ok()) {
      // What arrived before the failure, such as a refusal, is still good.
      return ready() ? IOStatus::OK() : s;
    }
  }
  return Outage("the connection was closed");
}

IOStatus RdmaStream::ReadSome(char* buffer, size_t capacity, Deadline deadline,
                              size_t* size) {
  SHALE_REMOTE_TRY(Await(deadline, [this] { return !received_.empty(); }));
  Received& first = received_.front();
  *size = std::min(capacity, first.unread.size());
  memcpy(buffer, first.unread.data(), *size);
  first.unread.remove_prefix(*size);
  if (first.unread.empty()) {
    SHALE_REMOTE_TRY(PostReceive(first.slot));
    received_.pop_front();
    if (++credits_owed_ >= kCredits / 2) {
      SHALE_REMOTE_TRY(Await(deadline, [this] { return HasSendSlot(); }));
      return PostSend(0);
    }
  }
  return IOStatus::OK();
}

IOStatus RdmaStream::Write(const Slice* parts, size_t count,
                           Deadline deadline) {
  if (std::exchange(accepting_, false)) {
    // An earlier SEND would be dropped, and resent only after a long timeout.
    SHALE_REMOTE_TRY(AwaitConnectionEvent(RDMA_CM_EVENT_ESTABLISHED, deadline));
  }
  uint32_t filled = 0;
  for (size_t i = 0; i < count; ++i) {
    for (Slice rest = parts[i]; !rest.empty();) {
      if (filled == 0) {
        SHALE_REMOTE_TRY(
            Await(deadline, [this] { return credits_ > 0 && HasSendSlot(); }));
        --credits_;
      }
      const size_t step = std::min<size_t>(rest.size(), kPayloadSize - filled);
      memcpy(NextSendSlot() + 4 + filled, rest.data(), step);
      rest.remove_prefix(step);
      filled += step;
      if (filled == kPayloadSize) {
        SHALE_REMOTE_TRY(PostSend(std::exchange(filled, 0)));
      }
    }
  }
  return filled > 0 ? PostSend(filled) : IOStatus::OK();
}

void RdmaStream::Shutdown() {
  if (!shut_down_.exchange(true)) {
    Rdma().rdma_disconnect(id_);
    eventfd_write(wakeup_.get(), 1);
  }
}

void RdmaStream::TrustPeer() {
  if (!vouches_) {
    trusted_->Add(badge_);
    vouches_ = true;
  }
}

IOStatus RdmaStream::GrantPool(Deadline deadline) {
  if (own_domain_ != nullptr) {
    return Outage("the connection is older than its session");
  }
  SHALE_REMOTE_TRY(AllowPoolReads(true));
  char grant[kGrantSize];
  EncodeFixed64(grant, pool_.address);
  EncodeFixed32(grant + 8, pool_.key);
  const Slice part(grant, kGrantSize);
  return Write(&part, 1, deadline);
}

IOStatus RdmaStream::AcceptPool(uint64_t /*size*/, Deadline deadline) {
  char grant[kGrantSize];
  size_t size = 0;
  SHALE_REMOTE_TRY(ReadSome(grant, kGrantSize, deadline, &size));
  if (size != kGrantSize) {
    return IOStatus::InvalidArgument("the server's grant is malformed");
  }
  pool_.address = DecodeFixed64(grant);
  pool_.key = DecodeFixed32(grant + 8);
  return IOStatus::OK();
}

IOStatus RdmaStream::ReadPool(const PoolRead* reads, size_t count,
                              Deadline deadline, const char** copy) {
  std::array<ibv_sge, kMaxPoolReads> parts;
  std::array<ibv_send_wr, kMaxPoolReads> requests;
  char* out = Staging();
  for (size_t i = 0; i < count; ++i) {
    parts[i] = {reinterpret_cast<uintptr_t>(out), reads[i].size, region_->lkey};
    out += reads[i].size;
    ibv_send_wr& request = requests[i];
    request = {};
    request.sg_list = &parts[i];
    request.num_sge = 1;
    request.opcode = IBV_WR_RDMA_READ;
    request.wr.rdma.remote_addr = pool_.address + reads[i].offset;
    request.wr.rdma.rkey = pool_.key;
    // Completions come in order, so the last one speaks for all.
    if (i + 1 < count) {
      request.next = &requests[i + 1];
    } else {
      request.send_flags = IBV_SEND_SIGNALED;
    }
  }
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(id_->qp, requests.data(), &refused);
  if (error != 0) {
    return NetworkError("ibv_post_send", error);
  }
  reading_pool_ = true;
  *copy = Staging();
  return Await(deadline, [this] { return !reading_pool_; });
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
