// What a Handler does for each request that is not a read or a write.

#include "shale/remote/server/handler.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

IOStatus Handler::FindLeased(const Lease& lease,
                             std::shared_ptr<Space>* space) {
  const IOStatus s = context_->store.Find(lease.space, /*create=*/false, space);
  return s.IsNotFound() ? IOStatus::IOFenced(MessageOf(s)) : s;
}

IOStatus Handler::Do(const PollRequest& request, PollReply* reply) {
  session_->Poll(request, reply);
  return IOStatus::OK();
}

IOStatus Handler::Do(const DescribeRequest& request, NamespaceRecord* reply) {
  std::shared_ptr<Space> space;
  SHALE_REMOTE_TRY(
      context_->store.Find(request.space, /*create=*/false, &space));
  return space->Describe(reply);
}

IOStatus Handler::Do(const ListNamespacesRequest& request,
                     NamespacePage* reply) {
  context_->store.List(request.after, reply);
  return IOStatus::OK();
}

IOStatus Handler::Do(const AcquireRequest& request, Empty* /*reply*/) {
  std::shared_ptr<Space> space;
  SHALE_REMOTE_TRY(
      context_->store.Find(request.lease.space, request.create, &space));
  return space->Acquire(request, session_->caller());
}

IOStatus Handler::Do(const RenewRequest& request, Empty* /*reply*/) {
  std::shared_ptr<Space> space;
  SHALE_REMOTE_TRY(FindLeased(request.lease, &space));
  return space->Renew(request.lease.token, session_->caller());
}

IOStatus Handler::Do(const ReleaseRequest& request, Empty* /*reply*/) {
  std::shared_ptr<Space> space;
  const IOStatus s = FindLeased(request.lease, &space);
  if (!s.ok()) {
    return s.IsIOFenced() ? IOStatus::OK() : s;
  }
  return space->Release(request.lease.token);
}

IOStatus Handler::Do(const DestroyRequest& request, Empty* /*reply*/) {
  std::shared_ptr<Space> space;
  SHALE_REMOTE_TRY(
      context_->store.Find(request.lease.space, /*create=*/false, &space));
  SHALE_REMOTE_TRY(space->Destroy(request.lease.token, session_->caller()));
  context_->options.log("destroyed namespace " + request.lease.space);
  return IOStatus::OK();
}

IOStatus Handler::Do(const OpenRequest& request, FileRecord* reply) {
  std::shared_ptr<Space> space;
  std::shared_ptr<Blob> blob;
  SHALE_REMOTE_TRY(
      context_->store.Find(request.space, /*create=*/false, &space));
  SHALE_REMOTE_TRY(space->Open(request.name, &blob));
  *reply = {"", blob->id, blob->size, blob->modified};
  auto handle = std::make_shared<Handle>(context_, std::move(blob));
  return request.handle != 0
             ? session_->AddHandle(request.handle, std::move(handle))
             : IOStatus::OK();
}

IOStatus Handler::Do(const ListFilesRequest& request, FilePage* reply) {
  std::shared_ptr<Space> space;
  SHALE_REMOTE_TRY(
      context_->store.Find(request.space, /*create=*/false, &space));
  return space->List(request.after, reply);
}

IOStatus Handler::Do(const CreateRequest& request, Empty* /*reply*/) {
  std::shared_ptr<Space> space;
  std::shared_ptr<Blob> blob;
  SHALE_REMOTE_TRY(FindLeased(request.lease, &space));
  SHALE_REMOTE_TRY(space->Create(request, session_->caller(), &blob));
  auto handle = std::make_shared<Handle>(context_, blob);
  handle->upload =
      std::make_unique<Upload>(context_, space, blob, session_->caller());
  SHALE_REMOTE_TRY(handle->upload->Start(request));
  return session_->AddHandle(request.handle, std::move(handle));
}

IOStatus Handler::Do(const SyncRequest& request, Empty* /*reply*/) {
  const std::shared_ptr<Handle> handle = session_->FindHandle(request.handle);
  if (handle == nullptr || handle->upload == nullptr) {
    return IOStatus::InvalidArgument("the file is not open for writing");
  }
  SHALE_REMOTE_TRY(handle->upload->Sync(request));
  if (request.close) {
    session_->RemoveHandle(request.handle);
  }
  return IOStatus::OK();
}

IOStatus Handler::Do(const DeleteRequest& request, Empty* /*reply*/) {
  std::shared_ptr<Space> space;
  SHALE_REMOTE_TRY(FindLeased(request.lease, &space));
  SHALE_REMOTE_TRY(space->Delete(request, session_->caller()));
  space->Collect();  // The caller may need the room at once.
  return IOStatus::OK();
}

IOStatus Handler::Do(const RenameRequest& request, Empty* /*reply*/) {
  std::shared_ptr<Space> space;
  SHALE_REMOTE_TRY(FindLeased(request.lease, &space));
  return space->Rename(request, session_->caller());
}

IOStatus Handler::Do(const LinkRequest& request, Empty* /*reply*/) {
  std::shared_ptr<Space> space;
  SHALE_REMOTE_TRY(FindLeased(request.lease, &space));
  return space->Link(request, session_->caller());
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
