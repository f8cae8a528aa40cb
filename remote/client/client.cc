// Client and Namespace: each call is a request or a few, retried by the Core.

#include "shale/remote/client.h"

#include <algorithm>

#include "shale/remote/auth.h"
#include "shale/remote/client/files.h"

namespace ROCKSDB_NAMESPACE::shale::remote {
namespace {

// The server may not yet have seen that the last writer's process has ended.
constexpr Millis kBusyPatience{500};
constexpr Millis kBusyDelay{25};

// Bounds the unit table that a reply can make this client allocate.
constexpr uint64_t kMaxFileSize = 16ULL << 40;

template <typename Attempt>
IOStatus OutwaitBusy(const Core& core, Attempt attempt) {
  const Deadline give_up = After(std::min(kBusyPatience, core.timeout()));
  IOStatus s = attempt();
  while (s.IsBusy() && !Expired(give_up)) {
    std::this_thread::sleep_for(kBusyDelay);
    s = attempt();
  }
  return s;
}

IOStatus DestroyNamespace(Core& core, const Lease& lease) {
  const Deadline deadline = core.NewDeadline();
  bool repeated = false;
  return core.Retry(deadline, [&](Link& link) {
    Empty reply;
    const IOStatus s = link.Call(DestroyRequest{lease}, deadline, &reply);
    return std::exchange(repeated, true) && s.IsNotFound() ? IOStatus::OK() : s;
  });
}

NamespaceInfo InfoOf(const NamespaceRecord& record) {
  return {record.id,        record.host,  record.path,  record.generation,
          record.last_open, record.files, record.bytes, record.has_writer};
}

class RemoteNamespace final : public Namespace {
 public:
  // A token of 0 makes it read-only.
  RemoteNamespace(std::shared_ptr<Core> core, Lease lease)
      : core_(std::move(core)), lease_(std::move(lease)) {}
  ~RemoteNamespace() override { Close().PermitUncheckedError(); }

  IOStatus NewRandomAccessFile(
      const std::string& name,
      std::unique_ptr<FSRandomAccessFile>* file) override {
    return OpenWith(NewFileReader, name, file);
  }

  IOStatus NewSequentialFile(const std::string& name,
                             std::unique_ptr<FSSequentialFile>* file) override {
    return OpenWith(NewFileScanner, name, file);
  }

  IOStatus GetFileSize(const std::string& name, uint64_t* size) override {
    FileRecord record;
    SHALE_REMOTE_TRY(Open(name, /*handle=*/0, &record));
    *size = record.size;
    return IOStatus::OK();
  }

  IOStatus GetFileModificationTime(const std::string& name,
                                   uint64_t* seconds) override {
    FileRecord record;
    SHALE_REMOTE_TRY(Open(name, /*handle=*/0, &record));
    *seconds = record.modified;
    return IOStatus::OK();
  }

  IOStatus ListFiles(std::vector<FileInfo>* files) override {
    files->clear();
    FilePage page;
    do {
      const std::string after = files->empty() ? "" : files->back().name;
      SHALE_REMOTE_TRY(
          core_->Call(ListFilesRequest{lease_.space, after}, &page));
      for (const FileRecord& record : page.records) {
        files->push_back({record.name, record.size, record.modified});
      }
    } while (!page.records.empty());
    return IOStatus::OK();
  }

  IOStatus CheckLease() override {
    SHALE_REMOTE_TRY(CheckWriter());
    Empty reply;
    return core_->Call(RenewRequest{lease_}, &reply);
  }

  IOStatus NewWritableFile(const std::string& name,
                           std::unique_ptr<FSWritableFile>* file) override {
    SHALE_REMOTE_TRY(CheckWriter());
    SHALE_REMOTE_TRY(ValidateFileName(name));
    return NewFileWriter(core_, lease_, name, file);
  }

  IOStatus DeleteFile(const std::string& name) override {
    return ChangeName<DeleteRequest>(name, "");
  }

  IOStatus RenameFile(const std::string& from, const std::string& to) override {
    SHALE_REMOTE_TRY(ValidateFileName(to));
    return ChangeName<RenameRequest>(from, to);
  }

  IOStatus LinkFile(const std::string& from, const std::string& to) override {
    SHALE_REMOTE_TRY(ValidateFileName(to));
    return ChangeName<LinkRequest>(from, to);
  }

  IOStatus Destroy() override {
    SHALE_REMOTE_TRY(CheckWriter());
    SHALE_REMOTE_TRY(DestroyNamespace(*core_, lease_));
    closed_ = true;
    core_->DropLease(lease_, /*release_later=*/false);
    return IOStatus::OK();
  }

  IOStatus Close() override {
    if (lease_.token == 0 || closed_.exchange(true)) {
      return IOStatus::OK();
    }
    const std::shared_ptr<Link> link = core_->CurrentLink();
    Empty reply;
    const IOStatus s =
        link != nullptr
            ? link->Call(ReleaseRequest{lease_}, core_->NewDeadline(), &reply)
            : Outage("no link");
    core_->DropLease(lease_, /*release_later=*/IsOutage(s));
    return IsOutage(s) ? IOStatus::OK() : s;
  }

 private:
  IOStatus CheckWriter() const {
    if (lease_.token == 0) {
      return IOStatus::InvalidArgument("namespace " + lease_.space +
                                       " is open read-only");
    }
    return closed_ ? IOStatus::IOFenced("namespace " + lease_.space +
                                        " was closed or destroyed")
                   : IOStatus::OK();
  }

  IOStatus Open(const std::string& name, uint64_t handle, FileRecord* record) {
    SHALE_REMOTE_TRY(ValidateFileName(name));
    SHALE_REMOTE_TRY(
        core_->Call(OpenRequest{lease_.space, name, handle}, record));
    return record->size <= kMaxFileSize
               ? IOStatus::OK()
               : IOStatus::Corruption("the server gave an absurd size", name);
  }

  template <typename Factory, typename File>
  IOStatus OpenWith(Factory factory, const std::string& name, File* file) {
    const uint64_t handle = core_->NewHandle();
    FileRecord record;
    SHALE_REMOTE_TRY(Open(name, handle, &record));
    *file = factory(core_, {handle, lease_.space, record.file_id}, record.size);
    return IOStatus::OK();
  }

  template <typename Request>
  IOStatus ChangeName(const std::string& name, const std::string& new_name) {
    SHALE_REMOTE_TRY(CheckWriter());
    SHALE_REMOTE_TRY(ValidateFileName(name));
    Request request{lease_, name, new_name};
    const Deadline deadline = core_->NewDeadline();
    return core_->Retry(deadline, [&](Link& link) {
      Empty reply;
      IOStatus s = link.Call(request, deadline, &reply);
      request.repeated = true;
      return s;
    });
  }

  const std::shared_ptr<Core> core_;
  const Lease lease_;
  std::atomic<bool> closed_{false};
};

class RemoteClient final : public Client {
 public:
  explicit RemoteClient(std::shared_ptr<Core> core) : core_(std::move(core)) {}

  IOStatus OpenReadOnly(const std::string& id,
                        std::shared_ptr<Namespace>* result) override {
    NamespaceInfo info;
    SHALE_REMOTE_TRY(GetNamespaceInfo(id, &info));
    *result = std::make_shared<RemoteNamespace>(core_, Lease{id, 0});
    return IOStatus::OK();
  }

  IOStatus OpenWriter(const std::string& id, const WriterOptions& options,
                      std::shared_ptr<Namespace>* result) override {
    SHALE_REMOTE_TRY(ValidateNamespaceId(id));
    SHALE_REMOTE_TRY(ValidateOwner(options.host, options.path));
    AcquireRequest request{{id, options.token},
                           options.host,
                           options.path,
                           options.generation,
                           options.create_if_missing};
    if (options.token == 0) {
      SHALE_REMOTE_TRY(NewRandomId(&request.lease.token));
    }
    // Kept from before the request, or a reconnection could miss it.
    core_->KeepLease(request.lease);
    Empty reply;
    IOStatus s =
        OutwaitBusy(*core_, [&] { return core_->Call(request, &reply); });
    if (!s.ok()) {
      core_->DropLease(request.lease,
                       /*release_later=*/IsOutage(s) && options.token == 0);
      return s;
    }
    *result = std::make_shared<RemoteNamespace>(core_, request.lease);
    return s;
  }

  IOStatus GetNamespaceInfo(const std::string& id,
                            NamespaceInfo* info) override {
    SHALE_REMOTE_TRY(ValidateNamespaceId(id));
    NamespaceRecord record;
    SHALE_REMOTE_TRY(core_->Call(DescribeRequest{id}, &record));
    *info = InfoOf(record);
    return IOStatus::OK();
  }

  IOStatus ListNamespaces(std::vector<NamespaceInfo>* namespaces) override {
    namespaces->clear();
    NamespacePage page;
    do {
      const std::string after =
          namespaces->empty() ? "" : namespaces->back().id;
      SHALE_REMOTE_TRY(core_->Call(ListNamespacesRequest{after}, &page));
      for (const NamespaceRecord& record : page.records) {
        namespaces->push_back(InfoOf(record));
      }
    } while (!page.records.empty());
    return IOStatus::OK();
  }

  IOStatus DeleteNamespace(const std::string& id) override {
    SHALE_REMOTE_TRY(ValidateNamespaceId(id));
    return OutwaitBusy(*core_, [&] {
      return DestroyNamespace(*core_, Lease{id, 0});
    });
  }

  bool connected() const override {
    const std::shared_ptr<Link> link = core_->CurrentLink();
    return link != nullptr && !link->broken();
  }

  uint64_t server_run() const override {
    const std::shared_ptr<Link> link = core_->CurrentLink();
    return link != nullptr ? link->welcome().magic : 0;
  }

  ClientStats GetStats() const override { return core_->GetStats(); }

 private:
  const std::shared_ptr<Core> core_;
};

}  // namespace

IOStatus ValidateUri(const std::string& uri) {
  Endpoint endpoint;
  return ParseServerUri(uri, &endpoint);
}

IOStatus Client::Connect(const ClientOptions& options,
                         std::shared_ptr<Client>* client) {
  std::shared_ptr<Core> core;
  SHALE_REMOTE_TRY(Core::Connect(options, &core));
  *client = std::make_shared<RemoteClient>(std::move(core));
  return IOStatus::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
