// The shm and tcp transports, and the socket under tls. Over shm the stream is
// a Unix socket, and the pool is granted by passing its descriptor.

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <vector>

#include "shale/base/fork_guard.h"
#include "shale/remote/transport/stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// A receive blocks for at most this long. That saves a poll(2) per message
// whenever the deadline is further off.
constexpr std::chrono::seconds kReceiveTimeout{2};

// Only a session's first connection has a heartbeat. Probes keep the others
// alive in firewalls, and close one whose peer has been silent for 30 s.
void KeepAlive(int fd) {
  const int on = 1;
  setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
  for (const auto& [option, value] :
       {std::pair(TCP_KEEPIDLE, 10), {TCP_KEEPINTVL, 5}, {TCP_KEEPCNT, 4}}) {
    setsockopt(fd, IPPROTO_TCP, option, &value, sizeof(value));
  }
}

IOStatus Await(int fd, int16_t event, Deadline deadline) {
  pollfd wanted{fd, event, 0};
  return AwaitEvents(&wanted, 1, deadline);
}

// One byte, with room for one descriptor.
struct DescriptorMessage {
  DescriptorMessage() {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof(control);
  }

  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{};
};

class SocketStream final : public Stream {
 public:
  SocketStream(Descriptor socket, int pool_fd)
      : socket_(std::move(socket)), pool_fd_(pool_fd) {}

  IOStatus ReadSome(char* buffer, size_t capacity, Deadline deadline,
                    size_t* size) override {
    for (;;) {
      if (deadline - Clock::now() < kReceiveTimeout) {
        SHALE_REMOTE_TRY(Await(socket_.get(), POLLIN, deadline));
      }
      const ssize_t n = recv(socket_.get(), buffer, capacity, 0);
      if (n > 0) {
        *size = n;
        return IOStatus::OK();
      }
      if (n == 0) {
        return Outage("the connection was closed");
      }
      if (errno != EINTR && errno != EAGAIN) {
        return NetworkError("receive", errno);
      }
    }
  }

  IOStatus Write(const Slice* parts, size_t count, Deadline deadline) override {
    std::array<iovec, kMaxWriteParts> vectors;
    msghdr message{};
    message.msg_iov = vectors.data();
    for (size_t i = 0; i < count; ++i) {
      if (!parts[i].empty()) {
        vectors[message.msg_iovlen++] = {const_cast<char*>(parts[i].data()),
                                         parts[i].size()};
      }
    }
    return Send(&message, deadline);
  }

  void Shutdown() override { shutdown(socket_.get(), SHUT_RDWR); }

  IOStatus GrantPool(Deadline deadline) override {
    DescriptorMessage message;
    cmsghdr* control = CMSG_FIRSTHDR(&message.header);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof(int));
    memcpy(CMSG_DATA(control), &pool_fd_, sizeof(int));
    return Send(&message.header, deadline);
  }

  IOStatus AcceptPool(uint64_t size, Deadline deadline) override {
    SHALE_REMOTE_TRY(Await(socket_.get(), POLLIN, deadline));
    DescriptorMessage message;
    const ssize_t n = recvmsg(socket_.get(), &message.header,
                              MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    const cmsghdr* control = n > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr;
    if (control == nullptr || control->cmsg_type != SCM_RIGHTS ||
        control->cmsg_len < CMSG_LEN(sizeof(int))) {
      return Outage("the pool's descriptor did not arrive");
    }
    int received = -1;
    memcpy(&received, CMSG_DATA(control), sizeof(int));
    const Descriptor pool(received);
    // Reading a pool that is short, or can become so, would raise SIGBUS.
    struct stat status {};
    const int seals = fcntl(pool.get(), F_GET_SEALS);
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 ||
        fstat(pool.get(), &status) != 0 ||
        static_cast<uint64_t>(status.st_size) < size) {
      return IOStatus::InvalidArgument("the server's pool is malformed");
    }
    SHALE_REMOTE_TRY(pool_.MapShared(pool.get(), size, /*writable=*/false));
    madvise(pool_.data(), size, MADV_HUGEPAGE);
    madvise(pool_.data(), size, MADV_DONTDUMP);
    return IOStatus::OK();
  }

  const char* mapped_pool() const override { return pool_.data(); }

  IOStatus ReadPool(const PoolRead* reads, size_t count, Deadline /*deadline*/,
                    const char** copy) override {
    staging_.resize(kMaxPoolReadBytes);
    char* out = staging_.data();
    for (size_t i = 0; i < count; ++i) {
      memcpy(out, pool_.data() + reads[i].offset, reads[i].size);
      out += reads[i].size;
    }
    *copy = staging_.data();
    return IOStatus::OK();
  }

 private:
  IOStatus Send(msghdr* message, Deadline deadline) {
    while (message->msg_iovlen > 0) {
      const ssize_t n =
          sendmsg(socket_.get(), message, MSG_NOSIGNAL | MSG_DONTWAIT);
      if (n < 0) {
        if (errno != EAGAIN && errno != EINTR) {
          return NetworkError("send", errno);
        }
        SHALE_REMOTE_TRY(Await(socket_.get(), POLLOUT, deadline));
        continue;
      }
      for (size_t sent = n; sent > 0;) {
        iovec* first = message->msg_iov;
        const size_t step = std::min(sent, first->iov_len);
        first->iov_base = static_cast<char*>(first->iov_base) + step;
        first->iov_len -= step;
        sent -= step;
        if (first->iov_len == 0) {
          ++message->msg_iov;
          --message->msg_iovlen;
        }
      }
    }
    return IOStatus::OK();
  }

  const Descriptor socket_;
  const ForkGuard guard_{socket_.get()};
  const int pool_fd_;
  Mapping pool_;
  std::vector<char> staging_;
};

}  // namespace

std::unique_ptr<Stream> NewSocketStream(Descriptor socket, Transport transport,
                                        int pool_fd) {
  const timeval timeout{kReceiveTimeout.count(), 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
  if (transport != Transport::kShm) {
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    KeepAlive(socket.get());
  } else {
    // Unlike TCP's, this buffer does not grow by itself.
    const int size = 1 << 20;
    setsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
  }
  return std::make_unique<SocketStream>(std::move(socket), pool_fd);
}

IOStatus DialSocket(const Address& address, Deadline deadline,
                    std::unique_ptr<Stream>* stream) {
  Descriptor fd(socket(address.storage.ss_family,
                       SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd.valid()) {
    return NetworkError("socket", errno);
  }
  int error = connect(fd.get(), address.get(), address.size) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    SHALE_REMOTE_TRY(Await(fd.get(), POLLOUT, deadline));
    socklen_t size = sizeof(error);
    getsockopt(fd.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  if (error != 0) {
    return NetworkError("cannot connect", error);
  }
  if (fcntl(fd.get(), F_SETFL, 0) != 0) {
    return NetworkError("fcntl", errno);
  }
  *stream = NewSocketStream(std::move(fd), address.transport, -1);
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
