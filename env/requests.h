// How the engine speaks to the router past the file systems in between.
//
// Wrappers may drop a call's options and rewrite its path, but they make it on
// the caller's thread. So a request is an object on that thread's stack, and
// the router looks for it there. If the call never reaches the router, the DB
// is not on the POSIX file system, and the request stays unanswered.

#pragma once

#include <optional>
#include <string>
#include <utility>

#include "rocksdb/file_system.h"
#include "shale/nvm_l0/mapping.h"

namespace ROCKSDB_NAMESPACE::shale {

class RowSync;
class Tiers;

template <class Request>
class ThreadRequest {
 public:
  ThreadRequest(const ThreadRequest&) = delete;
  ThreadRequest& operator=(const ThreadRequest&) = delete;

  static Request* Current() { return static_cast<Request*>(current_); }

 protected:
  ThreadRequest() : outer_(std::exchange(current_, this)) {}
  ~ThreadRequest() { current_ = outer_; }

 private:
  static inline thread_local ThreadRequest* current_ = nullptr;
  ThreadRequest* const outer_;
};

// The table that is about to be created under `name` is a cell.
class CellRequest : public ThreadRequest<CellRequest> {
 public:
  CellRequest(Tiers* db_tiers, RowSync* row, std::string file_name,
              uint64_t size)
      : tiers(db_tiers),
        row_sync(row),
        name(std::move(file_name)),
        expected_size(size) {}

  Tiers* const tiers;       // May be null.
  RowSync* const row_sync;  // For a cell that is left to POSIX.
  const std::string name;
  const uint64_t expected_size;

  // Set by the router.
  std::string dir;              // Where the cell or its link is.
  uint64_t length_to_fill = 0;  // As NvmFile::LengthToFill.
};

// The table that is about to be created under `name` goes to the remote tier.
class RemoteRequest : public ThreadRequest<RemoteRequest> {
 public:
  RemoteRequest(Tiers* db_tiers, std::string file_name)
      : tiers(db_tiers), name(std::move(file_name)) {}

  Tiers* const tiers;
  const std::string name;
};

// The next file opened for random access is to be mapped. If it cannot be, the
// request stays unanswered, and the file holds no descriptor of its own.
class MappingRequest : public ThreadRequest<MappingRequest> {
 public:
  bool answered = false;
  Mapping mapping;
};

// Which path a call to FileExists arrives with.
class PathRequest : public ThreadRequest<PathRequest> {
 public:
  std::optional<std::string> path;
};

// The POSIX path of the directory that `fs` calls `dir`; nothing if it has
// none.
IOStatus ResolveDirectory(FileSystem* fs, const std::string& dir,
                          std::optional<std::string>* resolved);

}  // namespace ROCKSDB_NAMESPACE::shale
