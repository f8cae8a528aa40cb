#include "shale/wal/reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "db/log_format.h"
#include "shale/wal/end.h"
#include "util/coding.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

class WalFollower : public FSSequentialFile {
 public:
  explicit WalFollower(std::string path) : path_(std::move(path)) {}

  IOStatus Open(const std::string& target) {
    IOStatus s = end_.Open(target);
    if (s.ok()) {
      s = OpenFile(path_, O_RDONLY, &fd_);
    }
    return s.ok() ? end_.Limit(&limit_) : s;
  }

  IOStatus Read(size_t n, const IOOptions&, Slice* result, char* scratch,
                IODebugContext*) override {
    size_t size = 0;
    IOStatus s = ReadSome(n, scratch, &size);
    if (s.ok() && size < n && !spilled_) {
      // A regular file may have taken the link's place.
      struct stat entry {};
      if (lstat(path_.c_str(), &entry) == 0 && S_ISREG(entry.st_mode)) {
        s = OpenFile(path_, O_RDONLY, &fd_);
        spilled_ = s.ok();
      }
      if (spilled_) {
        end_ = WalEndReader();
        s = ReadSome(n, scratch, &size);
      } else if (s.IsPathNotFound()) {
        s = IOStatus::OK();
      }
    }
    *result = Slice(scratch, size);
    return s;
  }

  IOStatus Skip(uint64_t n) override {
    offset_ += n;
    return IOStatus::OK();
  }

 private:
  // Fills `scratch` from `*size` towards `n`.
  IOStatus ReadSome(size_t n, char* scratch, size_t* size) {
    const uint64_t wanted = offset_ + (n - *size);
    IOStatus s = wanted > limit_ ? end_.Limit(&limit_) : IOStatus::OK();
    size_t got = 0;
    if (s.ok() && offset_ < limit_) {
      s = ReadAt(fd_, path_, offset_, std::min(wanted, limit_) - offset_,
                 scratch + *size, &got);
    }
    *size += got;
    offset_ += got;
    return s;
  }

  const std::string path_;
  WalEndReader end_;
  Descriptor fd_;
  uint64_t limit_ = 0;
  uint64_t offset_ = 0;
  bool spilled_ = false;
};

}  // namespace

bool IsWalName(const std::string& path) {
  const std::string name = BaseName(path);
  const size_t digits = name.find_first_not_of("0123456789");
  return digits > 0 && digits != std::string::npos &&
         name.substr(digits) == ".log";
}

std::optional<SequenceNumber> FirstSequence(const std::string& path) {
  std::array<char, log::kRecyclableHeaderSize + sizeof(SequenceNumber)> head{};
  Descriptor fd;
  size_t size = 0;
  if (!OpenFile(path, O_RDONLY, &fd).ok() ||
      !ReadAt(fd, path, 0, head.size(), head.data(), &size).ok()) {
    return std::nullopt;
  }
  if (head == decltype(head){}) {
    return 0;
  }
  switch (head[log::kHeaderSize - 1]) {
    case log::kFullType:
    case log::kFirstType:
      return DecodeFixed64(&head[log::kHeaderSize]);
    case log::kRecyclableFullType:
    case log::kRecyclableFirstType:
      return DecodeFixed64(&head[log::kRecyclableHeaderSize]);
    default:
      return std::nullopt;
  }
}

IOStatus CheckWalFormats(const std::string& dir) {
  std::vector<std::string> names;
  IOStatus s = ListDirectory(dir, &names);
  const std::string prefix = dir + "/";
  for (const std::string& name : names) {
    uint64_t length = 0;
    if (Slice(name).ends_with(".log")) {
      IOStatus read = WalLength(prefix + name, &length);
      s = read.IsNotSupported() ? std::move(read) : s;
    }
  }
  return s;
}

IOStatus NewWalFollower(const std::string& path, const std::string& target,
                        std::unique_ptr<FSSequentialFile>* file) {
  auto follower = std::make_unique<WalFollower>(path);
  IOStatus s = follower->Open(target);
  if (s.ok()) {
    *file = std::move(follower);
  }
  return s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
