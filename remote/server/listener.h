// The server's side of the transports.

#pragma once

#include <memory>

#include "shale/remote/transport/stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// Must outlive the streams that it accepts.
class Listener {
 public:
  virtual ~Listener() = default;

  // Readable when Accept has something to do.
  virtual int fd() const = 0;
  // Does not wait, and may leave `stream` null.
  virtual IOStatus Accept(std::unique_ptr<Stream>* stream) = 0;
  // Whether the last Accept failed for good.
  virtual bool lost() const { return false; }
  // 0 for a Unix socket.
  virtual uint16_t port() const = 0;
};

// `pool_fd` is granted to clients of a Unix socket.
IOStatus ListenOnSocket(const Address& address, int pool_fd,
                        std::unique_ptr<Listener>* listener);
// Pins the pool.
IOStatus ListenOnRdma(Address address, const Mapping& pool,
                      std::unique_ptr<Listener>* listener);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
