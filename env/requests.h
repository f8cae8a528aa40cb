// How the engine speaks to the router past the file systems in between.
//
// No argument would get there: users' wrappers rewrite paths, and an EnvWrapper
// drops all options but those of a public struct. But they make the call on the
// caller's thread. So a request is an object on that thread's stack, and the
// router looks for it there. If the call never reaches the router, the DB is
// not on the POSIX file system, and the request stays unanswered.

#pragma once

#include <optional>
#include <string>
#include <utility>

#include "rocksdb/cache.h"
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

// The table that is about to be created under `name` is a cell of `row`, or
// with no row goes to the remote tier.
class TableRequest : public ThreadRequest<TableRequest> {
 public:
  TableRequest(Tiers* db_tiers, std::string file_name,
               RowSync* its_row = nullptr, uint64_t size = 0)
      : tiers(db_tiers),
        name(std::move(file_name)),
        row(its_row),
        expected_size(size) {}

  Tiers* const tiers;  // May be null for a cell.
  const std::string name;
  RowSync* const row;
  const uint64_t expected_size;

  // Set by the router, for a cell.
  std::string dir;              // Where it or its link is.
  uint64_t length_to_fill = 0;  // As NvmFile::LengthToFill.
};

// The next file opened for random access is in L0, and is to be mapped if
// `may_map`. If it is not, the request stays unanswered, and the file keeps its
// descriptor in `descriptors`.
class MappingRequest : public ThreadRequest<MappingRequest> {
 public:
  MappingRequest(bool map, std::shared_ptr<Cache> cache)
      : may_map(map), descriptors(std::move(cache)) {}

  // Answers it after all, if the file has reached the router.
  void MapNow();

  const bool may_map;
  const std::shared_ptr<Cache> descriptors;
  std::string path;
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
