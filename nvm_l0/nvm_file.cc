#include "shale/nvm_l0/nvm_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class CellFile : public NvmFile {
 public:
  CellFile(std::shared_ptr<Container> container,
           std::shared_ptr<Container::Slot> slot, Descriptor fd)
      : NvmFile(std::move(container), std::move(slot), std::move(fd)),
        planned_(slot_->size) {}

  IOStatus Reserve(uint64_t end) {
    planned_ = planned_ == 0 ? end : planned_;
    if (end > slot_->size && TakesHugeStep(end)) {
      IOStatus s = NvmFile::Reserve(RoundUp(end, kHugePage), 2 * end);
      if (!s.IsNoSpace() || !mapped_) {
        return s;
      }
    }
    return NvmFile::Reserve(end, 2 * end);
  }

  IOStatus Append(const Slice& data) override {
    IOStatus s = mapped_ ? Reserve(size_ + data.size()) : IOStatus::OK();
    if (s.ok() && !data.empty()) {
      s = mapped_ ? slot_->mapping->Store(size_, data) : Write(data);
    }
    if (s.ok()) {
      size_ += data.size();
    }
    return s;
  }

  IOStatus Sync() override {
    IOStatus s = Truncate(size_);
    if (s.ok()) {
      s = mapped_ ? slot_->mapping->Persist(size_) : SyncFile(fd_, path_);
      slot_->failed_to_sync |= !s.ok();
    }
    return s;
  }

 private:
  // What a step leaves unused must be padded or cut off, and a cut unmaps every
  // page. So a cell that is near its planned length takes only a short step.
  bool TakesHugeStep(uint64_t end) const {
    return container_->huge_steps() && end > kHugePage &&
           (RoundUp(end, kHugePage) - end <= end / 8 ||
            end > planned_ + planned_ / 8);
  }

  IOStatus Unmap() override {
    if (slot_->mapping != nullptr) {
      // The kernel's sync does not wait for non-temporal stores.
      std::exchange(slot_->mapping, nullptr)->Fence();
    }
    mapped_ = false;
    return IOStatus::OK();
  }

  uint64_t planned_;  // Its length when recycled, or else as first reserved.
  bool mapped_ = true;
};

}  // namespace

NvmFile::NvmFile(std::shared_ptr<Container> container,
                 std::shared_ptr<Container::Slot> slot, Descriptor fd)
    : container_(std::move(container)),
      slot_(std::move(slot)),
      fd_(std::move(fd)),
      path_(container_->PathOf(slot_->name)) {}

IOStatus NvmFile::NewCell(const std::shared_ptr<Container>& container,
                          uint64_t expected_size,
                          std::unique_ptr<NvmFile>* file) {
  std::shared_ptr<Container::Slot> slot;
  Descriptor fd;
  IOStatus s = container->NewCell(expected_size, &slot, &fd);
  if (!s.ok()) {
    return s;
  }
  // A recycled cell grows only when a write needs it to: the guess may be high.
  const bool recycled = slot->mapping != nullptr;
  auto cell =
      std::make_unique<CellFile>(container, std::move(slot), std::move(fd));
  if (!recycled) {
    s = cell->Reserve(std::max<uint64_t>(expected_size, 1));
  }
  if (s.ok()) {
    *file = std::move(cell);
  } else {
    cell->Discard();
  }
  return s;
}

IOStatus NvmFile::Reserve(uint64_t end, uint64_t capacity) {
  const uint64_t reserved = slot_->size;
  if (end <= reserved) {
    return IOStatus::OK();
  }
  IOStatus s = container_->Charge(slot_.get(), end);
  if (!s.ok()) {
    return s;
  }
  int error = EINTR;
  while (error == EINTR) {
    error = posix_fallocate(fd_.get(), static_cast<off_t>(reserved),
                            static_cast<off_t>(end - reserved));
  }
  if (error != 0) {
    return ErrnoStatus("reserving space for", path_, error);
  }
  const bool remap =
      slot_->mapping == nullptr || end > slot_->mapping->capacity();
  if (remap) {
    auto larger =
        WritableMapping::TryMap(fd_, path_, RoomToGrow(end, capacity));
    if (larger == nullptr) {
      return Unmap();
    }
    slot_->mapping = std::move(larger);
  }
  s = slot_->mapping->Populate(remap ? 0 : reserved, end);
  if (s.ok()) {
    slot_->size = end;
  }
  return s;
}

IOStatus NvmFile::Write(const Slice& data) {
  const uint64_t end = size_ + data.size();
  IOStatus s = end > slot_->charged ? container_->Charge(slot_.get(), end)
                                    : IOStatus::OK();
  if (s.ok()) {
    s = WriteAt(fd_, path_, size_, data);
  }
  if (s.ok()) {
    slot_->size = end;
  }
  return s;
}

uint64_t NvmFile::LengthToFill() const {
  return slot_->mapping != nullptr &&
                 slot_->mapping->persistence() == Persistence::kDax
             ? slot_->size
             : 0;
}

IOStatus NvmFile::Truncate(uint64_t size) {
  size = std::min(size, size_);
  IOStatus s = lseek(fd_.get(), 0, SEEK_END) == static_cast<off_t>(size)
                   ? IOStatus::OK()
                   : Resize(fd_, path_, size);
  if (!s.ok()) {
    return s;
  }
  size_ = slot_->size = size;
  return container_->Charge(slot_.get(), size);
}

}  // namespace ROCKSDB_NAMESPACE::shale
