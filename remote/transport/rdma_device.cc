#include "shale/remote/transport/rdma_device.h"

#include <string>

#include "shale/remote/transport/rdma_core.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

bool HasReliableConnections(const ibv_device& device) {
  // RoCE counts as InfiniBand here.
  return device.transport_type == IBV_TRANSPORT_IB ||
         device.transport_type == IBV_TRANSPORT_IWARP;
}

IOStatus CheckDevices(const ibv_device* const* devices) {
  std::string names;
  for (; *devices != nullptr; ++devices) {
    if (HasReliableConnections(**devices)) {
      return IOStatus::OK();
    }
    names.append(names.empty() ? "" : ", ").append((*devices)->name);
  }
  return names.empty()
             ? IOStatus::OK()
             : IOStatus::NotSupported(
                   "rdma:// needs reliable connections, which no RDMA device "
                   "of this host has (" +
                   names + "); on EFA or usNIC, use tls:// or tcp://");
}

IOStatus CheckInstalledDevices() {
  if (IOStatus s = Rdma().status(); !s.ok()) {
    return s;
  }
  ibv_device** devices = Rdma().ibv_get_device_list(nullptr);
  if (devices == nullptr) {
    return IOStatus::OK();
  }
  IOStatus s = CheckDevices(devices);
  Rdma().ibv_free_device_list(devices);
  return s;
}

IOStatus CheckPoolSize(const ibv_device& device,
                       const ibv_device_attr& attributes, uint64_t size) {
  if (size <= attributes.max_mr_size) {
    return IOStatus::OK();
  }
  return IOStatus::NotSupported(
      std::string(device.name) + " registers at most " +
      std::to_string(attributes.max_mr_size) + " bytes, and the pool takes " +
      std::to_string(size) + "; lower --memory");
}

int ReadSinkAccess(const ibv_device& device) {
  // iWARP delivers a READ's data as a write by the peer.
  return device.transport_type == IBV_TRANSPORT_IWARP
             ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE
             : IBV_ACCESS_LOCAL_WRITE;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
