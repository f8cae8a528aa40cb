// What kinds of RDMA device can do, and what they ask for.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "rocksdb/io_status.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

// True of InfiniBand, RoCE and iWARP, and not of EFA or usNIC.
bool HasReliableConnections(const ibv_device& device);
// NotSupported if there are devices and none has them. A null ends the list.
IOStatus CheckDevices(const ibv_device* const* devices);
IOStatus CheckInstalledDevices();

// NotSupported if the device cannot register the pool as one region.
IOStatus CheckPoolSize(const ibv_device& device,
                       const ibv_device_attr& attributes, uint64_t size);

// The access with which to register memory that READs copy into.
int ReadSinkAccess(const ibv_device& device);

}  // namespace ROCKSDB_NAMESPACE::shale::remote
