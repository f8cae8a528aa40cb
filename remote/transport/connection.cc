#include "shale/remote/transport/connection.h"

#include <algorithm>
#include <cstring>

namespace ROCKSDB_NAMESPACE::shale::remote {

static_assert(kMaxWriteParts >= kMaxRangesPerRead + 2);

IOStatus Connection::Send(uint8_t kind, const Slice& body, const Slice* data,
                          size_t data_parts, Deadline deadline) {
  char encoded[kHeaderSize];
  std::array<Slice, kMaxWriteParts> parts;
  parts[0] = Slice(encoded, kHeaderSize);
  parts[1] = body;
  Header header{static_cast<uint32_t>(body.size()), 0, kind};
  for (size_t i = 0; i < data_parts; ++i) {
    parts[2 + i] = data[i];
    header.data_size += data[i].size();
  }
  EncodeHeader(header, encoded);
  return Check(stream_->Write(parts.data(), 2 + data_parts, deadline));
}

IOStatus Connection::AwaitMessage(Deadline deadline) {
  if (buffered_.empty()) {
    size_t size = 0;
    SHALE_REMOTE_TRY(Check(
        stream_->ReadSome(buffer_.data(), buffer_.size(), deadline, &size)));
    buffered_ = Slice(buffer_.data(), size);
  }
  return IOStatus::OK();
}

IOStatus Connection::Receive(Deadline deadline, Header* header, Slice* body) {
  char encoded[kHeaderSize];
  SHALE_REMOTE_TRY(ReceiveData(encoded, kHeaderSize, deadline));
  SHALE_REMOTE_TRY(Check(DecodeHeader(encoded, header)));
  body_.resize(header->body_size);
  *body = body_;
  return ReceiveData(body_.data(), body_.size(), deadline);
}

IOStatus Connection::ReceiveData(char* out, size_t size, Deadline deadline) {
  while (size > 0) {
    size_t step = 0;
    if (buffered_.empty() && size >= buffer_.size()) {
      SHALE_REMOTE_TRY(Check(stream_->ReadSome(out, size, deadline, &step)));
    } else {
      SHALE_REMOTE_TRY(AwaitMessage(deadline));
      step = std::min(size, buffered_.size());
      memcpy(out, buffered_.data(), step);
      buffered_.remove_prefix(step);
    }
    out += step;
    size -= step;
  }
  return IOStatus::OK();
}

IOStatus Connection::ReceiveReply(size_t data_size, Deadline deadline,
                                  Slice* body) {
  Header header;
  SHALE_REMOTE_TRY(Receive(deadline, &header, body));
  const auto code = static_cast<Code>(header.kind);
  if (header.data_size != (code == Code::kOk ? data_size : 0)) {
    return Malformed();
  }
  return StatusOf(code, *body);
}

IOStatus Connection::SendReply(const IOStatus& s, const Slice& body,
                               Deadline deadline) {
  const std::string message = MessageOf(s).substr(0, kMaxBodySize);
  return Send(static_cast<uint8_t>(CodeOf(s)), s.ok() ? body : Slice(message),
              nullptr, 0, deadline);
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
