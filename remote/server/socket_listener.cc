#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "shale/remote/server/listener.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

const char* PathOf(const Address& address) {
  return reinterpret_cast<const sockaddr_un*>(&address.storage)->sun_path;
}

// A killed server leaves its socket behind. Anything else there is left alone.
void RemoveStaleSocket(const Address& address) {
  struct stat status {};
  const Descriptor probe(
      socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (lstat(PathOf(address), &status) == 0 && S_ISSOCK(status.st_mode) &&
      connect(probe.get(), address.get(), address.size) != 0 &&
      errno == ECONNREFUSED) {
    unlink(PathOf(address));
  }
}

class SocketListener final : public Listener {
 public:
  SocketListener(const Address& address, int pool_fd)
      : address_(address), pool_fd_(pool_fd) {}
  ~SocketListener() override {
    if (owns_path_) {
      unlink(PathOf(address_));
    }
  }

  IOStatus Listen() {
    const bool local = address_.transport == Transport::kShm;
    socket_ = Descriptor(socket(address_.storage.ss_family,
                                SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket_.valid()) {
      return NetworkError("socket", errno);
    }
    if (local) {
      RemoveStaleSocket(address_);
    } else {
      const int on = 1;
      setsockopt(fd(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    }
    if (bind(fd(), address_.get(), address_.size) != 0) {
      return NetworkError("bind", errno);
    }
    owns_path_ = local;
    // Nobody can connect before the listen, and so before the chmod.
    if ((local ? chmod(PathOf(address_), 0660)
               : getsockname(fd(), address_.get(), &address_.size)) != 0 ||
        listen(fd(), SOMAXCONN) != 0) {
      return NetworkError("listen", errno);
    }
    return IOStatus::OK();
  }

  int fd() const override { return socket_.get(); }

  IOStatus Accept(std::unique_ptr<Stream>* stream) override {
    Descriptor accepted(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
    if (accepted.valid()) {
      *stream =
          NewSocketStream(std::move(accepted), address_.transport, pool_fd_);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
      return NetworkError("accept", errno);
    }
    return IOStatus::OK();
  }

  uint16_t port() const override { return owns_path_ ? 0 : address_.port(); }

 private:
  Address address_;
  const int pool_fd_;
  Descriptor socket_;
  bool owns_path_ = false;
};

}  // namespace

IOStatus ListenOnSocket(const Address& address, int pool_fd,
                        std::unique_ptr<Listener>* listener) {
  auto created = std::make_unique<SocketListener>(address, pool_fd);
  SHALE_REMOTE_TRY(created->Listen());
  *listener = std::move(created);
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
