#include "shale/nvm_l0/container.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "shale/nvm_l0/device.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

// Covers the magic number that ends a table.
constexpr uint64_t kFooterBytes = 64;

IOStatus NoRoom(const std::string& dir) {
  return IOStatus::NoSpace(dir, "is at l0_size or nvm_dir_limit");
}

}  // namespace

Container::Container(std::string dir, uint64_t generation, const Limits& limits)
    : dir_(std::move(dir)),
      generation_(generation),
      limits_(limits),
      device_usage_(SharedUsage(DirName(dir_))),
      watch_(OpenWatch::Start(dir_)) {}

IOStatus Container::Open(const std::string& dir, uint64_t generation,
                         const Limits& limits,
                         std::shared_ptr<Container>* out) {
  std::vector<std::string> names;
  IOStatus s = ListDirectory(dir, &names);
  if (!s.ok()) {
    return s;
  }
  std::shared_ptr<Container> container(new Container(dir, generation, limits));
  for (const std::string& name : names) {
    auto slot = std::make_unique<Slot>();
    slot->name = name;
    slot->wal = EndsWith(name, ".log");
    struct stat file {};
    if ((slot->wal || EndsWith(name, ".sst")) &&
        stat(container->PathOf(name).c_str(), &file) == 0) {
      slot->size = file.st_size;
      container->TryCharge(slot.get(), RoundUpToPage(slot->size), true);
      container->Hold(std::move(slot));
    }
  }
  *out = std::move(container);
  return IOStatus::OK();
}

std::string Container::NewName(const char* suffix) {
  return std::to_string(generation_) + "-" + std::to_string(++names_) + suffix;
}

std::shared_ptr<Container::Slot> Container::Hold(std::unique_ptr<Slot> slot) {
  // Close breaks the cycle between the container and its live slots.
  std::shared_ptr<Slot> held(slot.release(),
                             [self = shared_from_this()](Slot* unused) {
                               self->Retire(std::unique_ptr<Slot>(unused));
                             });
  const std::lock_guard lock(mutex_);
  live_.emplace(held->name, held);
  return held;
}

IOStatus Container::Create(bool wal, std::shared_ptr<Slot>* slot,
                           Descriptor* fd) {
  auto created = std::make_unique<Slot>();
  created->wal = wal;
  created->name = NewName(wal ? ".log" : ".sst");
  IOStatus s = OpenFile(PathOf(created->name), O_RDWR | O_CREAT | O_EXCL, fd);
  if (s.ok()) {
    *slot = Hold(std::move(created));
  }
  return s;
}

IOStatus Container::NewCell(uint64_t expected_size, std::shared_ptr<Slot>* slot,
                            Descriptor* fd) {
  IOStatus s =
      Reuse(expected_size, slot, fd) ? IOStatus::OK() : Create(false, slot, fd);
  if (s.ok() && watch_ != nullptr) {
    watch_->Guard((*slot)->name);
  }
  return s;
}

IOStatus Container::NewWal(uint64_t expected_size, std::shared_ptr<Slot>* slot,
                           Descriptor* fd) {
  // Moving a WAL that has outgrown the device holds up writes, so one that is
  // unlikely to fit is refused now.
  const uint64_t reclaimable = usage().free_bytes;
  if (*device_usage_ + expected_size > limits_.device_bytes + reclaimable ||
      expected_size > FreeBytes(dir_)) {
    return NoRoom(dir_);
  }
  return Create(true, slot, fd);
}

bool Container::Reuse(uint64_t expected_size, std::shared_ptr<Slot>* slot,
                      Descriptor* fd) {
  while (std::unique_ptr<Slot> free = TakeFree(expected_size)) {
    // A reader that was between the old name and its open shows up only now.
    if (watch_->Release(free->name) &&
        OpenFile(PathOf(free->name), O_RDWR, fd).ok()) {
      free->removed = false;
      *slot = Hold(std::move(free));
      const std::lock_guard lock(mutex_);
      ++usage_.recycled_cells;
      return true;
    }
    Delete(std::move(free));
  }
  return false;
}

// The nearest in size, which has the fewest pages to gain or lose.
std::unique_ptr<Container::Slot> Container::TakeFree(uint64_t expected_size) {
  const uint64_t wanted = RoundUpToPage(expected_size);
  const std::lock_guard lock(mutex_);
  auto best = free_.lower_bound(wanted);
  if (best != free_.begin() &&
      (best == free_.end() ||
       best->first - wanted > wanted - std::prev(best)->first)) {
    --best;
  }
  if (best == free_.end() || best->first > 2 * wanted) {
    return nullptr;
  }
  usage_.free_bytes -= best->first;
  return std::move(free_.extract(best).mapped());
}

// REQUIRES: mutex_, or that nobody else knows the container yet.
bool Container::TryCharge(Slot* slot, uint64_t bytes, bool force) {
  // Unsigned arithmetic: a negative change wraps around and still adds up.
  const uint64_t change = bytes - slot->charged;
  const bool checked = bytes > slot->charged && !force;
  if (checked && !slot->wal &&
      usage_.cell_bytes + change > limits_.cell_bytes) {
    return false;
  }
  if (!closed_) {
    uint64_t used = *device_usage_;
    do {
      if (checked && used + change > limits_.device_bytes) {
        return false;
      }
    } while (!device_usage_->compare_exchange_weak(used, used + change));
  }
  (slot->wal ? usage_.wal_bytes : usage_.cell_bytes) += change;
  slot->charged = bytes;
  return true;
}

IOStatus Container::Charge(Slot* slot, uint64_t size) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (TryCharge(slot, RoundUpToPage(size), false)) {
      return IOStatus::OK();
    }
    if (free_.empty()) {
      return NoRoom(dir_);
    }
    auto smallest = free_.extract(free_.begin());
    usage_.free_bytes -= smallest.key();
    lock.unlock();
    Delete(std::move(smallest.mapped()));
  }
}

IOStatus Container::Map(const std::string& name, Mapping* mapping) {
  std::unique_lock lock(mutex_);
  const auto it = live_.find(name);
  const std::shared_ptr<Slot> slot = it == live_.end() ? nullptr : it->second;
  lock.unlock();
  if (slot != nullptr && slot->mapping != nullptr) {
    *mapping = {Slice(slot->mapping->data(), slot->size), slot};
    return IOStatus::OK();
  }
  IOStatus s = MapForReading(PathOf(name), mapping);
  // The slot stays charged for as long as its pages are mapped.
  mapping->owner = std::make_shared<
      std::pair<std::shared_ptr<Slot>, std::shared_ptr<const void>>>(
      slot, mapping->owner);
  return s;
}

void Container::Remove(const std::string& name) {
  std::shared_ptr<Slot> slot;  // Released after the lock.
  const std::lock_guard lock(mutex_);
  if (auto node = live_.extract(name)) {
    slot = std::move(node.mapped());
    slot->removed = true;
  }
}

void Container::RemoveAllBut(const std::set<std::string>& names) {
  std::vector<std::string> orphans;
  std::unique_lock lock(mutex_);
  for (const auto& [name, slot] : live_) {
    if (names.count(name) == 0) {
      orphans.push_back(name);
    }
  }
  lock.unlock();
  for (const std::string& name : orphans) {
    Remove(name);
  }
}

void Container::Retire(std::unique_ptr<Slot> slot) {
  if (!slot->removed) {
    return;  // The DB has closed, and keeps the file.
  }
  if (PrepareForReuse(slot.get())) {
    const std::lock_guard lock(mutex_);
    if (!closed_) {
      slot->freed = std::chrono::steady_clock::now();
      const uint64_t charged = slot->charged;
      usage_.free_bytes += charged;
      free_.emplace(charged, std::move(slot));
      return;
    }
  }
  Delete(std::move(slot));
}

bool Container::PrepareForReuse(Slot* slot) {
  if (slot->mapping == nullptr || watch_ == nullptr ||
      slot->size < kFooterBytes) {
    return false;
  }
  // The rename comes first: after it a stale link finds nothing, and an open
  // or a link that was made before it is seen by the checks below.
  const std::string old_name = slot->name;
  const std::string new_name = NewName(".sst");
  watch_->Guard(new_name);
  if (!Rename(PathOf(old_name), PathOf(new_name)).ok()) {
    watch_->Release(new_name);
    return false;
  }
  slot->name = new_name;
  struct stat file {};
  if (!watch_->Release(old_name) ||
      stat(PathOf(new_name).c_str(), &file) != 0 || file.st_nlink != 1 ||
      static_cast<uint64_t>(file.st_size) != slot->size) {
    return false;
  }
  // Without its footer the old table is not one that RepairDB could revive
  // after a crash in the middle of the next.
  const std::string zeros(kFooterBytes, '\0');
  return slot->mapping->Store(slot->size - kFooterBytes, zeros).ok() &&
         slot->mapping->Persist(slot->size).ok();
}

void Container::Delete(std::unique_ptr<Slot> slot) {
  if (watch_ != nullptr && !slot->wal) {
    watch_->Release(slot->name);
  }
  slot->mapping.reset();
  // If this fails, the next writable open finds an orphan and tries again.
  Unlink(PathOf(slot->name)).PermitUncheckedError();
  const std::lock_guard lock(mutex_);
  TryCharge(slot.get(), 0, true);
}

void Container::Trim(std::chrono::steady_clock::duration idle) {
  std::vector<std::unique_ptr<Slot>> unwanted;
  std::unique_lock lock(mutex_);
  const auto deadline = std::chrono::steady_clock::now() - idle;
  for (auto it = free_.begin(); it != free_.end();) {
    if (it->second->freed <= deadline) {
      usage_.free_bytes -= it->first;
      unwanted.push_back(std::move(it->second));
      it = free_.erase(it);
    } else {
      ++it;
    }
  }
  lock.unlock();
  for (auto& slot : unwanted) {
    Delete(std::move(slot));
  }
}

void Container::Close() {
  std::unique_lock lock(mutex_);
  if (!std::exchange(closed_, true)) {
    *device_usage_ -= usage_.cell_bytes + usage_.wal_bytes;
  }
  const auto live = std::exchange(live_, {});
  lock.unlock();
  Trim({});
}

Container::Usage Container::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace ROCKSDB_NAMESPACE::shale
