#include "shale/remote/transport/endpoint.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "shale/remote/system.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// In the order of Transport.
constexpr std::array<const char*, 4> kSchemes = {"shm", "tcp", "tls", "rdma"};

IOStatus BadUri(const std::string& uri, const std::string& why) {
  return IOStatus::InvalidArgument("bad URI '" + uri + "'", why);
}

IOStatus ParseHostAndPort(const std::string& uri, const std::string& text,
                          Endpoint* endpoint) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos || text.back() == ']') {
    return BadUri(uri, "it needs HOST:PORT");
  }
  const char* end = text.data() + text.size();
  const auto parsed =
      std::from_chars(text.data() + colon + 1, end, endpoint->port);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    return BadUri(uri, "the port must be a number up to 65535");
  }
  std::string host = text.substr(0, colon);
  if (host.size() > 2 && host.front() == '[' && host.back() == ']') {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string::npos) {
    return BadUri(uri, "an IPv6 address goes in brackets");
  }
  if (host.empty() || host.find_first_of("/[]@ \t\r\n") != std::string::npos) {
    return BadUri(uri, "the host is missing or malformed");
  }
  endpoint->host = host;
  return IOStatus::OK();
}

}  // namespace

std::string Endpoint::ToUri() const {
  if (transport == Transport::kShm) {
    return "shm://" + host;
  }
  const bool ipv6 = host.find(':') != std::string::npos;
  return std::string(kSchemes[static_cast<size_t>(transport)]) + "://" +
         (ipv6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

IOStatus ParseEndpoint(const std::string& uri, Endpoint* endpoint) {
  const size_t mark = uri.find("://");
  const auto* scheme =
      std::find(kSchemes.begin(), kSchemes.end(), uri.substr(0, mark));
  if (mark == std::string::npos || uri.find('\0') != std::string::npos ||
      scheme == kSchemes.end()) {
    return BadUri(uri,
                  "expected shm:///SOCKET_PATH, tcp://HOST:PORT, "
                  "tls://HOST:PORT or rdma://HOST:PORT");
  }
  const std::string rest = uri.substr(mark + 3);
  endpoint->transport = static_cast<Transport>(scheme - kSchemes.begin());
  if (endpoint->transport != Transport::kShm) {
    return ParseHostAndPort(uri, rest, endpoint);
  }
  if (rest.empty() || rest.front() != '/' || rest.back() == '/') {
    return BadUri(uri, "shm needs the absolute path of a socket");
  }
  if (rest.size() >= sizeof(sockaddr_un::sun_path)) {
    return BadUri(uri, "a socket's path has at most 107 bytes");
  }
  *endpoint = {Transport::kShm, rest, 0};
  return IOStatus::OK();
}

IOStatus ParseServerUri(const std::string& uri, Endpoint* endpoint) {
  SHALE_REMOTE_TRY(ParseEndpoint(uri, endpoint));
  if (endpoint->transport != Transport::kShm && endpoint->port == 0) {
    return BadUri(uri, "the port must not be 0");
  }
  return IOStatus::OK();
}

uint16_t Address::port() const {
  return ntohs(storage.ss_family == AF_INET6
                   ? reinterpret_cast<const sockaddr_in6*>(&storage)->sin6_port
                   : reinterpret_cast<const sockaddr_in*>(&storage)->sin_port);
}

bool Address::IsLocal() const {
  if (transport == Transport::kRdma) {
    return false;  // The kernel listens on every device for a loopback address.
  }
  if (storage.ss_family == AF_INET) {
    const auto* v4 = reinterpret_cast<const sockaddr_in*>(&storage);
    return ntohl(v4->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  if (storage.ss_family == AF_INET6) {
    const auto* v6 = reinterpret_cast<const sockaddr_in6*>(&storage);
    return memcmp(&v6->sin6_addr, &in6addr_loopback, sizeof(in6_addr)) == 0;
  }
  return storage.ss_family == AF_UNIX;
}

IOStatus Resolve(const Endpoint& endpoint, std::vector<Address>* addresses) {
  addresses->clear();
  Address address;
  address.transport = endpoint.transport;
  if (endpoint.transport == Transport::kShm) {
    auto* local = reinterpret_cast<sockaddr_un*>(&address.storage);
    local->sun_family = AF_UNIX;
    endpoint.host.copy(local->sun_path, sizeof(local->sun_path) - 1);
    address.size = sizeof(sockaddr_un);
    addresses->push_back(address);
    return IOStatus::OK();
  }
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* list = nullptr;
  const int error =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(),
                  &hints, &list);
  if (error != 0) {
    return Outage("cannot resolve " + endpoint.host + ": " +
                  gai_strerror(error));
  }
  for (const addrinfo* info = list; info != nullptr; info = info->ai_next) {
    memcpy(&address.storage, info->ai_addr, info->ai_addrlen);
    address.size = info->ai_addrlen;
    addresses->push_back(address);
  }
  freeaddrinfo(list);
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
