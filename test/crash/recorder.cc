#include "shale/test/crash/recorder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "shale/base/posix.h"

namespace ROCKSDB_NAMESPACE::shale::crash {
namespace {

std::mutex calls_mutex;
std::atomic<Recorder*> current_recorder{nullptr};
std::atomic<uint64_t> pretended_magic{0};
std::atomic<dev_t> tree_device{0};
thread_local bool intercepting = false;

}  // namespace

void PretendFileSystem(uint64_t magic) { pretended_magic = magic; }
uint64_t PretendedFileSystem() { return pretended_magic; }

uint64_t& LogicalThread() {
  static std::atomic<uint64_t> threads{0};
  thread_local uint64_t id = ++threads << 32;
  return id;
}

Recorder::Recorder(Disk start) : disk_(std::move(start)) {
  LoadSymbols();
  struct stat tmpfs {};
  stat("/dev/shm", &tmpfs);
  tree_device = tmpfs.st_dev;
  current_recorder = this;
}

void Recorder::ListCalls() {
  const std::lock_guard lock(calls_mutex);
  watches_calls_ = true;
}

void Recorder::Inject(const Fault& fault) {
  const std::lock_guard lock(calls_mutex);
  watches_calls_ = true;
  fault_ = fault;
}

void Recorder::Stop() {
  const std::lock_guard lock(calls_mutex);
  if (current_recorder == this) {
    current_recorder = nullptr;
  }
}

size_t Recorder::position() const {
  Interception().NotePlainStores();
  const std::lock_guard lock(calls_mutex);
  return trace_.size();
}

std::optional<size_t> Recorder::struck() const {
  const std::lock_guard lock(calls_mutex);
  return struck_;
}

Interception::Interception() {
  if (current_recorder != nullptr && !intercepting) {
    lock_ = std::unique_lock(calls_mutex);
    recorder_ = current_recorder;
    intercepting = true;
  }
}

Interception::~Interception() {
  if (lock_) {
    intercepting = false;
  }
}

Inode Interception::File(int fd) const {
  struct stat file {};
  return *this && fstat(fd, &file) == 0 && file.st_dev == tree_device &&
                 recorder_->disk_.Knows(file.st_ino)
             ? file.st_ino
             : 0;
}

Interception::Place Interception::Locate(int dir_fd, const char* path) const {
  struct stat dir {};
  if (*this && fstatat(dir_fd, DirName(path).c_str(), &dir, 0) == 0 &&
      dir.st_dev == tree_device && recorder_->disk_.Knows(dir.st_ino)) {
    return {dir.st_ino, BaseName(path)};
  }
  return {};
}

Inode Interception::Find(int dir_fd, const char* path) const {
  struct stat file {};
  return *this && fstatat(dir_fd, path, &file, AT_SYMLINK_NOFOLLOW) == 0
             ? file.st_ino
             : 0;
}

Inode Interception::Mapped(const void* address, uint64_t* offset) const {
  const auto* const byte = static_cast<const char*>(address);
  if (!*this) {
    return 0;
  }
  auto region = recorder_->regions_.upper_bound(byte);
  if (region == recorder_->regions_.begin()) {
    return 0;
  }
  --region;
  *offset = byte - region->first;
  return *offset < region->second.size ? region->second.inode : 0;
}

bool Interception::OnMainThread() const {
  return *this && recorder_->main_thread_ == std::this_thread::get_id();
}

bool Interception::Fails(const char* function) {
  if (!*this || !recorder_->watches_calls_) {
    return false;
  }
  Recorder& recorder = *recorder_;
  const CallSite site = CurrentCallSite();
  if (site.empty()) {
    return false;
  }
  const auto [index, first] =
      recorder.call_index_.emplace(site, recorder.calls_.size());
  if (first) {
    recorder.calls_.push_back({function, site, 0});
  } else {
    ++recorder.calls_[index->second].occurrence;
  }
  if (!recorder.fault_ || recorder.fault_->call.site != site ||
      recorder.fault_->call.occurrence !=
          recorder.calls_[index->second].occurrence) {
    return false;
  }
  recorder.struck_ = recorder.trace_.size();
  recorder.watches_calls_ = false;
  errno = recorder.fault_->error;
  return true;
}

void Interception::Record(Event event) {
  const int error = errno;
  event.thread = LogicalThread();
  if (event.persists()) {
    event.site = CurrentCallSite();
  }
  recorder_->disk_.Apply(event);
  recorder_->trace_.push_back(std::move(event));
  errno = error;
}

void Interception::Map(const void* address, uint64_t size, Inode inode) {
  recorder_->regions_[static_cast<const char*>(address)] = {inode, size};
}

void Interception::Unmap(const void* address) {
  if (*this &&
      recorder_->regions_.count(static_cast<const char*>(address)) > 0) {
    NotePlainStores();
    NotePlainStores(address, Event::kWrite);
    recorder_->regions_.erase(static_cast<const char*>(address));
  }
}

void Interception::NotePlainStores(const void* address, Event::Kind kind) {
  uint64_t offset = 0;
  Event event(kind, Mapped(address, &offset));
  if (event.inode == 0) {
    return;
  }
  const char* const start = static_cast<const char*>(address) - offset;
  const std::string& known = recorder_->disk_.BytesNow(event.inode);
  size_t end = std::min<size_t>(known.size(), recorder_->regions_[start].size);
  if (std::memcmp(start, known.data(), end) == 0) {
    return;
  }
  while (start[end - 1] == known[end - 1]) {
    --end;
  }
  event.offset = std::mismatch(start, start + end, known.data()).first - start;
  event.data.assign(start + event.offset, start + end);
  Record(std::move(event));
}

void Interception::NotePlainStores() {
  if (!*this) {
    return;
  }
  for (const auto& [address, region] : recorder_->regions_) {
    if (Slice(recorder_->disk_.NameOf(region.inode)).ends_with(".end")) {
      NotePlainStores(address, Event::kPlainStore);
    }
  }
}

}  // namespace ROCKSDB_NAMESPACE::shale::crash
