// The budget that is in force for a DB's L0: l0_size, or less where it shares
// a default budget, nvm_dir_limit or an SstFileManager's quota. With no fixed
// budget, it is the size at which L0 would run out of cells, of memory for
// their guides or of disk space, or would hold too much that is dead.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "rocksdb/sst_file_manager.h"
#include "shale/db/compaction/pool.h"
#include "shale/db/compaction/room.h"

namespace ROCKSDB_NAMESPACE::shale {

struct Limits {
  std::string nvm_dir;  // Empty if the DB writes to none.
  uint64_t nvm_dir_limit = 0;
  struct NvmUsage {
    uint64_t bytes;     // Without free files.
    uint64_t next_wal;  // A WAL goes there only if so much is left.
  };
  std::function<NvmUsage()> nvm_usage;

  std::shared_ptr<SstFileManager> quota;  // May be null.

  std::shared_ptr<Room> room;  // Null unless it writes cells to a disk.
  std::string disk;            // A name for that.
};

// A DB's L0, of the families that compact.
struct Occupancy {
  uint64_t bytes = 0;
  uint64_t weight = 0;
  uint64_t row = 0;      // The largest of their typical rows.
  uint64_t flushed = 0;  // Since the DB opened.
  uint64_t cells = 0;
  uint64_t guide_bytes = 0;
  uint64_t waste = 0;       // What its drains would free.
  uint64_t live_bytes = 0;  // Of those families, in all levels.
};

// REQUIRES: the DB mutex.
class Allowance {
 public:
  struct Sizes {
    uint64_t budget = 0;
    uint64_t ceiling = 0;  // What it would be if no other DB held anything.
    bool hard = true;      // Past it, there is no room.
  };

  Allowance(Limits limits, Upkeep* upkeep);

  // `shared` makes it one budget for all such DBs.
  void Resize(uint64_t l0_size, bool shared);

  Sizes Update(const Occupancy& l0);

  // Called once a second, so that old writes count for less.
  void Age();

  void Leave();

  Room* room() const { return limits_.room.get(); }

 private:
  // Reports `own`, and returns the share of what `room_for` makes of the sums.
  template <class RoomFor>
  Sizes Share(PoolSeat* seat, Stake own, bool wrote, const RoomFor& room_for);

  Sizes OnOpenDisk(const Occupancy& l0, bool wrote);
  void LeaveSharedBudgets();

  const Limits limits_;
  Upkeep* const upkeep_;
  uint64_t l0_size_ = 0;
  bool left_ = false;
  uint64_t flushed_ = 0;
  uint64_t writes_ = 0;
  std::optional<PoolSeat> default_seat_;
  std::optional<PoolSeat> device_seat_;
  std::optional<PoolSeat> quota_seat_;
  std::optional<PoolSeat> cells_seat_;
  std::optional<PoolSeat> guides_seat_;
  std::optional<PoolSeat> disk_seat_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
