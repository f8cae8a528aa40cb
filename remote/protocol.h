// The messages between client and server. Each is
//
//   | body size (4) | data size (4) | kind (1) | zero (3) | body | data |
//
// The kind is an Op in a request and a Code in a reply. The body is one of the
// structs below, encoded as codec.h describes, or the text of an error. Only
// writes and the replies to reads carry data.
//
// A connection opens with Greeting, Hello and Welcome. From then on the server
// answers its requests one at a time and in order. A session is a set of
// connections; the first one carries the polls, and the session ends with it.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rocksdb/io_status.h"
#include "shale/remote/codec.h"
#include "shale/remote/pool.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

constexpr uint64_t kProtocolName = 0x544d52454c414853;  // "SHALERMT"
constexpr uint32_t kProtocolVersion = 1;

constexpr size_t kHeaderSize = 12;
constexpr size_t kMaxBodySize = 32 << 10;
constexpr size_t kMaxDataSize = 256 << 10;
constexpr size_t kMaxRangesPerRead = 64;
constexpr size_t kMaxNameSize = 255;
constexpr size_t kMaxOwnerSize = 4096;  // For each of host and path.
constexpr size_t kMaxConnectionsPerSession = 96;

enum class Op : uint8_t {
  kHello = 1,
  kGrantPool,
  kPoll,
  kDescribe,
  kListNamespaces,
  kAcquire,
  kRenew,
  kRelease,
  kDestroy,
  kOpen,
  kListFiles,
  kRead,
  kCreate,
  kWrite,
  kSync,
  kDelete,
  kRename,
  kLink,
};

enum class Code : uint8_t {
  kOk = 0,
  kTryAgain,
  kIOError,
  kNoSpace,
  kNoFile,
  kNoNamespace,
  kBusy,
  kFenced,
  kInvalid,
  kNotSupported,
  kCorruption,
};

Code CodeOf(const IOStatus& s);
IOStatus StatusOf(Code code, const Slice& message);

struct Header {
  uint32_t body_size = 0;
  uint32_t data_size = 0;
  uint8_t kind = 0;
};
void EncodeHeader(const Header& header, char* out);
// Reads kHeaderSize bytes, and refuses sizes past the limits.
IOStatus DecodeHeader(const char* in, Header* header);

IOStatus ValidateNamespaceId(const std::string& id);
IOStatus ValidateFileName(const std::string& name);
IOStatus ValidateOwner(const std::string& host, const std::string& path);

struct Empty {
  SHALE_REMOTE_FIELDS()
};

// The server speaks first. Every version starts with the same two fields.
struct Greeting {
  uint64_t protocol = kProtocolName;
  uint32_t version = kProtocolVersion;
  bool wants_secret = false;
  std::string nonce;
  SHALE_REMOTE_FIELDS(protocol, version, wants_secret, nonce)
};
// Tells another protocol or version from a malformed message.
IOStatus DecodeGreeting(const Slice& body, Greeting* greeting);

// How a client checks what it copies from the pool; see pool.h.
enum class PoolAccess : uint8_t { kNone, kTagged, kMagic };

struct Welcome {
  std::string proof;
  uint64_t session = 0;
  PoolAccess access = PoolAccess::kNone;
  uint64_t frames = 0;
  uint64_t magic = 0;
  SHALE_REMOTE_FIELDS(proof, session, access, frames, magic)
};
struct Hello {
  static constexpr Op kOp = Op::kHello;
  using Reply = Welcome;
  uint32_t version = kProtocolVersion;
  std::string nonce;
  std::string proof;
  uint64_t session = 0;  // The session to join, or 0 to start one.
  bool wants_pool = false;
  SHALE_REMOTE_FIELDS(version, nonce, proof, session, wants_pool)
};

// Answered by the transport, with Stream::GrantPool, and not by a message.
struct GrantPoolRequest {
  static constexpr Op kOp = Op::kGrantPool;
  SHALE_REMOTE_FIELDS()
};

// An open file. The client picks the handle and never reuses it. The other two
// fields outlive the session, and name the file whatever it is called now.
struct FileRef {
  uint64_t handle = 0;
  std::string space;
  uint64_t file_id = 0;
  SHALE_REMOTE_FIELDS(handle, space, file_id)
};

struct UnitCountReport {
  uint64_t handle = 0;
  uint32_t unit = 0;
  uint32_t accesses = 0;
  SHALE_REMOTE_FIELDS(handle, unit, accesses)
};
struct TableChange {
  uint64_t handle = 0;
  uint32_t unit = 0;
  Placement placement = kNotResident;
  SHALE_REMOTE_FIELDS(handle, unit, placement)
};
struct PollReply {
  static constexpr size_t kMaxChanges = 1536;
  std::vector<TableChange> changes;
  uint64_t epoch = 0;  // The client now knows of all evictions up to this one.
  bool more = false;
  SHALE_REMOTE_FIELDS(changes, epoch, more)
};
struct PollRequest {
  static constexpr Op kOp = Op::kPoll;
  static constexpr size_t kMaxWatches = 192;
  static constexpr size_t kMaxReports = 1024;
  static constexpr size_t kMaxCloses = 512;
  using Reply = PollReply;
  // No read in progress uses a placement that was evicted by this epoch.
  uint64_t acknowledged = 0;
  // Holds these files open, and subscribes to their placements.
  std::vector<FileRef> watches;
  std::vector<UnitCountReport> reports;
  std::vector<uint64_t> closes;
  SHALE_REMOTE_FIELDS(acknowledged, watches, reports, closes)
};

struct NamespaceRecord {
  std::string id;
  std::string host;
  std::string path;
  uint64_t generation = 0;
  uint64_t last_open = 0;
  uint64_t files = 0;
  uint64_t bytes = 0;
  bool has_writer = false;
  SHALE_REMOTE_FIELDS(id, host, path, generation, last_open, files, bytes,
                      has_writer)
};
struct DescribeRequest {
  static constexpr Op kOp = Op::kDescribe;
  using Reply = NamespaceRecord;
  std::string space;
  SHALE_REMOTE_FIELDS(space)
};

// Listings come a page at a time, in order; an empty page is the last.
struct NamespacePage {
  std::vector<NamespaceRecord> records;
  SHALE_REMOTE_FIELDS(records)
};
struct ListNamespacesRequest {
  static constexpr Op kOp = Op::kListNamespaces;
  using Reply = NamespacePage;
  std::string after;
  SHALE_REMOTE_FIELDS(after)
};

// Every change carries the lease. The writer picks the token, never 0.
struct Lease {
  std::string space;
  uint64_t token = 0;
  SHALE_REMOTE_FIELDS(space, token)
};
struct AcquireRequest {
  static constexpr Op kOp = Op::kAcquire;
  using Reply = Empty;
  Lease lease;
  std::string host;
  std::string path;
  uint64_t generation = 0;
  bool create = false;
  SHALE_REMOTE_FIELDS(lease, host, path, generation, create)
};
template <Op op>
struct LeaseRequest {
  static constexpr Op kOp = op;
  using Reply = Empty;
  Lease lease;
  SHALE_REMOTE_FIELDS(lease)
};
using RenewRequest = LeaseRequest<Op::kRenew>;
using ReleaseRequest = LeaseRequest<Op::kRelease>;
// With token 0, destroys a namespace that has no writer.
using DestroyRequest = LeaseRequest<Op::kDestroy>;

struct FileRecord {
  std::string name;
  uint64_t file_id = 0;
  uint64_t size = 0;
  uint64_t modified = 0;
  SHALE_REMOTE_FIELDS(name, file_id, size, modified)
};
struct OpenRequest {
  static constexpr Op kOp = Op::kOpen;
  using Reply = FileRecord;
  std::string space;
  std::string name;
  uint64_t handle = 0;  // 0 only asks about the file.
  SHALE_REMOTE_FIELDS(space, name, handle)
};
struct FilePage {
  std::vector<FileRecord> records;
  SHALE_REMOTE_FIELDS(records)
};
struct ListFilesRequest {
  static constexpr Op kOp = Op::kListFiles;
  using Reply = FilePage;
  std::string space;
  std::string after;
  SHALE_REMOTE_FIELDS(space, after)
};

// Lies within one unit, and within the file.
struct Range {
  uint64_t offset = 0;
  uint32_t size = 0;
  SHALE_REMOTE_FIELDS(offset, size)

  // The bytes in the whole pages that direct IO must read for it.
  uint64_t PaddedSize() const {
    return (offset % kPageSize + size + kPageSize - 1) / kPageSize * kPageSize;
  }
};
// The reply's data is the ranges, end to end.
struct ReadRequest {
  static constexpr Op kOp = Op::kRead;
  FileRef file;
  bool bulk = false;
  std::vector<Range> ranges;  // At most kMaxDataSize in all, when padded.
  SHALE_REMOTE_FIELDS(file, bulk, ranges)
};
IOStatus ValidateRanges(const std::vector<Range>& ranges);

// Starts an upload. With a name it creates the file. Without one it resumes at
// `offset`, up to which the file was synced.
struct CreateRequest {
  static constexpr Op kOp = Op::kCreate;
  using Reply = Empty;
  Lease lease;
  uint64_t handle = 0;
  uint64_t file_id = 0;
  std::string name;
  uint64_t offset = 0;
  SHALE_REMOTE_FIELDS(lease, handle, file_id, name, offset)
};
// Has no reply: the next sync reports a failure.
struct WriteRequest {
  static constexpr Op kOp = Op::kWrite;
  uint64_t handle = 0;
  uint64_t offset = 0;
  uint32_t crc32c = 0;  // Of the data.
  SHALE_REMOTE_FIELDS(handle, offset, crc32c)
};
struct SyncRequest {
  static constexpr Op kOp = Op::kSync;
  using Reply = Empty;
  uint64_t handle = 0;
  uint64_t size = 0;
  bool close = false;
  SHALE_REMOTE_FIELDS(handle, size, close)
};

template <Op op>
struct NameRequest {
  static constexpr Op kOp = op;
  using Reply = Empty;
  Lease lease;
  std::string name;
  std::string new_name;  // Empty for a deletion.
  // An earlier attempt may have taken effect: its outcome counts as success.
  bool repeated = false;
  SHALE_REMOTE_FIELDS(lease, name, new_name, repeated)
};
using DeleteRequest = NameRequest<Op::kDelete>;
using RenameRequest = NameRequest<Op::kRename>;
using LinkRequest = NameRequest<Op::kLink>;

}  // namespace ROCKSDB_NAMESPACE::shale::remote
