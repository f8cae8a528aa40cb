#include "shale/remote/protocol.h"

#include "shale/remote/system.h"
#include "util/coding_lean.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

Code CodeOf(const IOStatus& s) {
  switch (s.code()) {
    case Status::kOk:
      return Code::kOk;
    case Status::kNotFound:
      return Code::kNoNamespace;
    case Status::kBusy:
      return Code::kBusy;
    case Status::kInvalidArgument:
      return Code::kInvalid;
    case Status::kNotSupported:
      return Code::kNotSupported;
    case Status::kCorruption:
      return Code::kCorruption;
    default:
      break;
  }
  switch (s.subcode()) {
    case Status::kNoSpace:
      return Code::kNoSpace;
    case Status::kPathNotFound:
      return Code::kNoFile;
    case Status::kIOFenced:
      return Code::kFenced;
    default:
      return s.GetRetryable() ? Code::kTryAgain : Code::kIOError;
  }
}

IOStatus StatusOf(Code code, const Slice& message) {
  switch (code) {
    case Code::kOk:
      return IOStatus::OK();
    case Code::kTryAgain:
      return Outage(message.ToString());
    case Code::kNoSpace: {
      IOStatus s = IOStatus::NoSpace(message);
      s.SetRetryable(true);  // As RocksDB's own file system reports it.
      return s;
    }
    case Code::kNoFile:
      return IOStatus::PathNotFound(message);
    case Code::kNoNamespace:
      return IOStatus::NotFound(message);
    case Code::kBusy:
      return IOStatus::Busy(message);
    case Code::kFenced:
      return IOStatus::IOFenced(message);
    case Code::kInvalid:
      return IOStatus::InvalidArgument(message);
    case Code::kNotSupported:
      return IOStatus::NotSupported(message);
    case Code::kCorruption:
      return IOStatus::Corruption(message);
    case Code::kIOError:
      break;
  }
  return IOStatus::IOError(message);
}

void EncodeHeader(const Header& header, char* out) {
  EncodeFixed32(out, header.body_size);
  EncodeFixed32(out + 4, header.data_size);
  EncodeFixed32(out + 8, header.kind);
}

IOStatus DecodeHeader(const char* in, Header* header) {
  const uint32_t kind = DecodeFixed32(in + 8);
  if (kind > UINT8_MAX) {
    return IOStatus::InvalidArgument(
        "the peer does not speak Shale's protocol");
  }
  *header = {DecodeFixed32(in), DecodeFixed32(in + 4),
             static_cast<uint8_t>(kind)};
  if (header->body_size > kMaxBodySize || header->data_size > kMaxDataSize) {
    return IOStatus::InvalidArgument(
        "a message exceeds the limit of " + std::to_string(kMaxBodySize) +
        " bytes of body and " + std::to_string(kMaxDataSize) + " of data");
  }
  return IOStatus::OK();
}

IOStatus DecodeGreeting(const Slice& body, Greeting* greeting) {
  *greeting = {0, 0, false, {}};
  const bool well_formed = Decode(body, greeting);
  if (greeting->protocol == kProtocolName &&
      greeting->version != kProtocolVersion) {
    return IOStatus::NotSupported("the server speaks protocol version " +
                                  std::to_string(greeting->version) +
                                  " and this client version " +
                                  std::to_string(kProtocolVersion));
  }
  if (greeting->protocol != kProtocolName || !well_formed) {
    return IOStatus::InvalidArgument("the peer is not a shale-server");
  }
  return IOStatus::OK();
}

IOStatus ValidateNamespaceId(const std::string& id) {
  if (id.size() != 32 ||
      id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return IOStatus::InvalidArgument(
        "a namespace id is 32 lower-case hex digits", id.substr(0, 64));
  }
  return IOStatus::OK();
}

IOStatus ValidateFileName(const std::string& name) {
  if (name.empty() || name.size() > kMaxNameSize || name == "." ||
      name == ".." || name.find('/') != std::string::npos ||
      name.find('\0') != std::string::npos) {
    return IOStatus::InvalidArgument(
        "a remote file name has 1 to 255 bytes, holds no '/' or NUL, and is "
        "not '.' or '..'",
        name.substr(0, kMaxNameSize));
  }
  return IOStatus::OK();
}

IOStatus ValidateOwner(const std::string& host, const std::string& path) {
  if (host.size() > kMaxOwnerSize || path.size() > kMaxOwnerSize) {
    return IOStatus::InvalidArgument(
        "an owner's host and path have at most 4096 bytes each");
  }
  return IOStatus::OK();
}

IOStatus ValidateRanges(const std::vector<Range>& ranges) {
  uint64_t padded = 0;
  for (const Range& range : ranges) {
    if (range.size == 0 || range.offset % kUnitSize + range.size > kUnitSize) {
      return IOStatus::InvalidArgument("a range is empty or spans two units");
    }
    padded += range.PaddedSize();
  }
  if (ranges.size() > kMaxRangesPerRead || padded > kMaxDataSize) {
    return IOStatus::InvalidArgument("a read asks for too much at once");
  }
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
