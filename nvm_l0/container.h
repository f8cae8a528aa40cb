// The matrix container: the space of one DB's cells and WALs in its namespace.
//
// A file is a Slot. The container holds a slot while the DB links to it, and
// its writer and readers hold it too. When the last of them lets go of a
// removed slot, a mapped file moves to a free list with its pages in place, and
// anything else is deleted. Bytes are charged until a file is deleted, so the
// budget covers live, pinned and free cells alike. Free files also go when any
// DB of the process is short of mappings, or of room on its device.
//
// All methods are thread-safe. mutex_ guards the tables and charges, and is
// never held while a slot is released or the file system is called.

#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "shale/base/address_space.h"
#include "shale/nvm_l0/mapping.h"
#include "shale/nvm_l0/open_watch.h"
#include "shale/nvm_l0/side_page.h"

namespace ROCKSDB_NAMESPACE::shale {

constexpr uint64_t kHugePage = 2 << 20;

class Container : public SpareMappings,
                  public std::enable_shared_from_this<Container> {
 public:
  struct Limits {
    uint64_t cell_bytes = 0;    // For this DB's cells.
    uint64_t device_bytes = 0;  // For all files of all DBs of the process.
    // Whether files past kHugePage grow to its multiples. On DAX the first
    // fault in a new extent commits the journal, and one fault can map a whole
    // huge page only if the file has all of it.
    bool huge_steps = false;
  };

  struct Usage {
    uint64_t cell_bytes = 0;  // Free ones included.
    uint64_t wal_bytes = 0;   // Likewise.
    uint64_t free_bytes = 0;
    uint64_t recycled_cells = 0;
    uint64_t mapped_wals = 0;
    uint64_t recycled_wals = 0;
  };

  // Only its writer changes a slot, until the file is closed.
  struct Slot {
    std::string name;
    bool wal = false;
    uint64_t size = 0;     // The file's length.
    uint64_t charged = 0;  // Changed through Charge alone.
    // Only a file that was written through it has one, and can be recycled.
    std::unique_ptr<WritableMapping> mapping;
    std::unique_ptr<SidePage> end;  // While it is a mapped WAL.
    bool removed = false;
    // The next sync might succeed and do nothing, so it is not recycled.
    bool failed_to_sync = false;
    std::chrono::steady_clock::time_point freed;
  };

  // Takes on the files that `dir` has. New names start with `generation`.
  static IOStatus Open(const std::string& dir, uint64_t generation,
                       const Limits& limits, std::shared_ptr<Container>* out);

  std::string PathOf(const std::string& name) const {
    return dir_ + "/" + name;
  }
  const std::string& dir() const { return dir_; }
  void LimitCells(uint64_t bytes);
  bool huge_steps() const { return limits_.huge_steps; }
  bool recycles() const { return watch_ != nullptr; }

  // Each gives an open file under a name never used before, or NoSpace. A cell
  // may come with a length and old bytes, but never with an old footer. A WAL
  // may come with a length, all zeros, and its name is durable.
  IOStatus NewCell(uint64_t expected_size, std::shared_ptr<Slot>* slot,
                   Descriptor* fd);
  IOStatus NewWal(uint64_t expected_size, SidePage::Factory new_end,
                  std::shared_ptr<Slot>* slot, Descriptor* fd);

  // Whether new WALs are to be mapped, where they can be. At first they are
  // not.
  void MapWals(bool map) { maps_wals_ = map; }

  // Keeps a free WAL from being trimmed as idle.
  void NoteWalWrite() { wal_written_.store(true, std::memory_order_relaxed); }

  // Turns a mapped WAL into an ordinary file that ends where its log does.
  IOStatus Seal(Slot* slot);

  // Sets what `slot` is charged to the pages of `size`, deleting free files to
  // make room. NoSpace if that is not enough.
  IOStatus Charge(Slot* slot, uint64_t size);

  IOStatus Map(const std::string& name, Mapping* mapping);

  void Remove(const std::string& name);

  // Deletes the files that have been free for `idle` or longer, but for one WAL
  // if any was written since the last call.
  void Trim(std::chrono::steady_clock::duration idle);

  // Deletes the free cells, and keeps no more until a new cell is written.
  void StopRecyclingCells();

  // Deletes a free file.
  bool GiveUpOne() override;

  // Deletes the free files, seals the WALs, and gives the device's quota back.
  void Close();

  Usage usage() const;

 private:
  using FreeList =
      std::multimap<uint64_t, std::unique_ptr<Slot>>;  // By charge.

  Container(std::string dir, uint64_t generation, const Limits& limits);

  std::string NewName(const char* suffix);
  std::shared_ptr<Slot> Hold(std::unique_ptr<Slot> slot);
  IOStatus Create(bool wal, std::shared_ptr<Slot>* slot, Descriptor* fd);
  bool Reuse(bool wal, uint64_t expected_size, std::shared_ptr<Slot>* slot,
             Descriptor* fd);
  std::unique_ptr<Slot> TakeFreeCell(uint64_t expected_size);
  std::unique_ptr<Slot> TakeFreeWal();
  std::unique_ptr<Slot> Take(FreeList* list, FreeList::iterator it);
  void Retire(std::unique_ptr<Slot> slot);
  bool RenameUnseen(Slot* slot);
  bool PrepareCellForReuse(Slot* slot);
  bool PrepareWalForReuse(Slot* slot);
  void Delete(std::unique_ptr<Slot> slot);
  void ChargeSidePages(int pages);
  bool TryCharge(Slot* slot, uint64_t bytes, bool force);

  const std::string dir_;
  const uint64_t generation_;
  Limits limits_;  // Only its `cell_bytes` changes, under the mutex.
  const std::shared_ptr<std::atomic<uint64_t>> device_usage_;
  const std::unique_ptr<OpenWatch> watch_;
  std::atomic<uint64_t> names_{0};
  std::atomic<bool> maps_wals_{false};
  std::atomic<bool> recycles_cells_{true};
  std::atomic<bool> wal_written_{false};

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Slot>> live_;
  FreeList free_cells_;
  FreeList free_wals_;
  Usage usage_;
  // For OWNER and the end of each WAL. They count only against the device.
  uint64_t side_bytes_ = 0;
  bool closed_ = false;
};

}  // namespace ROCKSDB_NAMESPACE::shale
