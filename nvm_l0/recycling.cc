// The free lists of a Container.

#include <fcntl.h>
#include <sys/stat.h>

#include "shale/nvm_l0/container.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Covers the magic number that ends a table.
constexpr uint64_t kFooterBytes = 64;

// Many WALs may go at once, and zeroing those that nobody will want is waste.
constexpr size_t kMaxFreeWals = 4;

}  // namespace

bool Container::Reuse(bool wal, uint64_t expected_size,
                      std::shared_ptr<Slot>* slot, Descriptor* fd) {
  while (std::unique_ptr<Slot> free =
             wal ? TakeFreeWal() : TakeFreeCell(expected_size)) {
    // A reader that was between the old name and its open shows up only now.
    if (watch_->Release(free->name) &&
        OpenFile(PathOf(free->name), O_RDWR, fd).ok()) {
      free->removed = false;
      *slot = Hold(std::move(free));
      const std::lock_guard lock(mutex_);
      ++(wal ? usage_.recycled_wals : usage_.recycled_cells);
      return true;
    }
    Delete(std::move(free));
  }
  return false;
}

// The nearest in size, which has the fewest pages to gain or lose.
std::unique_ptr<Container::Slot> Container::TakeFreeCell(
    uint64_t expected_size) {
  const uint64_t wanted = RoundUpToPage(expected_size);
  const std::lock_guard lock(mutex_);
  auto best = free_cells_.lower_bound(wanted);
  if (best != free_cells_.begin() &&
      (best == free_cells_.end() ||
       best->first - wanted > wanted - std::prev(best)->first)) {
    --best;
  }
  if (best == free_cells_.end() || best->first > 2 * wanted) {
    return nullptr;
  }
  return Take(&free_cells_, best);
}

std::unique_ptr<Container::Slot> Container::TakeFreeWal() {
  const std::lock_guard lock(mutex_);
  return free_wals_.empty() ? nullptr
                            : Take(&free_wals_, std::prev(free_wals_.end()));
}

// REQUIRES: mutex_.
std::unique_ptr<Container::Slot> Container::Take(FreeList* list,
                                                 FreeList::iterator it) {
  usage_.free_bytes -= it->first;
  return std::move(list->extract(it).mapped());
}

void Container::Retire(std::unique_ptr<Slot> slot) {
  if (!slot->removed) {
    return;  // The DB has closed, and keeps the file.
  }
  if (slot->mapping != nullptr && watch_ != nullptr && !slot->failed_to_sync &&
      (slot->wal ? PrepareWalForReuse(slot.get())
                 : recycles_cells_ && PrepareCellForReuse(slot.get()))) {
    const std::lock_guard lock(mutex_);
    if (!closed_) {
      slot->freed = std::chrono::steady_clock::now();
      const uint64_t charged = slot->charged;
      usage_.free_bytes += charged;
      FreeList& list = slot->wal ? free_wals_ : free_cells_;
      list.emplace(charged, std::move(slot));
      return;
    }
  }
  Delete(std::move(slot));
}

// Gives the file a new name. Returns whether nobody else can be reading it.
bool Container::RenameUnseen(Slot* slot) {
  // The rename comes first: after it a stale link finds nothing, and an open
  // or a link that was made before it is seen by the checks below.
  const std::string old_name = slot->name;
  const std::string new_name = NewName(slot->wal ? ".log" : ".sst");
  watch_->Guard(new_name);
  if (!Rename(PathOf(old_name), PathOf(new_name)).ok()) {
    watch_->Release(new_name);
    return false;
  }
  slot->name = new_name;
  struct stat file {};
  return watch_->Release(old_name) &&
         stat(PathOf(new_name).c_str(), &file) == 0 && file.st_nlink == 1 &&
         static_cast<uint64_t>(file.st_size) == slot->size;
}

bool Container::PrepareCellForReuse(Slot* slot) {
  // Without its footer the old table is not one that RepairDB could revive
  // after a crash in the middle of the next.
  return slot->size >= kFooterBytes && RenameUnseen(slot) &&
         slot->mapping->Zero(slot->size - kFooterBytes, slot->size).ok() &&
         slot->mapping->Persist(slot->size).ok();
}

// Runs where RocksDB deletes WALs, after a flush, and leaves the writer that
// takes this one nothing to sync.
bool Container::PrepareWalForReuse(Slot* slot) {
  std::unique_lock lock(mutex_);
  if (free_wals_.size() >= kMaxFreeWals || slot->end == nullptr) {
    return false;
  }
  lock.unlock();
  const std::string old_end = WalEndPath(PathOf(slot->name));
  if (!RenameUnseen(slot) ||
      !Rename(old_end, WalEndPath(PathOf(slot->name))).ok()) {
    Unlink(old_end).PermitUncheckedError();
    return false;
  }
  // Old records have good CRCs, and stock's reader knows no end but the file's.
  return slot->mapping->Zero(0, slot->end->length()).ok() &&
         slot->end->Reset().ok() && SyncDirectory(dir_).ok();
}

void Container::StopRecyclingCells() {
  recycles_cells_ = false;
  std::unique_lock lock(mutex_);
  while (!free_cells_.empty()) {
    std::unique_ptr<Slot> cell = Take(&free_cells_, free_cells_.begin());
    lock.unlock();
    Delete(std::move(cell));
    lock.lock();
  }
}

bool Container::GiveUpOne() {
  std::unique_lock lock(mutex_);
  FreeList& list = free_cells_.empty() ? free_wals_ : free_cells_;
  if (list.empty()) {
    return false;
  }
  std::unique_ptr<Slot> smallest = Take(&list, list.begin());
  lock.unlock();
  Delete(std::move(smallest));
  return true;
}

void Container::Trim(std::chrono::steady_clock::duration idle) {
  std::vector<std::unique_ptr<Slot>> unwanted;
  std::unique_lock lock(mutex_);
  const auto deadline = std::chrono::steady_clock::now() - idle;
  const size_t spare_wals = wal_written_.exchange(false) ? 1 : 0;
  for (FreeList* list : {&free_cells_, &free_wals_}) {
    const size_t spare = list == &free_wals_ ? spare_wals : 0;
    for (auto it = list->begin(); it != list->end() && list->size() > spare;) {
      const auto file = it++;
      if (file->second->freed <= deadline) {
        unwanted.push_back(Take(list, file));
      }
    }
  }
  lock.unlock();
  for (auto& slot : unwanted) {
    Delete(std::move(slot));
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale
