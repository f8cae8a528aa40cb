#include "shale/env/media.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "shale/nvm_l0/backing.h"
#include "shale/nvm_l0/shutdowns.h"
#include "shale/wal/end.h"
#include "util/string_util.h"

namespace ROCKSDB_NAMESPACE::shale {
namespace {

constexpr uint64_t kWholeFile = std::numeric_limits<uint64_t>::max();
constexpr size_t kProbeSize = 256 << 10;

// The driver checks a read against its list of bad blocks. Unlike libpmem2's
// look-up, that also works on a partition and under the device mapper.
bool HasPoisonWithin(const std::string& path, uint64_t length) {
  Descriptor fd;
  if (!OpenFile(path, O_RDONLY, &fd).ok()) {
    return false;
  }
  std::string buffer(kProbeSize, '\0');
  for (uint64_t at = 0; at < length;) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(
        fd.get(), buffer.data(), std::min<uint64_t>(kProbeSize, length - at),
        static_cast<off_t>(at)));
    if (got <= 0) {
      return got < 0 && (errno == EIO || errno == EHWPOISON);
    }
    at += got;
  }
  return false;
}

bool IsPoisoned(const TierLink& link) {
  if (!EndsWith(link.path, ".log")) {
    return EndsWith(link.path, ".sst") &&
           HasPoisonWithin(link.target, kWholeFile);
  }
  // What lies past the end of a log is never read.
  uint64_t length = 0;
  return HasPoisonWithin(
      link.target, WalLength(link.target, &length).ok() ? length : kWholeFile);
}

}  // namespace

IOStatus MediaDamage::Find(const NamespaceUse& nvm) {
  *this = MediaDamage();
  if (nvm.standing == Standing::kMissing) {
    return IOStatus::OK();
  }
  IOStatus s = ShutdownRecord(nvm.place).Struck(nvm.recorded.generation,
                                                &unsafe_shutdown);
  unsafe_shutdown = unsafe_shutdown && !nvm.links.empty();
  if (s.ok() && HasBadBlocks(nvm.place)) {
    for (const TierLink& link : nvm.links) {
      if (IsPoisoned(link)) {
        poisoned.push_back(link);
      } else if (EndsWith(link.path, ".log") &&
                 HasPoisonWithin(WalEndPath(link.target), kWholeFile)) {
        poisoned_ends.push_back(WalEndPath(link.target));
      }
    }
  }
  return s;
}

std::string MediaDamage::Describe(const NamespaceUse& nvm) const {
  std::string text;
  if (unsafe_shutdown) {
    text = "the device of " + nvm.place +
           " had an unsafe shutdown while the DB was open, so its last writes "
           "may be lost, synced or not";
  }
  if (const size_t count = poisoned.size() + poisoned_ends.size()) {
    text += (text.empty() ? "" : "; and ") + nvm.place +
            " has a bad block in " + std::to_string(count) +
            " of this DB's files, such as " +
            (poisoned.empty() ? poisoned_ends.front() : poisoned.front().path);
  }
  return text;
}

IOStatus CheckMedia(const Owner& self, const NamespaceUse& nvm) {
  MediaDamage damage;
  IOStatus s = damage.Find(nvm);
  const std::string text = damage.Describe(nvm);
  return !s.ok() || text.empty()
             ? s
             : IOStatus::IOError(text +
                                 "; restore the DB from a backup, or see what "
                                 "is left with `shale salvage " +
                                 self.db_path + "`");
}

}  // namespace ROCKSDB_NAMESPACE::shale
