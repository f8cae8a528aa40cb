#include "shale/test/remote/relay.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <stdexcept>
#include <vector>

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

sockaddr_in Loopback(uint16_t port) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
}

}  // namespace

Descriptor ListenOnLoopback(uint16_t* port) {
  Descriptor fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address = Loopback(0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(fd.get(), generic, size) != 0 || listen(fd.get(), 16) != 0 ||
      getsockname(fd.get(), generic, &size) != 0) {
    throw std::runtime_error("cannot listen");
  }
  *port = ntohs(address.sin_port);
  return fd;
}

Descriptor ConnectToLoopback(const std::string& uri) {
  Descriptor fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address =
      Loopback(std::stoi(uri.substr(uri.rfind(':') + 1)));
  return connect(fd.get(), reinterpret_cast<const sockaddr*>(&address),
                 sizeof(address)) == 0
             ? std::move(fd)
             : Descriptor();
}

Relay::Relay(std::string server_uri)
    : server_uri_(std::move(server_uri)), listener_(ListenOnLoopback(&port_)) {
  acceptor_ = std::thread([this] {
    for (int fd; (fd = accept4(listener_.get(), nullptr, nullptr,
                               SOCK_CLOEXEC)) >= 0;) {
      Pair& pair = pairs_.emplace_back();
      pair.client = Descriptor(fd);
      pair.server = ConnectToLoopback(server_uri_);
      const int server = pair.server.get();
      pair.up = std::thread(&Relay::Copy, this, fd, server, kToServer);
      pair.down = std::thread(&Relay::Copy, this, server, fd, kToClient);
    }
  });
}

Relay::~Relay() {
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  for (Pair& pair : pairs_) {
    shutdown(pair.client.get(), SHUT_RDWR);
    shutdown(pair.server.get(), SHUT_RDWR);
    pair.up.join();
    pair.down.join();
  }
}

std::string Relay::uri() const {
  return server_uri_.substr(0, server_uri_.rfind(':') + 1) +
         std::to_string(port_);
}

void Relay::DamageNext(Direction direction, size_t size) {
  const std::lock_guard lock(mutex_);
  damage_size_[direction] = size;
}

std::string Relay::Seen(Direction direction) {
  const std::lock_guard lock(mutex_);
  return seen_[direction];
}

void Relay::Copy(int from, int to, Direction direction) {
  std::vector<char> buffer(64 << 10);
  for (ssize_t n; (n = recv(from, buffer.data(), buffer.size(), 0)) > 0;) {
    {
      const std::lock_guard lock(mutex_);
      seen_[direction].append(buffer.data(), n);
      if (static_cast<size_t>(n) >= damage_size_[direction]) {
        damage_size_[direction] = SIZE_MAX;
        buffer[n - 1] ^= 1;
      }
    }
    if (send(to, buffer.data(), n, MSG_NOSIGNAL) != n) {
      break;
    }
  }
  shutdown(to, SHUT_WR);
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
