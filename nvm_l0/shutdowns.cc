#include "shale/nvm_l0/shutdowns.h"

#include <fcntl.h>

#include "shale/base/posix.h"
#include "shale/base/record.h"
#include "shale/nvm_l0/backing.h"
#include "shale/nvm_l0/libpmem2.h"
#include "test_util/sync_point.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kDeviceVersion = 1;

std::optional<ShutdownCount> AskLibpmem2(const std::string& file) {
  Descriptor fd;
  pmem2_source* source = nullptr;
  if (!OpenFile(file, O_RDONLY, &fd).ok() ||
      Pmem2().pmem2_source_from_fd(&source, fd.get()) != 0) {
    return std::nullopt;
  }
  ShutdownCount now;
  size_t size = 0;
  bool known = Pmem2().pmem2_source_device_usc(source, &now.count) == 0 &&
               Pmem2().pmem2_source_device_id(source, nullptr, &size) == 0;
  if (known) {
    std::vector<char> id(size + 1);  // Zeros, since libpmem2 appends to it.
    known = Pmem2().pmem2_source_device_id(source, id.data(), &size) == 0;
    now.device_id = id.data();
  }
  Pmem2().pmem2_source_delete(&source);
  // A region with no DIMM has a count of 0 for ever.
  return known && !now.device_id.empty() ? std::optional(now) : std::nullopt;
}

IOStatus CountOf(const std::string& dir, std::optional<ShutdownCount>* now) {
  now->reset();
  const std::vector<std::string> disks = DisksUnder(dir);
  if (!disks.empty() && disks.front().find("/ndbus") != std::string::npos) {
    if (IOStatus s = Pmem2().status(); !s.ok()) {
      return s;
    }
    *now = AskLibpmem2(dir + "/LOCK");  // It takes no directory.
  }
  TEST_SYNC_POINT_CALLBACK("shale::ShutdownCount", now);
  return IOStatus::OK();
}

}  // namespace

IOStatus ShutdownRecord::Struck(uint64_t generation, bool* struck) const {
  *struck = false;
  Record record;
  uint64_t count = 0;
  uint64_t closed = 0;
  IOStatus s = record.Read(path_, kDeviceVersion);
  if (s.ok()) {
    s = record.GetNumber("unsafe_shutdowns", &count);
  }
  if (s.ok()) {
    s = record.GetNumber("closed_generation", &closed);
  }
  if (s.IsCorruption()) {
    return IOStatus::Corruption(
        std::string(s.getState()) +
        "; delete that file, and then verify the DB with `shale check`");
  }
  if (s.ok() && (closed == 0 || closed != generation)) {
    std::optional<ShutdownCount> now;
    s = CountOf(dir_, &now);
    *struck =
        now && now->device_id == record.Get("device_id") && now->count != count;
  }
  return s.IsPathNotFound() ? IOStatus::OK() : s;
}

IOStatus ShutdownRecord::Begin() {
  const IOStatus s = CountOf(dir_, &at_begin_);
  return s.ok() ? Write(0) : s;
}

// The sync also has the kernel flush the memory controller's queues, after
// which no earlier store depends on how the power goes.
IOStatus ShutdownRecord::End(uint64_t generation) const {
  return Write(generation);
}

IOStatus ShutdownRecord::Write(uint64_t closed_generation) const {
  if (!at_begin_) {
    return IOStatus::OK();
  }
  Record record;
  record.Add("device_id", at_begin_->device_id);
  record.Add("unsafe_shutdowns", std::to_string(at_begin_->count));
  record.Add("closed_generation", std::to_string(closed_generation));
  return record.Replace(path_, kDeviceVersion);
}

}  // namespace ROCKSDB_NAMESPACE::shale
