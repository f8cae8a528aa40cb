// One namespace on two servers, either of which may be lost with its disk.
//
// Files never change, so the servers need not agree on anything, nor know of
// each other. A file is written to both as NAME.part, and takes its name on
// each that has all of it. A server that fails is left out, and a thread of the
// writer's brings it up to date when it returns.
//
// Thread-safe once it has been opened or claimed. The errors are client.h's. A
// file or namespace is absent only if both servers say so.

#pragma once

#include <set>

#include "shale/remote/client.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

class Keeper;
class ServerPair;

struct MirrorStats {
  uint64_t servers = 0;  // Those in service now.
  // Files that are known to be on one server, and not known to be on the other.
  uint64_t lag_files = 0;
  uint64_t lag_bytes = 0;
  uint64_t copied_files = 0;
  uint64_t failovers = 0;  // Calls that one server failed and the other served.
};

class Mirror final : public FileSource {
 public:
  static constexpr size_t kSides = 2;

  // Needs one of the two to answer, and neither to refuse.
  static IOStatus Connect(const ClientOptions& options,
                          const std::string& second_uri,
                          std::shared_ptr<Mirror>* mirror);
  ~Mirror() override;

  const std::shared_ptr<Client>& client(size_t side) const;

  // The newer record of those that can be had, and whether either has a writer.
  IOStatus GetNamespaceInfo(const std::string& id, NamespaceInfo* info);
  // Deletes nothing if either has a writer or, if it `needs_both`, is away.
  IOStatus DeleteNamespace(const std::string& id, bool needs_both);

  void OpenReadOnly(const std::string& id);
  // Takes the lease on each server that answers, which must be both if it
  // `needs_both`. A server that lacks the namespace is given one.
  IOStatus OpenWriter(const std::string& id, const WriterOptions& options,
                      bool needs_both);
  void Close();

  IOStatus NewRandomAccessFile(
      const std::string& name,
      std::unique_ptr<FSRandomAccessFile>* file) override;
  IOStatus NewSequentialFile(const std::string& name,
                             std::unique_ptr<FSSequentialFile>* file) override;
  IOStatus GetFileSize(const std::string& name, uint64_t* size) override;
  IOStatus GetFileModificationTime(const std::string& name,
                                   uint64_t* seconds) override;
  // The whole files of the servers that answer.
  IOStatus ListFiles(std::vector<FileInfo>* files) override;

  // The namespace on one server. It does not wait for one that is away.
  IOStatus OpenSide(size_t side, std::shared_ptr<Namespace>* space);

  // For the writer. A name is used once. The file exists, and is durable, once
  // its Close has returned OK.
  IOStatus NewWritableFile(const std::string& name,
                           std::unique_ptr<FSWritableFile>* file);
  // Both take effect in the background, and on a server that is away when it
  // returns.
  void DeleteFile(const std::string& name);
  void DeleteAllBut(const std::set<std::string>& names);
  // Returns once each file is on both servers, or a copy has failed.
  IOStatus AwaitCopies();

  ClientStats GetClientStats() const;
  MirrorStats GetStats() const;

 private:
  explicit Mirror(std::shared_ptr<ServerPair> pair) : pair_(std::move(pair)) {}

  const std::shared_ptr<ServerPair> pair_;
  std::shared_ptr<Keeper> keeper_;  // Null unless this is the writer.
};

// Whether `name` is that of a file that is not whole.
bool IsPartName(const std::string& name);

// Copies a file to another server, where it has its name only once it is whole.
IOStatus CopyFile(FileSource& from, const std::string& name, Namespace& to);
IOStatus CopyFile(FileSource& from, const std::string& name, Mirror& to);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
