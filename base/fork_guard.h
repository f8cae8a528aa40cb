// Keeps a descriptor from the child of a fork(), where close-on-exec does not.
// A child that lives on would hold its parent's lock or session after the
// parent has died. It gets a socket that leads nowhere under the same number.

#pragma once

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

class ForkGuard {
 public:
  // REQUIRES: `fd` stays open until this object has gone.
  explicit ForkGuard(int fd);
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();

 private:
  const int fd_;
};

}  // namespace ROCKSDB_NAMESPACE::shale
