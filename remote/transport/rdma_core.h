// What Shale calls in librdmacm and libibverbs. Posting and polling are inline
// in verbs.h, and go through the device's own table.

#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "shale/base/shared_library.h"

namespace ROCKSDB_NAMESPACE::shale::remote {

struct RdmaCore : SharedLibrary {
  RdmaCore()
      : SharedLibrary(
            {"librdmacm.so.1"}, "rdma://",
            "librdmacm1 and ibverbs-providers (Debian) or librdmacm (RHEL)") {}

  SHALE_IMPORT(ibv_ack_cq_events);
  SHALE_IMPORT(ibv_alloc_pd);
  SHALE_IMPORT(ibv_create_comp_channel);
  SHALE_IMPORT(ibv_create_cq);
  SHALE_IMPORT(ibv_dealloc_pd);
  SHALE_IMPORT(ibv_dereg_mr);
  SHALE_IMPORT(ibv_destroy_comp_channel);
  SHALE_IMPORT(ibv_destroy_cq);
  SHALE_IMPORT(ibv_free_device_list);
  SHALE_IMPORT(ibv_get_cq_event);
  SHALE_IMPORT(ibv_get_device_list);
  SHALE_IMPORT(ibv_modify_qp);
  SHALE_IMPORT(ibv_query_device);
  SHALE_IMPORT(ibv_reg_mr);
  SHALE_IMPORT(ibv_wc_status_str);
  SHALE_IMPORT(rdma_accept);
  SHALE_IMPORT(rdma_ack_cm_event);
  SHALE_IMPORT(rdma_bind_addr);
  SHALE_IMPORT(rdma_connect);
  SHALE_IMPORT(rdma_create_event_channel);
  SHALE_IMPORT(rdma_create_id);
  SHALE_IMPORT(rdma_create_qp);
  SHALE_IMPORT(rdma_destroy_event_channel);
  SHALE_IMPORT(rdma_destroy_id);
  SHALE_IMPORT(rdma_destroy_qp);
  SHALE_IMPORT(rdma_disconnect);
  SHALE_IMPORT(rdma_event_str);
  SHALE_IMPORT(rdma_free_devices);
  SHALE_IMPORT(rdma_get_cm_event);
  SHALE_IMPORT(rdma_get_devices);
  SHALE_IMPORT(rdma_get_src_port);
  SHALE_IMPORT(rdma_listen);
  SHALE_IMPORT(rdma_migrate_id);
  SHALE_IMPORT(rdma_resolve_addr);
  SHALE_IMPORT(rdma_resolve_route);
  SHALE_IMPORT(rdma_set_option);
};

// Never destroyed: a DB may be open while the process exits.
inline const RdmaCore& Rdma() {
  static const auto* const library = new RdmaCore;
  return *library;
}

}  // namespace ROCKSDB_NAMESPACE::shale::remote
