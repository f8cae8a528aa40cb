#include "shale/remote/transport/rdma_trust.h"

#include "shale/remote/auth.h"
#include "shale/remote/transport/stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

constexpr char kTicketMark[] = "SHALETK1";
constexpr size_t kTicketSize = sizeof(kTicketMark) - 1 + kNonceSize;

static_assert(kTicketSize <= 56, "rdma_connect takes no more private data");

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace

IOStatus NewTicket(std::string* ticket) {
  SHALE_REMOTE_TRY(NewNonce(ticket));
  ticket->insert(0, kTicketMark);
  return IOStatus::OK();
}

std::string BadgeOf(const rdma_cm_event& request) {
  // The transport may pad the data with zeros.
  const Slice data(static_cast<const char*>(request.param.conn.private_data),
                   request.param.conn.private_data_len);
  if (data.size() >= kTicketSize && data.starts_with(kTicketMark)) {
    return {data.data(), kTicketSize};
  }
  // The peer states its own IP address. The path is where replies really go.
  const rdma_route& route = request.id->route;
  return "from " +
         (route.addr.dst_addr.sa_family == AF_INET
              ? BytesOf(route.addr.dst_sin.sin_addr)
              : BytesOf(route.addr.dst_sin6.sin6_addr)) +
         (route.num_paths > 0 ? BytesOf(route.path_rec->dgid) : "");
}

void TrustedBadges::Add(const std::string& badge) {
  const std::lock_guard lock(mutex_);
  badges_.insert(badge);
}

void TrustedBadges::Remove(const std::string& badge) {
  const std::lock_guard lock(mutex_);
  badges_.erase(badges_.find(badge));
}

bool TrustedBadges::Has(const std::string& badge) {
  const std::lock_guard lock(mutex_);
  return badges_.count(badge) > 0;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
