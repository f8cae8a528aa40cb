// Stands between a test's clients and its server, to record or damage what they
// send. Thread-safe.

#pragma once

#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "shale/remote/system.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// A blocking socket on a free port of the loopback address.
Descriptor ListenOnLoopback(uint16_t* port);
Descriptor ConnectToLoopback(const std::string& uri);

class Relay {
 public:
  enum Direction { kToServer, kToClient };

  // The server must be on the loopback address.
  explicit Relay(std::string server_uri);
  ~Relay();

  std::string uri() const;
  // Flips the last bit of the next bytes that come `size` or more at a time.
  void DamageNext(Direction direction, size_t size);
  std::string Seen(Direction direction);

 private:
  struct Pair {
    Descriptor client;
    Descriptor server;
    std::thread up;
    std::thread down;
  };
  void Copy(int from, int to, Direction direction);

  const std::string server_uri_;
  uint16_t port_ = 0;
  const Descriptor listener_;
  std::list<Pair> pairs_;  // The acceptor's, until it is joined.
  std::thread acceptor_;

  std::mutex mutex_;
  std::string seen_[2];
  size_t damage_size_[2] = {SIZE_MAX, SIZE_MAX};
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
