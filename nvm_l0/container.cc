#include "shale/nvm_l0/container.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "shale/nvm_l0/device.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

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
  container->ChargeSidePages(1);
  for (const std::string& name : names) {
    auto slot = std::make_unique<Slot>();
    slot->name = name;
    slot->wal = EndsWith(name, ".log");
    struct stat file {};
    if ((slot->wal || EndsWith(name, ".sst")) &&
        stat(container->PathOf(name).c_str(), &file) == 0) {
      slot->size = file.st_size;
      container->TryCharge(slot.get(), RoundUpToPage(slot->size), true);
      container->ChargeSidePages(slot->wal ? 1 : 0);
      container->Hold(std::move(slot));
    }
  }
  // A crash may part a WAL that had no link from its end.
  std::set<std::string> ends;
  for (const std::string& name : names) {
    if (EndsWith(name, ".log")) {
      ends.insert(WalEndPath(name));
    }
  }
  for (const std::string& name : names) {
    if (name == WalEndPath(name) && ends.count(name) == 0) {
      Unlink(container->PathOf(name)).PermitUncheckedError();
    }
  }
  OfferSpareMappings(container);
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
    ChargeSidePages(wal ? 1 : 0);
    *slot = Hold(std::move(created));
  }
  return s;
}

IOStatus Container::NewCell(uint64_t expected_size, std::shared_ptr<Slot>* slot,
                            Descriptor* fd) {
  recycles_cells_ = true;
  IOStatus s = Reuse(false, expected_size, slot, fd) ? IOStatus::OK()
                                                     : Create(false, slot, fd);
  if (s.ok() && watch_ != nullptr) {
    watch_->Guard((*slot)->name);
  }
  return s;
}

IOStatus Container::NewWal(uint64_t expected_size, SidePage::Factory new_end,
                           std::shared_ptr<Slot>* slot, Descriptor* fd) {
  IOStatus s;
  if (!maps_wals_ || !Reuse(true, expected_size, slot, fd)) {
    // Moving a WAL that has outgrown the device holds up writes, so one that is
    // unlikely to fit is refused now.
    const auto fits = [&] {
      return *device_usage_ + expected_size + kPageSize <=
             limits_.device_bytes + usage().free_bytes;
    };
    while (!fits() && DropSpareMapping()) {
    }
    if (!fits() || expected_size > FreeBytes(dir_)) {
      return NoRoom(dir_);
    }
    s = Create(true, slot, fd);
    if (!s.ok()) {
      return s;
    }
    if (maps_wals_) {
      s = new_end(PathOf((*slot)->name), &(*slot)->end);
    }
    // Recovery reads every WAL that has a link, so none may outlast its file.
    if (s.ok()) {
      s = SyncDirectory(dir_);
    }
  }
  if (!s.ok()) {
    Remove(std::exchange(*slot, nullptr)->name);
  } else if ((*slot)->end != nullptr) {
    if (watch_ != nullptr) {
      watch_->Guard((*slot)->name);
    }
    const std::lock_guard lock(mutex_);
    ++usage_.mapped_wals;
  }
  return s;
}

IOStatus Container::Seal(Slot* slot) {
  if (slot->end == nullptr) {
    return IOStatus::OK();
  }
  const std::string path = PathOf(slot->name);
  const uint64_t length = slot->end->length();
  Descriptor fd;
  IOStatus s = OpenFile(path, O_WRONLY, &fd);
  if (s.ok()) {
    s = Resize(fd, path, length);
  }
  if (s.ok()) {
    // A power cut may bring zeros back, and every reader skips those.
    slot->size = length;
    s = slot->end->Resign();
  }
  if (!s.ok()) {
    return s;
  }
  slot->end.reset();
  slot->mapping.reset();
  Unlink(WalEndPath(path)).PermitUncheckedError();
  return Charge(slot, length);
}

void Container::ChargeSidePages(int pages) {
  const uint64_t change = pages * kPageSize;  // A negative one wraps around.
  const std::lock_guard lock(mutex_);
  side_bytes_ += change;
  *device_usage_ += closed_ ? 0 : change;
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

void Container::LimitCells(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  limits_.cell_bytes = bytes;
}

IOStatus Container::Charge(Slot* slot, uint64_t size) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (TryCharge(slot, RoundUpToPage(size), false)) {
      return IOStatus::OK();
    }
    // Free WALs take nothing from the cells' budget.
    const bool over_budget =
        !slot->wal && usage_.cell_bytes + RoundUpToPage(size) - slot->charged >
                          limits_.cell_bytes;
    FreeList& list =
        free_cells_.empty() && !over_budget ? free_wals_ : free_cells_;
    if (list.empty()) {
      lock.unlock();
      // Another DB's free files may be what fills the device.
      if (over_budget || !DropSpareMapping()) {
        return NoRoom(dir_);
      }
      continue;
    }
    std::unique_ptr<Slot> smallest = Take(&list, list.begin());
    lock.unlock();
    Delete(std::move(smallest));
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

void Container::Delete(std::unique_ptr<Slot> slot) {
  if (watch_ != nullptr) {
    watch_->Release(slot->name);
  }
  slot->mapping.reset();
  slot->end.reset();
  // If these fail, the next writable open finds an orphan and tries again.
  const std::string path = PathOf(slot->name);
  if (Unlink(path).ok() && slot->wal) {
    Unlink(WalEndPath(path)).PermitUncheckedError();
  }
  ChargeSidePages(slot->wal ? -1 : 0);
  const std::lock_guard lock(mutex_);
  TryCharge(slot.get(), 0, true);
}

void Container::Close() {
  std::unique_lock lock(mutex_);
  if (!std::exchange(closed_, true)) {
    *device_usage_ -= usage_.cell_bytes + usage_.wal_bytes + side_bytes_;
  }
  const auto live = std::exchange(live_, {});
  lock.unlock();
  for (const auto& [name, slot] : live) {
    // One that stays mapped is read as after a crash.
    if (slot.use_count() == 1) {
      Seal(slot.get()).PermitUncheckedError();
    }
  }
  wal_written_ = false;
  Trim({});
}

Container::Usage Container::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace ROCKSDB_NAMESPACE::shale
