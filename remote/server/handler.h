// Serves one connection, on its own thread. A request blocks only the caller
// who sent it, so a slow miss or a sync holds up nobody else.

#pragma once

#include <memory>
#include <vector>

#include "shale/remote/server/session.h"
#include "shale/remote/transport/connection.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

class Handler {
 public:
  Handler(Context* context, SessionTable* sessions, Transport transport,
          std::unique_ptr<Stream> stream);
  ~Handler();

  // Returns when the connection is over.
  void Run();

 private:
  IOStatus Handshake();
  IOStatus Admit(const Greeting& greeting, const Hello& hello,
                 Welcome* welcome);
  PoolAccess AccessFor(const Hello& hello) const;
  Deadline NewDeadline() const {
    return After(context_->options.session_timeout);
  }

  // These fail only if the connection must end.
  IOStatus ServeOne();
  template <typename Request>
  IOStatus Answer(const Slice& body);
  IOStatus ServeRead(const Slice& body);
  IOStatus ServeWrite(const Slice& body, size_t size);

  // Their status is the reply.
  IOStatus Gather(const ReadRequest& request, char* buffer, Slice* parts);
  IOStatus Do(const PollRequest& request, PollReply* reply);
  IOStatus Do(const DescribeRequest& request, NamespaceRecord* reply);
  IOStatus Do(const ListNamespacesRequest& request, NamespacePage* reply);
  IOStatus Do(const AcquireRequest& request, Empty* reply);
  IOStatus Do(const RenewRequest& request, Empty* reply);
  IOStatus Do(const ReleaseRequest& request, Empty* reply);
  IOStatus Do(const DestroyRequest& request, Empty* reply);
  IOStatus Do(const OpenRequest& request, FileRecord* reply);
  IOStatus Do(const ListFilesRequest& request, FilePage* reply);
  IOStatus Do(const CreateRequest& request, Empty* reply);
  IOStatus Do(const SyncRequest& request, Empty* reply);
  IOStatus Do(const DeleteRequest& request, Empty* reply);
  IOStatus Do(const RenameRequest& request, Empty* reply);
  IOStatus Do(const LinkRequest& request, Empty* reply);
  IOStatus FindLeased(const Lease& lease, std::shared_ptr<Space>* space);

  Context* const context_;
  SessionTable* const sessions_;
  const Transport transport_;
  // Declared first, so that it outlives the stream.
  std::shared_ptr<Session> session_;
  bool leads_session_ = false;
  Connection connection_;

  BatchReader disk_;
  ReadRequest read_;
  std::vector<DiskRead> disk_reads_;
  Mapping small_buffer_;  // Spares point reads the shared buffers.
};

}  // namespace ROCKSDB_NAMESPACE::shale::remote
