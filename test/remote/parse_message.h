// The property that the fuzzer and its unit test check.

#pragma once

#include "shale/remote/protocol.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

struct ParseResult {
  size_t parsed = 0;  // How many kinds of message the bytes are.
  // Whether each of those encodes to the same bytes, and any read that passes
  // validation fits the server's buffer.
  bool faithful = true;
};

template <typename... Messages>
void ParseAs(const Slice& bytes, ParseResult* result) {
  const auto parse = [&](auto message) {
    if (Decode(bytes, &message)) {
      ++result->parsed;
      result->faithful = result->faithful && Encode(message) == bytes;
    }
  };
  (parse(Messages()), ...);
}

inline ParseResult ParseAsEveryMessage(const Slice& bytes) {
  ParseResult result;
  ParseAs<Greeting, Hello, Welcome, PollRequest, PollReply, DescribeRequest,
          NamespaceRecord, ListNamespacesRequest, NamespacePage, AcquireRequest,
          RenewRequest, OpenRequest, FileRecord, ListFilesRequest, FilePage,
          ReadRequest, CreateRequest, WriteRequest, SyncRequest, RenameRequest>(
      bytes, &result);
  ReadRequest read;
  if (Decode(bytes, &read) && ValidateRanges(read.ranges).ok()) {
    uint64_t used = 0;
    for (const Range& range : read.ranges) {
      result.faithful =
          result.faithful &&
          used + range.offset % kPageSize + range.size <= kMaxDataSize;
      used += range.PaddedSize();
    }
  }
  return result;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
