// Messages on a stream. The threading rules are the stream's.

#pragma once

#include <array>
#include <memory>
#include <string>

#include "shale/remote/protocol.h"
#include "shale/remote/transport/stream.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

class Connection {
 public:
  explicit Connection(std::unique_ptr<Stream> stream)
      : stream_(std::move(stream)) {}

  Stream& stream() { return *stream_; }

  // Whether the two sides may be out of step. An error that the peer merely
  // reported does not break a connection.
  bool broken() const { return broken_; }
  // Marks the connection broken unless `s` is OK, and returns `s`.
  IOStatus Check(IOStatus s) {
    broken_ = broken_ || !s.ok();
    return s;
  }

  IOStatus Send(uint8_t kind, const Slice& body, const Slice* data,
                size_t data_parts, Deadline deadline);
  // Waits for the first byte of a message.
  IOStatus AwaitMessage(Deadline deadline);
  // The body is valid until the next call of Receive. The caller must then
  // take all the data, in pieces of any size.
  IOStatus Receive(Deadline deadline, Header* header, Slice* body);
  IOStatus ReceiveData(char* out, size_t size, Deadline deadline);

  template <typename Request>
  IOStatus SendRequest(const Request& request, Deadline deadline,
                       const Slice& data = Slice()) {
    return Send(static_cast<uint8_t>(Request::kOp), Encode(request), &data, 1,
                deadline);
  }
  // Returns the error in the reply, if it is one. Otherwise `data_size` bytes
  // of data follow.
  IOStatus ReceiveReply(size_t data_size, Deadline deadline, Slice* body);

  template <typename Request>
  IOStatus Call(const Request& request, Deadline deadline,
                typename Request::Reply* reply) {
    SHALE_REMOTE_TRY(SendRequest(request, deadline));
    Slice body;
    SHALE_REMOTE_TRY(ReceiveReply(0, deadline, &body));
    return Decode(body, reply) ? IOStatus::OK() : Malformed();
  }

  // Replies with `body`, or with the error if `s` is one.
  IOStatus SendReply(const IOStatus& s, const Slice& body, Deadline deadline);

  // Breaks the connection over a message that makes no sense.
  IOStatus Malformed() {
    return Check(IOStatus::InvalidArgument("malformed message"));
  }

 private:
  const std::unique_ptr<Stream> stream_;
  bool broken_ = false;
  std::string body_;
  // Large enough for a typical block to arrive with its header, in one call.
  std::array<char, 8 << 10> buffer_;
  Slice buffered_;
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
