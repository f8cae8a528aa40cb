#include "shale/nvm_l0/namespace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "env/unique_id_gen.h"
#include "shale/base/record.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kOwnerVersion = 1;
constexpr size_t kIdLength = 32;
// Every cell has a link, and ext4 keeps a target of under 60 bytes in the
// inode. A longer one takes a block to allocate, write, free and discard.
constexpr size_t kNvmIdLength = 16;

struct flock WholeFile() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
}

}  // namespace

std::string NewNamespaceId() {
  std::array<uint64_t, 2> words{};
  GenerateRawUniqueId(&words[0], &words[1]);
  std::string id(kIdLength, '0');
  char* at = id.data();
  for (const uint64_t word : words) {
    PutBaseChars<16>(&at, kIdLength / 2, word, /*uppercase=*/false);
  }
  return id;
}

NvmNamespace::~NvmNamespace() {
  // Closing is not enough: a child that has yet to run shares the descriptor.
  if (lock_.valid()) {
    struct flock whole = WholeFile();
    whole.l_type = F_UNLCK;
    fcntl(lock_.get(), F_OFD_SETLK, &whole);
  }
}

std::string NvmNamespace::NewPath(const std::string& nvm_dir) {
  return nvm_dir + "/" + std::string(kPrefix) +
         NewNamespaceId().substr(0, kNvmIdLength);
}

bool NvmNamespace::Holds(const std::string& path) {
  const std::string name = BaseName(DirName(path));
  // A namespace on a server has the longer id.
  return (name.size() == kPrefix.size() + kNvmIdLength ||
          name.size() == kPrefix.size() + kIdLength) &&
         name.compare(0, kPrefix.size(), kPrefix) == 0 &&
         name.find_first_not_of("0123456789abcdef", kPrefix.size()) ==
             std::string::npos;
}

IOStatus NvmNamespace::ReadOwner(Owner* owner) const {
  const std::string path = path_ + "/OWNER";
  if (std::error_code error; std::filesystem::file_size(path, error) == 0) {
    return IOStatus::PathNotFound(path, "is empty");
  }
  Record record;
  IOStatus s = record.Read(path, kOwnerVersion);
  if (s.ok()) {
    s = record.GetNumber("generation", &owner->generation);
  }
  if (s.ok()) {
    s = record.GetNumber("last_open", &owner->last_open);
  }
  owner->host = record.Get("host");
  owner->db_path = record.Get("db_path");
  owner->identity = record.Get("identity");
  return s.IsCorruption()
             ? IOStatus::Corruption(std::string(s.getState()) +
                                    "; delete that file, and the next open "
                                    "copies the DB's files out of " +
                                    path_)
             : s;
}

IOStatus NvmNamespace::Lock() {
  if (lock_.valid()) {
    return IOStatus::OK();
  }
  Descriptor fd;
  IOStatus s = OpenFile(path_ + "/LOCK", O_RDWR | O_CREAT, &fd);
  struct flock whole = WholeFile();
  if (s.ok() && fcntl(fd.get(), F_OFD_SETLK, &whole) != 0) {
    s = errno == EAGAIN || errno == EACCES
            ? IOStatus::Busy(path_ + " is in use by another open DB")
            : ErrnoStatus("locking", path_);
  }
  if (s.ok()) {
    lock_ = std::move(fd);
    guard_.emplace(lock_.get());
  }
  return s;
}

bool NvmNamespace::HasWriter() const {
  Descriptor fd;
  struct flock whole = WholeFile();
  return OpenFile(path_ + "/LOCK", O_RDONLY, &fd).ok() &&
         fcntl(fd.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

IOStatus NvmNamespace::Claim(const Owner& owner) {
  const bool created = mkdir(path_.c_str(), 0755) == 0;
  if (!created && errno != EEXIST) {
    return ErrnoStatus("creating", path_);
  }
  IOStatus s = Lock();
  if (s.ok() && created) {
    s = SyncDirectory(DirName(path_));
  }
  if (!s.ok()) {
    return s;
  }
  Record record;
  record.Add("host", owner.host);
  record.Add("db_path", owner.db_path);
  record.Add("identity", owner.identity);
  record.Add("generation", std::to_string(owner.generation));
  record.Add("last_open", std::to_string(owner.last_open));
  s = record.Replace(path_ + "/OWNER", kOwnerVersion);
  // A DB must open on a full device too, or it could never drain it.
  return s.IsNoSpace() && !created
             ? record.Overwrite(path_ + "/OWNER", kOwnerVersion)
             : s;
}

IOStatus NvmNamespace::Remove() {
  // OWNER goes last, so that an interrupted removal can be repeated.
  std::vector<std::string> names;
  IOStatus s = ListDirectory(path_, &names);
  for (const std::string& name : names) {
    if (s.ok() && name != "OWNER") {
      s = Unlink(path_ + "/" + name);
    }
  }
  if (!s.ok() && !s.IsPathNotFound()) {
    return s;
  }
  std::error_code error;
  std::filesystem::remove_all(path_, error);
  // Next the DB forgets this name, and nobody would delete it again.
  s = error ? ErrnoStatus("removing", path_, error.value())
            : SyncDirectory(DirName(path_));
  return s.IsPathNotFound() ? IOStatus::OK() : s;
}

}  // namespace ROCKSDB_NAMESPACE::shale
