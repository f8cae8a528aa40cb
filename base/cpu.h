// The instructions that the library was compiled for.

#pragma once

#include "rocksdb/status.h"

namespace ROCKSDB_NAMESPACE::shale {

// NotSupported if the first checksum would be an illegal instruction. The
// loader checks the x86-64 level, and PCLMUL is in none.
inline Status CheckCpu() {
#ifdef __PCLMUL__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("pclmul")) {
    return Status::NotSupported(
        "this build of Shale needs a CPU with PCLMUL; give a virtual machine "
        "its host's CPU model, or build with other SHALE_CPU_FLAGS");
  }
#endif
  return Status::OK();
}

}  // namespace ROCKSDB_NAMESPACE::shale
