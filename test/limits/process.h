// What the kernel says that this process holds, and may hold.

#pragma once

#include <sys/resource.h>

#include <string>

#include "shale/base/address_space.h"

namespace ROCKSDB_NAMESPACE::shale {

// Those of files whose paths contain `part`.
AddressSpace MappingsOf(const std::string& part);
size_t DescriptorsOf(const std::string& part);

// Changes a soft limit until this object goes.
class ScopedRlimit {
 public:
  ScopedRlimit(int resource, rlim_t value);
  ScopedRlimit(const ScopedRlimit&) = delete;
  ScopedRlimit& operator=(const ScopedRlimit&) = delete;
  ~ScopedRlimit() { setrlimit(resource_, &old_); }

 private:
  const int resource_;
  rlimit old_{};
};

}  // namespace ROCKSDB_NAMESPACE::shale
