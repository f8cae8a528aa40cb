// Records what every thread of this program does to one tree on tmpfs, and can
// make one call fail. interpose.cc stands in for libc and libpmem2 and reports
// here, so the product has no hook for it.

#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "shale/test/crash/disk.h"

namespace ROCKSDB_NAMESPACE::shale::crash {

// One of Shale's own calls: the how-manyth from its site, counting from 0.
struct Call {
  std::string function;
  CallSite site;
  uint64_t occurrence = 0;
};

struct Fault {
  Call call;
  int error = 0;
};

// What fstatfs says of every file from now on; 0 for the truth.
void PretendFileSystem(uint64_t magic);
uint64_t PretendedFileSystem();

// Stores and fences are put down to this, so that a job can count as a thread.
uint64_t& LogicalThread();

class Recorder {
 public:
  // Records until Stop. One at a time.
  explicit Recorder(Disk start);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { Stop(); }

  // Each takes effect from the next call on.
  void ListCalls();
  void Inject(const Fault& fault);

  void Stop();

  size_t position() const;
  // Where in the trace the fault struck, if it has.
  std::optional<size_t> struck() const;

  // REQUIRES: Stop.
  const Trace& trace() const { return trace_; }
  const Disk& disk() const { return disk_; }
  // The last call from each site, in the order of their first.
  const std::vector<Call>& calls() const { return calls_; }

 private:
  friend class Interception;

  struct Region {
    Inode inode = 0;
    uint64_t size = 0;
  };

  Disk disk_;
  const std::thread::id main_thread_ = std::this_thread::get_id();
  Trace trace_;
  std::map<const char*, Region> regions_;
  bool watches_calls_ = false;
  std::vector<Call> calls_;
  std::map<CallSite, size_t> call_index_;
  std::optional<Fault> fault_;
  std::optional<size_t> struck_;
};

// Lives for the length of one interposed call, and keeps all others waiting, so
// that the trace has the true order. Without a recorder it does nothing.
class Interception {
 public:
  struct Place {
    Inode dir = 0;  // 0 if it is outside the tree.
    std::string name;
  };

  Interception();
  Interception(const Interception&) = delete;
  Interception& operator=(const Interception&) = delete;
  ~Interception();

  // Each gives 0 for what is outside the tree.
  Inode File(int fd) const;
  Place Locate(int dir_fd, const char* path) const;
  Inode Find(int dir_fd, const char* path) const;
  Inode Mapped(const void* address, uint64_t* offset) const;

  bool OnMainThread() const;

  // Whether the call is to fail. If so, errno is set.
  bool Fails(const char* function);

  // Keeps errno.
  void Record(Event event);

  void Map(const void* address, uint64_t size, Inode inode);
  void Unmap(const void* address);

  // Plain stores make no call, so they are found by comparing. The first looks
  // at one file, and the second at all that are one mapped page.
  void NotePlainStores(const void* address, Event::Kind kind);
  void NotePlainStores();

  // Whether the recorder is on and this is no call of its own.
  explicit operator bool() const { return recorder_ != nullptr; }

 private:
  std::unique_lock<std::mutex> lock_;
  Recorder* recorder_ = nullptr;
};

}  // namespace ROCKSDB_NAMESPACE::shale::crash
