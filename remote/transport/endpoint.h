// Server URIs and the socket addresses behind them.

#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <vector>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

enum class Transport { kShm, kTcp, kTls, kRdma };

constexpr bool HasOneSidedReads(Transport transport) {
  return transport == Transport::kShm || transport == Transport::kRdma;
}

struct Endpoint {
  Transport transport = Transport::kShm;
  std::string host;  // For shm, the socket's path.
  uint16_t port = 0;

  std::string ToUri() const;
};

// Accepts port 0, with which a listener asks for any free port.
IOStatus ParseEndpoint(const std::string& uri, Endpoint* endpoint);
// As ParseEndpoint, for something to connect to.
IOStatus ParseServerUri(const std::string& uri, Endpoint* endpoint);

struct Address {
  Transport transport = Transport::kShm;
  sockaddr_storage storage{};
  socklen_t size = 0;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const {
    return reinterpret_cast<const sockaddr*>(&storage);
  }
  uint16_t port() const;
  // Whether only this host can reach it.
  bool IsLocal() const;
};

// Gives one address or more. A host name waits on the system's resolver.
IOStatus Resolve(const Endpoint& endpoint, std::vector<Address>* addresses);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
