// The rdma transport: a byte stream made of SENDs on a reliable queue pair,
// and READs of the pool on the same pair. Each SEND is
//
//   | credits returned (4) | up to kPayloadSize bytes of the stream |
//
// A side may have kCredits SENDs with payload that the peer has not consumed.
// Credits travel back with payload, or alone once half of them are owed. So at
// most two credit-only SENDs are unseen, and with two spare receives posted no
// SEND ever finds the peer unready.

#pragma once

#include <rdma/rdma_cma.h>

#include <atomic>
#include <deque>
#include <memory>

#include "shale/remote/transport/rdma_trust.h"
#include "shale/remote/transport/stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// A non-blocking channel for connection events. NotSupported, with advice, on
// a host that has no RDMA device.
IOStatus NewEventChannel(rdma_event_channel** channel);
// Pins memory. A failure names the limit that usually causes it.
IOStatus RegisterMemory(ibv_pd* domain, void* data, size_t size, int access,
                        ibv_mr** region);

// A packet is sent again after 4.096 us times two to this power: 0.54 s. With
// seven retries, a dead peer shows in 4.3 s. RoCE's default can take 17.
constexpr uint8_t kAckTimeout = 17;

struct RemoteRegion {
  uint64_t address = 0;
  uint32_t key = 0;
};

class RdmaStream final : public Stream {
 public:
  RdmaStream() = default;
  RdmaStream(const RdmaStream&) = delete;
  RdmaStream& operator=(const RdmaStream&) = delete;
  // Once this returns, the peer can no longer read the pool through it.
  ~RdmaStream() override;

  // Call one of these, once.
  IOStatus Connect(Address address, const Slice& ticket, Deadline deadline);
  // Takes over a connection request, even on failure. `pool` and `trusted`
  // must outlive the stream.
  IOStatus Accept(rdma_cm_id* request, const std::string& badge,
                  TrustedBadges* trusted, ibv_mr* pool,
                  uint8_t reads_in_flight);

  IOStatus ReadSome(char* buffer, size_t capacity, Deadline deadline,
                    size_t* size) override;
  IOStatus Write(const Slice* parts, size_t count, Deadline deadline) override;
  void Shutdown() override;
  void TrustPeer() override;
  IOStatus GrantPool(Deadline deadline) override;
  IOStatus AcceptPool(uint64_t size, Deadline deadline) override;
  IOStatus ReadPool(const PoolRead* reads, size_t count, Deadline deadline,
                    const char** copy) override;

  // Where ReadPool reads. AcceptPool sets it.
  RemoteRegion& pool() { return pool_; }
  ibv_qp* queue_pair() const { return id_->qp; }

 private:
  static constexpr uint32_t kCredits = 2 * kMaxPipelinedRequests;
  static constexpr uint32_t kReceiveSlots = kCredits + 2;
  static constexpr uint32_t kSendSlots = kCredits;
  static constexpr uint32_t kSlotSize = (8 << 10) + 256;
  static constexpr uint32_t kPayloadSize = kSlotSize - 4;

  struct Received {
    uint32_t slot;
    Slice unread;
  };

  IOStatus SetAckTimeout();
  // A null domain stands for a new one.
  IOStatus CreateQueuePair(ibv_pd* domain, size_t staging_size);
  IOStatus AllowPoolReads(bool allow);
  IOStatus AwaitConnectionEvent(rdma_cm_event_type wanted, Deadline deadline);
  IOStatus CheckConnectionEvents();

  char* ReceiveSlot(uint32_t slot) { return memory_.data() + slot * kSlotSize; }
  char* NextSendSlot() {
    return ReceiveSlot(kReceiveSlots + sends_posted_ % kSendSlots);
  }
  char* Staging() { return ReceiveSlot(kReceiveSlots + kSendSlots); }
  bool HasSendSlot() const { return sends_posted_ - sends_done_ < kSendSlots; }

  IOStatus PostReceive(uint32_t slot);
  IOStatus PostSend(uint32_t payload_size);
  IOStatus Reap();
  IOStatus Sleep(Deadline deadline);
  template <typename Condition>
  IOStatus Await(Deadline deadline, Condition ready);

  rdma_event_channel* events_ = nullptr;
  rdma_cm_id* id_ = nullptr;
  ibv_pd* own_domain_ = nullptr;  // Null if it is in the pool's.
  ibv_comp_channel* completions_ = nullptr;
  ibv_cq* queue_ = nullptr;
  Mapping memory_;  // Receive slots, send slots, then staging for READs.
  ibv_mr* region_ = nullptr;
  Descriptor wakeup_;
  std::atomic<bool> shut_down_{false};

  std::deque<Received> received_;
  uint32_t credits_ = kCredits;
  uint32_t credits_owed_ = 0;
  uint64_t sends_posted_ = 0;
  uint64_t sends_done_ = 0;
  bool reading_pool_ = false;
  bool accepting_ = false;  // The peer has yet to confirm the connection.

  RemoteRegion pool_;
  std::string badge_;
  TrustedBadges* trusted_ = nullptr;
  bool vouches_ = false;  // Whether it has put badge_ in trusted_.
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
