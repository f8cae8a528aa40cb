// What Shale calls in libpmem2.

#pragma once

#include <libpmem2.h>

#include "shale/base/shared_library.h"

namespace ROCKSDB_NAMESPACE::shale {

struct Libpmem2 : SharedLibrary {
  Libpmem2()
      : SharedLibrary({"libpmem2.so.1"}, "persistent memory",
                      "libpmem2-1 (Debian) or libpmem2 (RHEL)") {}

  SHALE_IMPORT(pmem2_get_drain_fn);
  SHALE_IMPORT(pmem2_get_memcpy_fn);
  SHALE_IMPORT(pmem2_map_from_existing);
  SHALE_IMPORT(pmem2_source_delete);
  SHALE_IMPORT(pmem2_source_device_id);
  SHALE_IMPORT(pmem2_source_device_usc);
  SHALE_IMPORT(pmem2_source_from_anon);
  SHALE_IMPORT(pmem2_source_from_fd);
};

// Never destroyed: a DB may be open while the process exits.
inline const Libpmem2& Pmem2() {
  static const auto* const library = new Libpmem2;
  return *library;
}

}  // namespace ROCKSDB_NAMESPACE::shale
