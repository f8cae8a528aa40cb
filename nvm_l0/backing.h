// What is under a file system, as sysfs and procfs tell. Where they are not
// mounted, nothing is known. Tests give their own in `root`.

#pragma once

#include <string>
#include <vector>

#include "rocksdb/rocksdb_namespace.h"

namespace ROCKSDB_NAMESPACE::shale {

// The sysfs directories of the whole disks that hold `path`, below any overlay,
// partition, device mapper or RAID.
std::vector<std::string> DisksUnder(const std::string& path,
                                    const std::string& root = "");

// What the file system of `path` is on, such as "zram", if a power cut empties
// that. Else empty.
std::string VolatileBacking(const std::string& path,
                            const std::string& root = "");

// Whether the kernel lists a bad block anywhere on those disks.
bool HasBadBlocks(const std::string& path, const std::string& root = "");

}  // namespace ROCKSDB_NAMESPACE::shale
