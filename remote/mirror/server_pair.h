// The two servers of a mirror, and what is known of their health.
//
// Thread-safe, except for SetNamespace. A call that succeeds takes no lock and
// writes nothing shared. A server is away from a failure until its next answer.
// Meanwhile it is asked last, so one that hangs delays only the calls that find
// that out.

#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "shale/remote/mirror.h"
#include "shale/remote/system.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

template <class T>
using BySide = std::array<T, Mirror::kSides>;

constexpr BySide<size_t> kBothSides = {0, 1};
constexpr size_t OtherSide(size_t side) { return 1 - side; }

// The server says that it has no such file, or no such namespace.
inline bool IsAbsent(const IOStatus& s) {
  return s.IsPathNotFound() || s.IsNotFound();
}

class ServerPair {
 public:
  enum class Wait {
    kNever,
    kUnlessAbsent,  // Not for a server to return, if the other has answered.
    kAlways,
  };

  IOStatus Connect(const ClientOptions& options, const std::string& second_uri);
  IOStatus CheckDistinct() const;

  void SetNamespace(const std::string& id) { id_ = id; }
  const std::string& id() const { return id_; }
  // For reading.
  IOStatus OpenSpace(size_t side, std::shared_ptr<Namespace>* space);

  // Runs `call` on `*side`, and if that fails on the other. `*side` becomes the
  // one that served it.
  template <class Call>
  IOStatus OnEither(Wait wait, size_t* side, const Call& call) {
    Deadline give_up = Never();
    for (Millis limit = patience();; limit = 2 * patience()) {
      const size_t first =
          away(*side) && !away(OtherSide(*side)) ? OtherSide(*side) : *side;
      BySide<IOStatus> results;
      for (const size_t turn : {first, OtherSide(first)}) {
        const Haste haste(limit);
        results[turn] = call(turn);
        Note(turn, results[turn]);
        if (results[turn].ok()) {
          if (turn != first) {
            CountFailover();
          }
          *side = turn;
          return IOStatus::OK();
        }
      }
      if (!AwaitReturn(wait, results, &give_up)) {
        return Verdict(results);
      }
    }
  }

  // Takes in the result of any call.
  void Note(size_t side, const IOStatus& s);
  bool away(size_t side) const {
    return sides_[side].away_since.load() != Deadline();
  }
  bool in_service(size_t side) const {
    return !away(side) && client(side)->connected();
  }
  // Rises with each failure and reconnection.
  uint64_t troubles(size_t side) const;

  // The error of a call that neither server could serve.
  IOStatus Verdict(const BySide<IOStatus>& results) const;
  // Makes an error name both servers.
  IOStatus Describe(const IOStatus& s) const;

  const std::shared_ptr<Client>& client(size_t side) const {
    return sides_[side].client;
  }
  Millis timeout() const { return timeout_; }
  bool awaited() const { return awaited_; }
  // How long a silent server may hold up a call that the other could serve.
  Millis patience() const { return std::max(timeout_ / 4, Millis(1)); }

  void CountFailover() { ++failovers_; }
  uint64_t failovers() const { return failovers_; }

 private:
  struct Side {
    std::string uri;
    std::shared_ptr<Client> client;
    std::atomic<Deadline> away_since{Deadline()};
    std::atomic<uint64_t> failures{0};
    std::shared_ptr<Namespace> space;  // Under mutex_.
  };

  bool AwaitReturn(Wait wait, const BySide<IOStatus>& results,
                   Deadline* give_up) const;

  BySide<Side> sides_;
  std::string id_;
  Millis timeout_{0};
  bool awaited_ = false;
  std::atomic<uint64_t> failovers_{0};
  std::mutex mutex_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
