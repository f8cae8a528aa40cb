// What a transport provides: a reliable byte stream and, over shm and rdma,
// one-sided reads of the server's pool.
//
// One thread uses a stream at a time; only Shutdown may be called by another.
// After any error the stream is good only for destruction, except that a
// socket's ReadSome loses nothing by reaching its deadline.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "rocksdb/slice.h"
#include "shale/remote/system.h"
#include "shale/remote/transport/endpoint.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// Limits on one call of ReadPool, and of Write.
constexpr size_t kMaxPoolReads = 32;
constexpr size_t kMaxPoolReadBytes = 128 << 10;
constexpr size_t kMaxWriteParts = 72;
// This many short requests can be written before a reply must be read.
constexpr size_t kMaxPipelinedRequests = 4;

struct PoolRead {
  uint64_t offset = 0;  // Word-aligned, like the size.
  uint32_t size = 0;
};

class Stream {
 public:
  virtual ~Stream() = default;

  // Reads at least one byte. The end of the stream is an outage.
  virtual IOStatus ReadSome(char* buffer, size_t capacity, Deadline deadline,
                            size_t* size) = 0;
  virtual IOStatus Write(const Slice* parts, size_t count,
                         Deadline deadline) = 0;
  // Fails the call in progress and all later ones, and tells the peer.
  virtual void Shutdown() = 0;

  // Says that the peer has proved itself and started a session. For as long as
  // this stream exists, that session's later streams can be granted the pool.
  virtual void TrustPeer() {}
  // The server grants the pool to a peer that has proved itself, while the
  // peer waits in AcceptPool.
  virtual IOStatus GrantPool(Deadline deadline) = 0;
  virtual IOStatus AcceptPool(uint64_t size, Deadline deadline) = 0;

  // The accepted pool, if plain loads can read it. Valid in any thread for as
  // long as the stream exists.
  virtual const char* mapped_pool() const { return nullptr; }
  // Copies parts of the accepted pool in one round trip. They lie end to end
  // at `*copy` until the next call.
  virtual IOStatus ReadPool(const PoolRead* reads, size_t count,
                            Deadline deadline, const char** copy) = 0;
};

IOStatus DialSocket(const Address& address, Deadline deadline,
                    std::unique_ptr<Stream>* stream);
IOStatus DialRdma(const Address& address, const Slice& ticket,
                  Deadline deadline, std::unique_ptr<Stream>* stream);

// What the streams of one session dial with; see rdma_trust.h.
IOStatus NewTicket(std::string* ticket);

// For tls, gives the socket that StartTlsClient takes.
inline IOStatus Dial(const Address& address, Deadline deadline,
                     std::unique_ptr<Stream>* stream,
                     const Slice& ticket = Slice()) {
  return address.transport == Transport::kRdma
             ? DialRdma(address, ticket, deadline, stream)
             : DialSocket(address, deadline, stream);
}

// Wraps a connected, blocking socket. `pool_fd` is what GrantPool passes on,
// or -1; the stream does not own it.
std::unique_ptr<Stream> NewSocketStream(Descriptor socket, Transport transport,
                                        int pool_fd);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
